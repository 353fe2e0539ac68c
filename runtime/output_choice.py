"""Finding our outputs among those of someone else's network, whether PyTorch or ONNX runs it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from .description import MEANINGS, Description
from .errors import InputError

Shape = tuple[int, ...]

OUR_NAMES = "depth", *MEANINGS
#: The outputs that are useless alone, and what each needs.
_NEEDS = {"depth_error": "depth", "horizon": "ratio", "ratio": "horizon", "cor": "bon"}
#: Without the batch axis, as docs/formats.md gives them.
_LAYOUT_SHAPES = {"horizon": (256,), "ratio": (1,), "bon": (2, 1024), "cor": (1, 1024)}


@dataclass(frozen=True)
class Source:
    """How one of the network's outputs becomes one of ours: reshape, resize bilinearly, and reshape again.

    Attributes:
        name: the network's own name for it.
        maps: its (channels, rows, columns) for one picture.
        resized: the (rows, columns) to resize to; None if it has them.
        shape: our output's, without the batch axis.
    """

    name: str
    maps: Shape
    resized: tuple[int, int] | None
    shape: Shape


def choose(description: Description, shapes: Mapping[str, Shape], batch: int) -> dict[str, Source]:
    """The source of each of our outputs, given the shape of everything that the network returns."""
    names = _pick(description.outputs, shapes)
    for ours, needed in _NEEDS.items():
        if ours in names and needed not in names:
            raise InputError(f"{ours} is of no use without {needed}: add --output {needed}=NAME")
    if description.depth and "depth" not in names:
        raise InputError("--depth was given, but no output is taken as depth: add --output depth=NAME")
    assert description.size is not None
    width, height = description.size
    targets = {"depth": (1, height, width), "depth_error": (1, height, width), **_LAYOUT_SHAPES}
    return {
        ours: _source(ours, names[ours], shapes[names[ours]], batch, targets[ours])
        for ours in OUR_NAMES
        if ours in names
    }


def split_choice(choice: str) -> tuple[str, str]:
    """One `--output` as (our name, the network's name or index)."""
    ours, equals, theirs = (part.strip() for part in choice.partition("="))
    if not equals:
        return ours if ours in OUR_NAMES else "depth", ours
    if ours not in OUR_NAMES:
        raise InputError(f"in --output {choice}, the part before = must be one of {', '.join(OUR_NAMES)}")
    return ours, theirs


def _pick(choices: Sequence[str], shapes: Mapping[str, Shape]) -> dict[str, str]:
    """Our names to the network's."""
    if not shapes:
        raise InputError("the network returns no tensor")
    if not choices:
        if all(name in OUR_NAMES for name in shapes):
            return {name: name for name in shapes}
        if len(shapes) == 1:
            return {"depth": next(iter(shapes))}
        raise InputError(f"the network returns several things, so pass --output NAME or INDEX: {_listed(shapes)}")
    names: dict[str, str] = {}
    for ours, theirs in map(split_choice, choices):
        if ours in names:
            raise InputError(f"two outputs are given as {ours}; name the meaning of others, as in --output horizon=1")
        names[ours] = _look_up(theirs, shapes)
    return names


def _look_up(wanted: str, shapes: Mapping[str, Shape]) -> str:
    if wanted in shapes:
        return wanted
    is_group = any(name.startswith(f"{wanted}.") for name in shapes)
    if re.fullmatch(r"-?[0-9]{1,6}", wanted) and not is_group and -len(shapes) <= int(wanted) < len(shapes):
        return list(shapes)[int(wanted)]
    raise InputError(f"the network has no output {wanted!r}; pass --output with one of {_listed(shapes)}")


def _listed(shapes: Mapping[str, Shape]) -> str:
    shown = [f"{name} {list(shape)}" for name, shape in shapes.items()]
    return ", ".join(shown[:12]) + (f" and {len(shown) - 12} more" if len(shown) > 12 else "")


def _source(ours: str, theirs: str, shape: Shape, batch: int, target: Shape) -> Source:
    maps = _as_maps(ours, shape, batch)
    if maps is None:
        raise InputError(
            f"the output {theirs} is {list(shape)}, which cannot be {ours}, {[batch, *target]}: "
            "check --size, or pass --output NAME for another, or --output MEANING=NAME if it means something else"
        )
    size = (target[1], target[2]) if len(target) == 3 else (1, target[-1])
    return Source(theirs, maps, None if maps[1:] == size else size, target)


def _as_maps(ours: str, shape: Shape, batch: int) -> Shape | None:
    """Axes of length one may be anywhere or missing, and the resolution may differ from ours."""
    if batch > 1:
        if shape[:1] != (batch,):
            return None
        shape = shape[1:]
    match ours, [length for length in shape if length != 1]:
        case "depth" | "depth_error", [rows, columns] if columns == 2 * rows:
            return 1, rows, columns
        case "horizon" | "cor", [columns]:
            return 1, 1, columns
        case "bon", [2, columns]:
            return 2, 1, columns
        case "ratio", []:
            return 1, 1, 1
    return None
