"""From whatever a caller passes to what the graph takes: decoded, placed, resized and levelled."""

import logging
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .backends import Frame
from .backends.arrays import DeviceArray
from .card import Card
from .errors import InputError
from .geometry import sphere
from .geometry.levelling import estimate_up
from .inputs.pictures import FieldOfView, Picture, as_picture, check_frame
from .inputs.tags import Window

log = logging.getLogger("panoexport")

_IDENTITY = np.eye(3)
#: Heights outside this are almost surely in the wrong unit.
_LOWEST_M, _HIGHEST_M = 0.01, 20


@dataclass(frozen=True)
class Request:
    """The options of one call; see `Engine.__call__`."""

    camera_height: float | None = None
    up: ArrayLike | str | None = None
    bgr: bool = False
    fov: FieldOfView | None = None

    def __post_init__(self) -> None:
        height = self.camera_height
        if height is not None and not (
            isinstance(height, int | float | np.number) and _LOWEST_M <= height <= _HIGHEST_M
        ):
            raise InputError(f"the camera's height must be {_LOWEST_M} to {_HIGHEST_M} metres; got {height!r}")


class Prepared(NamedTuple):
    frame: Frame
    rotation: NDArray
    up: NDArray
    window: Window | None


@cache
def _warn_of_round_trip() -> None:
    log.warning(
        "a GPU array is going through the host. To avoid that, pass contiguous RGB on the engine's GPU, "
        "export with --input-size at the frames' size, and add --level for tilted frames"
    )


def prepare(source: Any, card: Card, request: Request, device: str = "cpu") -> Prepared:
    """The one path from a file or a frame to a graph's input."""
    picture = source if isinstance(source, Picture) else Picture(source)
    up = picture.up if request.up is None else request.up
    estimate = isinstance(up, str) and up == "auto"

    if DeviceArray.holds(picture.pixels):
        array = DeviceArray(picture.pixels)
        check_frame(array.shape, array.dtype)
        as_it_is = array.contiguous and array.shape[1::-1] == card.graph_size and device == f"cuda:{array.index}"
        if as_it_is and not (estimate or picture.bgr or request.bgr or picture.window or request.fov):
            unit = sphere.UP if up is None else sphere.unit_up(up)
            if card.level or unit[2] == 1:
                return Prepared(array, sphere.level_frame(unit) if card.level else _IDENTITY, unit, None)
        _warn_of_round_trip()
        source = replace(picture, pixels=array.to_host())

    picture = as_picture(source, request.bgr, request.fov)
    frame = picture.at(card.graph_size, card.resize)
    if estimate:
        up = estimate_up(frame if len(frame) == 512 else picture.at((1024, 512)))
    elif up is None:
        up = picture.up
    unit = sphere.UP if up is None else sphere.unit_up(up)
    if unit[2] == 1:
        return Prepared(frame, _IDENTITY, unit, picture.window)
    rotation = sphere.level_frame(unit)
    return Prepared(frame if card.level else sphere.rotate(frame, rotation), rotation, unit, picture.window)
