"""Looking at a frame before the network does: what it cannot see, which way is up, and whether it is a room.

Everything is judged on small copies, so the cost hardly depends on the frame's size.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry import edges
from ..inputs.masks import resize_mask
from ..inputs.pictures import Picture
from ..inputs.resizing import Size
from . import blindness, filling, upright
from .classifier import CAREFUL, QUICK
from .judging import Expectation, Orientation

#: No picture is looked at any wider than this.
WIDEST = edges.SIZE[0]


class Finding(NamedTuple):
    """What a look at a frame found.

    Attributes:
        up: [3] the world's up in the camera's frame.
        seen: [H, W] bool in the camera's frame; None if everything is.
        thumbnail: RGB in the camera's frame, with what is unseen filled in.
        levelled: the thumbnail, levelled; None if nothing was checked, or the frame is blind.
        reason: why the frame cannot be measured; None if it can.
        next_frame: what to expect of the same camera's next frame; None if this one says nothing of it.
    """

    up: NDArray
    seen: NDArray | None
    thumbnail: NDArray
    levelled: NDArray | None = None
    reason: str | None = None
    next_frame: Expectation | None = None


def size_needed(up: NDArray | None) -> Size:
    """How much of a picture `screen` looks at, unless it is in doubt. Finding up takes more than the rest."""
    return edges.SIZE if up is None else QUICK.size


def _glance(picture: Picture, size: Size) -> NDArray:
    """`picture.at(size)`, but skipping most of a large picture, and enlarging a small one smoothly."""
    width, height = picture.size
    twice = 2 * size[0]
    if picture.window is not None or picture.size == size or (picture.lenses is not None and width <= twice):
        return picture.at(size)
    if picture.lenses is not None:
        first = twice, round(twice * height / width)
    else:
        first = (twice, 2 * size[1]) if width > twice else size
    interpolation = cv2.INTER_CUBIC if width < size[0] else cv2.INTER_LINEAR  # steps would pass for upright edges
    return replace(picture, pixels=cv2.resize(picture.pixels, first, interpolation=interpolation)).at(size)


def _grey(rgb: NDArray) -> NDArray:
    return cv2.cvtColor(np.ascontiguousarray(rgb), cv2.COLOR_RGB2GRAY)


def unchecked(picture: Picture, size: Size, up: NDArray) -> Finding:
    """Take a picture as it comes, with only its crop and its mask unseen. `size` is as for `screen`."""
    thumbnail, seen = _glance(picture, QUICK.size), picture.seen(size)
    if seen is not None:
        thumbnail = filling.fill(thumbnail, resize_mask(seen, QUICK.size))
    return Finding(up, seen, thumbnail)


def screen(
    picture: Picture,
    size: Size,
    up: NDArray | None,
    expected: Expectation | None = None,
    closer_look: Callable[[], Picture] | None = None,
) -> Finding:
    """Check a picture on the host.

    Args:
        size: the (width, height) at which to give `seen`.
        up: the unit vector that the caller stated; None to find it, starting from what is `expected`.
        closer_look: where `picture` is a reduced copy, fetches one that is `WIDEST` wide.
    """
    expected = expected or Expectation()
    guess = expected.up if up is None else up
    view = _glance(picture, size_needed(up))
    thumbnail = _glance(Picture(view), QUICK.size)
    seen = picture.seen(size)
    seen_small = None if seen is None else resize_mask(seen, QUICK.size)

    reason, blind = blindness.find_blindness(_grey(thumbnail), seen_small)
    if reason:
        return Finding(guess, seen, thumbnail, reason=reason)
    if blind is not None:
        sighted = resize_mask(~blind, size)
        seen = sighted if seen is None else seen & sighted
        seen_small = ~blind if seen_small is None else seen_small & ~blind
    if seen_small is not None:
        thumbnail = filling.fill(thumbnail, seen_small)

    def in_detail(detail: Size) -> NDArray:
        widest = view if up is None else _glance(closer_look() if closer_look else picture, edges.SIZE)
        pixels = _glance(Picture(widest), detail)
        return pixels if seen_small is None else filling.paint_over(pixels, seen_small, thumbnail)

    if blindness.looks_flat(_grey(thumbnail)) and blindness.is_cut_at_seam(_grey(in_detail(edges.SIZE))):
        reason = "the picture is an ordinary photograph, not a panorama: its sides do not join"
        return Finding(guess, seen, thumbnail, reason=reason)

    orient = partial(Orientation, thumbnail=thumbnail, detailed=cache(lambda: in_detail(CAREFUL.size)))
    if up is None:
        coarseness = max(1, WIDEST / picture.size[0])
        unseen_share = 0.0 if seen_small is None else 1 - float(seen_small.mean())
        found_edges = edges.find_edges(_grey(view), seen_small)
        found, sure = upright.find_up(orient, found_edges, expected, coarseness, unseen_share)
    else:
        found, sure = orient(up), True
    if found.is_outdoors(expected.enough):
        reason = "the picture shows no room: it looks like the outdoors"
    elif not sure:
        reason = "the picture does not show which way is up: state `up`"
    return Finding(found.up, seen, thumbnail, found.thumbnail, reason, None if reason else expected.after(found))
