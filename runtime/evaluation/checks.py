"""Running two forms of one model on the same pictures."""

from collections.abc import Sequence
from pathlib import Path

from .. import progress
from ..backends import Outputs
from ..card import Card, DepthKind
from ..engine import Engine
from ..errors import InputError, PanoexportError
from ..inputs.lenses import Lenses
from ..inputs.pictures import Picture, read_picture
from ..inputs.simulation import photograph
from . import differences

#: Rooms from our renderer. Noise would not do: networks are chaotic on pictures unlike any they know.
ROOMS = sorted((Path(__file__).parents[1] / "rooms").glob("*.jpg"))
LEANING = 0.15, -0.1, 1.0


def usual_alignment(card: Card) -> str:
    return "scale-shift" if card.depth_kind in (DepthKind.RELATIVE, DepthKind.INVERSE) else "none"


def frame_for(path: Path, lenses: Lenses | None) -> Path | Picture:
    """For a model with lenses built in, a raw frame: the file itself, or a built-in room as they would see it."""
    if lenses is None:
        return path
    if path in ROOMS:
        return Picture(photograph(read_picture(path).pixels, lenses), lenses=lenses)
    return read_picture(path, lenses=lenses)


def per_picture(outputs: Outputs) -> list[Outputs]:
    """A batch's outputs, split along the batch axis."""
    return [dict(zip(outputs, rows)) for rows in zip(*outputs.values())]


def compare(tested: Engine, reference: Engine, pictures: Sequence[Path] = ()) -> differences.Difference:
    """Judge by the limits of the coarser of the two precisions."""
    a, b = tested.card, reference.card
    if (a.architecture, a.input_size) != (b.architecture, b.input_size):
        raise InputError(
            f"these are not two forms of one model: {a.architecture} at {a.input_size[0]}x{a.input_size[1]} "
            f"and {b.architecture} at {b.input_size[0]}x{b.input_size[1]}"
        )
    precision = max(a.precision, b.precision, key=list(differences.LIMITS).index)
    alignment = usual_alignment(b) if precision == "int8" else "none"
    lenses = a.built_in_lenses or b.built_in_lenses
    paths = list(pictures or ROOMS)
    up = LEANING if a.level or b.level else "level"
    measures = []
    for start in progress.track(range(0, len(paths), a.batch), "Comparing"):
        some = [frame_for(path, lenses) for path in paths[start : start + a.batch]]
        pairs = zip(per_picture(tested.raw(some, up=up)), per_picture(reference.raw(some, up=up)))
        measures += [differences.measure(*pair, alignment) for pair in pairs]
    return differences.summarise(measures, differences.LIMITS[precision])


def require_match(tested: Engine, reference: Engine) -> differences.Difference:
    with tested, reference:
        difference = compare(tested, reference)
    if not difference.passed:
        raise PanoexportError(
            f"nothing was written: {tested.card.precision} on {tested.library} does not match "
            f"{reference.library}: {difference}"
        )
    return difference
