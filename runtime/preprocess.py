"""From whatever a caller passes to what the graph takes: decoded, placed, checked, resized and levelled."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import screening
from .backends import DeviceArray, Frame
from .card import Card
from .errors import InputError
from .geometry import sphere
from .inputs import masks
from .inputs.lenses import Lenses
from .inputs.pictures import FieldOfView, Picture, as_picture, check_frame
from .inputs.resizing import halved
from .screening import Expectation, Finding, filling

log = logging.getLogger("panoexport")

#: Heights outside this are almost surely in the wrong unit.
_LOWEST_M, _HIGHEST_M = 0.01, 20
_LOWEST_CEILING_M, _HIGHEST_CEILING_M = 1, 50


@dataclass
class Request:
    """The options of one call; see `Engine.__call__`. Without `checks`, a frame is taken as it comes."""

    camera_height: float | None = None
    up: ArrayLike | str | None = None
    bgr: bool = False
    fov: FieldOfView | None = None
    mask: masks.MaskSource | None = None
    ceiling_height: float | None = None
    lenses: Lenses | None = None
    checks: bool = True

    def __post_init__(self) -> None:
        self.camera_height = _metres("the camera's height", self.camera_height, _LOWEST_M, _HIGHEST_M)
        self.ceiling_height = _metres(
            "the ceiling's height", self.ceiling_height, _LOWEST_CEILING_M, _HIGHEST_CEILING_M
        )
        if self.camera_height is not None and self.ceiling_height is not None:
            raise InputError("give the camera's height or the ceiling's, not both: either one sets the scale")
        _stated(self.up)  # refuses a bad one before any frame is read
        if self.mask is not None:
            self.mask = masks.read_mask(self.mask)


class Prepared(NamedTuple):
    """A graph's inputs, and what goes with them into the `Scene`."""

    frame: Frame
    rotation: NDArray
    finding: Finding
    time: float | None


def _metres(name: str, value: Any, lowest: float, highest: float) -> float | None:
    if value is None:
        return None
    if not (isinstance(value, int | float | np.number) and lowest <= value <= highest):
        raise InputError(f"{name} must be {lowest} to {highest} metres; got {value!r}")
    return float(value)


def _stated(up: ArrayLike | str | None) -> NDArray | None:
    return None if up is None or (isinstance(up, str) and up == "auto") else sphere.unit_up(up)


def decoding_width(card: Card) -> int | None:
    """How wide a file needs to be decoded. None for every pixel: filters other than area depend on them all."""
    return max(card.graph_size[0], screening.WIDEST) if card.resize == "area" else None


def lenses_for(card: Card, stated: Lenses | None) -> Lenses | None:
    """The lenses that frames come from: those built into the graph, or else those that the caller stated."""
    built_in = card.built_in_lenses
    if built_in is None:
        return stated
    if stated is not None and Lenses.from_dict(stated.to_dict()) != built_in:
        raise InputError("this model was exported with other lenses built in: give none, or export it again with these")
    return built_in


def prepare(
    source: Any, card: Card, request: Request, device: str = "cpu", expected: Expectation | None = None
) -> Prepared:
    """The one path from a file or a frame to a graph's input.

    Args:
        expected: what the same camera's previous frame leads us to expect of this one.
    """
    given = source if isinstance(source, Picture) else Picture(source)
    up = _stated(given.up if request.up is None else request.up)

    if DeviceArray.holds(given.pixels):
        array = DeviceArray(given.pixels)
        check_frame(array.shape, array.dtype)
        if _fits_graph(array, given, card, request, device):
            glimpse = _glimpse(given, array, screening.size_needed(up if request.checks else sphere.UP)[0])
            picture = _place(glimpse, card, request)

            def closer_look() -> Picture:
                return _place(_glimpse(given, array, screening.WIDEST), card, request)

            finding = _look(picture, card, request, up, expected, closer_look)
            if picture.size == glimpse.size and (card.level or finding.up[2] == 1):
                return Prepared(array, sphere.level_frame(finding.up), finding, picture.time)
        _warn_of_round_trip()
        source = replace(given, pixels=array.to_host())

    picture = _place(source, card, request)
    if card.resize == "area" and picture.window is None and picture.lenses is None:
        # The checks and the network share these first steps of the resize.
        picture = replace(picture, pixels=halved(picture.pixels, card.graph_size, screening.WIDEST))
    finding = _look(picture, card, request, up, expected)
    rotation = sphere.level_frame(finding.up)
    turn_here = rotation if finding.up[2] < 1 and not card.level else None
    return Prepared(_host_frame(picture, card, finding, turn_here), rotation, finding, picture.time)


def _place(source: Any, card: Card, request: Request) -> Picture:
    lenses = request.lenses or lenses_for(card, None)
    picture = as_picture(source, request.bgr, request.fov, width=decoding_width(card), lenses=lenses)
    if card.lenses is not None and picture.lenses != lenses:
        lenses_for(card, picture.lenses)  # refuses a picture that brings other lenses
    return picture.masked(request.mask)


def _look(
    picture: Picture,
    card: Card,
    request: Request,
    up: NDArray | None,
    expected: Expectation | None,
    closer_look: Callable[[], Picture] | None = None,
) -> Finding:
    expected = expected or Expectation(sphere.UP if picture.tagged_up is None else picture.tagged_up)
    if request.checks:
        return screening.screen(picture, card.input_size, up, expected, closer_look)
    return screening.unchecked(picture, card.input_size, expected.up if up is None else up)


def _host_frame(picture: Picture, card: Card, finding: Finding, rotation: NDArray | None) -> NDArray:
    """The picture at the graph's size and in its channel order, turned by `rotation`, with what is unseen filled in."""
    # `at` swaps the channels of a picture that is marked BGR, so mark it only if the graph wants the other order.
    swapped = picture.bgr != card.bgr
    if card.lenses is not None:  # the graph stitches
        return Picture(picture.pixels, bgr=swapped).at(card.graph_size)
    frame = replace(picture, bgr=swapped).at(card.graph_size, card.resize, rotation)
    if finding.seen is None:
        return frame
    seen, backdrop = finding.seen, finding.thumbnail
    if rotation is not None:
        seen, backdrop = sphere.rotate_mask(seen, rotation), sphere.rotate(backdrop, rotation)
    if card.bgr:
        backdrop = cv2.cvtColor(backdrop, cv2.COLOR_RGB2BGR)
    return filling.paint_over(frame, seen, backdrop)


def _fits_graph(array: DeviceArray, given: Picture, card: Card, request: Request, device: str) -> bool:
    """Whether a GPU array is what the graph takes, byte for byte."""
    in_place = array.contiguous and device == f"cuda:{array.index}"
    same_format = array.shape[1::-1] == card.graph_size and (given.bgr or request.bgr) == card.bgr
    needs_stitching = card.lenses is None and (given.lenses or request.lenses)
    return in_place and same_format and not (needs_stitching or given.window or request.fov)


def _glimpse(given: Picture, array: DeviceArray, widest: int) -> Picture:
    """A reduced copy of a GPU array on the host, with the array's proportions."""
    height, width, _ = array.shape
    needed = min(width, widest)
    return replace(given, pixels=array.thumbnail((needed, round(needed * height / width))))


@cache
def _warn_of_round_trip() -> None:
    log.warning(
        "a GPU array is going through the host. To avoid that, pass a contiguous array on the engine's GPU, and "
        "export with --input-size at the frames' size, --bgr for BGR frames and --level for tilted ones"
    )
