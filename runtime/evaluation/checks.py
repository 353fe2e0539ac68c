"""Running two forms of one model on the same pictures."""

from collections.abc import Sequence
from pathlib import Path

from .. import progress
from ..card import Card, DepthKind
from ..engine import Engine
from ..errors import InputError, PanoexportError
from . import differences

#: Rooms from our renderer. Noise would not do: networks are chaotic on pictures unlike any they know.
ROOMS = sorted((Path(__file__).parents[1] / "rooms").glob("*.jpg"))
LEANING = 0.15, -0.1, 1.0


def usual_alignment(card: Card) -> str:
    return "scale-shift" if card.depth_kind in (DepthKind.RELATIVE, DepthKind.INVERSE) else "none"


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
    pictures, up = list(pictures or ROOMS), LEANING if a.level or b.level else "level"
    measures = []
    for start in progress.track(range(0, len(pictures), a.batch), "Comparing"):
        some = pictures[start : start + a.batch]
        pairs = zip(tested(some, up=up), reference(some, up=up))
        measures += [differences.measure(one.outputs, other.outputs, alignment) for one, other in pairs]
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
