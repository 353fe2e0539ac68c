"""Looking at a frame before the network does: what it cannot see, which way is up, and whether it is a room.

Everything is judged on small copies, so the cost hardly depends on the frame's size.
"""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry import edges, sphere
from ..inputs.masks import resize_mask
from ..inputs.pictures import Picture
from ..inputs.resizing import Size
from . import blindness, classifier, filling, upright

#: No picture is looked at any wider than this.
WIDEST = edges.SIZE[0]
#: Log odds of being indoors under which a picture is plainly not.
_OUTDOORS = -2.25


class Finding(NamedTuple):
    """What a look at a frame found.

    Attributes:
        up: [3] the world's up in the camera's frame.
        seen: [H, W] bool in the camera's frame; None if everything is.
        thumbnail: RGB in the camera's frame, with what is unseen filled in.
        levelled: the thumbnail, levelled; None if nothing was checked, or the frame is blind.
        reason: why the frame cannot be measured; None if it can.
    """

    up: NDArray
    seen: NDArray | None
    thumbnail: NDArray
    levelled: NDArray | None = None
    reason: str | None = None


def size_needed(up: NDArray | None) -> Size:
    """How much of a picture `screen` looks at. Finding up takes more than the rest."""
    return edges.SIZE if up is None else classifier.SIZE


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
    thumbnail, seen = _glance(picture, classifier.SIZE), picture.seen(size)
    if seen is not None:
        thumbnail = filling.fill(thumbnail, resize_mask(seen, classifier.SIZE))
    return Finding(up, seen, thumbnail)


def screen(picture: Picture, size: Size, up: NDArray | None, guess: NDArray = sphere.UP) -> Finding:
    """Check a picture on the host.

    Args:
        size: the (width, height) at which to give `seen`.
        up: the unit vector that the caller stated; None to find it, starting from `guess`.
    """
    view = _glance(picture, size_needed(up))
    thumbnail = _glance(Picture(view), classifier.SIZE)
    seen = picture.seen(size)
    seen_small = None if seen is None else resize_mask(seen, classifier.SIZE)

    reason, blind = blindness.find_blindness(_grey(thumbnail), seen_small)
    if reason:
        return Finding(guess if up is None else up, seen, thumbnail, reason=reason)
    if blind is not None:
        sighted = resize_mask(~blind, size)
        seen = sighted if seen is None else seen & sighted
        seen_small = ~blind if seen_small is None else seen_small & ~blind
    if seen_small is not None:
        thumbnail = filling.fill(thumbnail, seen_small)
    if blindness.is_flat(_grey(thumbnail)):
        reason = "the picture is an ordinary photograph, not a panorama: its sides do not join"
        return Finding(guess if up is None else up, seen, thumbnail, reason=reason)

    if up is None:
        coarseness = max(1, WIDEST / picture.size[0])
        found, sure = upright.find_up(thumbnail, edges.find_edges(_grey(view), seen_small), guess, coarseness)
    else:
        (found,), sure = upright.orient(thumbnail, [up]), True
    if found.odds.indoors < _OUTDOORS:
        reason = "the picture shows no room: it looks like the outdoors"
    elif not sure:
        reason = "the picture does not show which way is up: state `up`"
    return Finding(found.up, seen, thumbnail, found.thumbnail, reason)
