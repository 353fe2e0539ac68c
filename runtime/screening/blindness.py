"""Telling a frame that shows nothing, or a part of one, from a dim room or a blank wall.

All of it works on a thumbnail. What a camera sees varies smoothly from pixel to pixel, so its contrast survives in the
covariance of neighbours. Sensor noise has none, and neither has a capped or blown-out lens.
"""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry import sphere

#: Where a 360-degree camera's two lenses may point: ahead and behind, or to either side.
_LENS_AXES = np.array([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]], np.float32)
#: A lens is judged on its view up to this far from its axis, and reaches that far once a stitcher has blended it.
_LENS_CORE, _LENS_REACH = np.radians(78), np.radians(95)
#: Grey levels, from 0 to 255.
_DARK, _BRIGHT = 40, 235
_LEAST_CONTRAST, _LEAST_LENS_CONTRAST, _DEAD_CONTRAST = 1.2, 2.5, 0.3
#: Neighbours in a picture of anything correlate by more than this.
_LEAST_CORRELATION = 0.3
_LEAST_SEEN = 0.02
_PATCH = np.ones((3, 3), np.uint8)


class _Region(NamedTuple):
    """Grey levels over a part of a thumbnail. `spread` is their standard deviation, and `contrast` that less noise."""

    share_seen: float
    mean: float
    spread: float
    contrast: float

    @property
    def is_noise(self) -> bool:
        return self.spread > _LEAST_CONTRAST and self.contrast**2 < _LEAST_CORRELATION * self.spread**2


@cache
def _lens_views(height: int, radius: float) -> NDArray:
    """[4, H, W] bool: what lies within `radius` of each lens's axis."""
    return np.moveaxis(sphere.rays(height) @ _LENS_AXES.T, -1, 0) > np.cos(radius)


@cache
def _region_weights(height: int) -> NDArray:
    """[5, H * W], each summing to 1 by area: the whole sphere, and then each lens's core."""
    inside = np.concatenate([np.ones((1, height, 2 * height)), _lens_views(height, _LENS_CORE)])
    areas = (inside * np.cos(sphere.latitudes(height))[:, None]).reshape(len(inside), -1)
    return areas / areas.sum(axis=1, keepdims=True)


def _regions(grey: NDArray, seen: NDArray | None) -> list[_Region]:
    values = grey.astype(np.float64).ravel()  # in float32, the rounding of these sums gives pure white a contrast
    moments = np.empty((4, values.size))
    moments[0], moments[1], moments[2] = 1, values, values**2
    moments[3, 0], moments[3, 1:] = 0, np.diff(values) ** 2
    if seen is not None:
        moments *= seen.ravel()
        moments[3] *= np.roll(seen.ravel(), 1)

    regions = []
    for share, *sums in (_region_weights(len(grey)) @ moments.T).tolist():
        mean, square, squared_step = (total / max(share, 1e-9) for total in sums)
        variance = max(square - mean**2, 0)
        regions.append(_Region(share, mean, variance**0.5, max(variance - squared_step / 2, 0) ** 0.5))
    return regions


def _why_blind(whole: _Region) -> str | None:
    if whole.share_seen < _LEAST_SEEN:
        return "nearly all of the picture is hidden"
    if whole.is_noise and whole.mean > _DARK:
        return "the picture is noise"
    if whole.contrast > _LEAST_CONTRAST and not whole.is_noise:
        return None
    if whole.mean < _DARK:
        return "the picture is too dark, as if the lenses were covered"
    return "the picture is blown out" if whole.mean > _BRIGHT else "the picture is blank"


def _is_out(lens: _Region, opposite: _Region) -> bool:
    """A blank wall can fill one lens, but it is neither far darker than the rest, nor white, nor perfectly even."""
    if lens.share_seen < 0.25:
        return False
    covered_or_blown = lens.mean < min(_DARK, opposite.mean / 3) or lens.mean > _BRIGHT
    least = _LEAST_LENS_CONTRAST if covered_or_blown else _DEAD_CONTRAST
    return lens.is_noise or lens.contrast < least


def _black_patches(grey: NDArray, seen: NDArray | None) -> NDArray | None:
    """[H, W] bool: holes and blanked-out areas, which are exactly black and, unlike shadows, have a bright rim."""
    black = (grey == 0 if seen is None else (grey == 0) & seen).view(np.uint8)
    if cv2.countNonZero(black) < _PATCH.size:
        return None
    solid = cv2.morphologyEx(black, cv2.MORPH_OPEN, _PATCH)
    count, labels = cv2.connectedComponents(solid)
    labels = labels.astype(np.uint16)
    grown = cv2.dilate(labels, _PATCH)
    rims = np.where(grown == 0, cv2.dilate(grown, _PATCH), 0).ravel()  # past the pixels that the patch partly covers
    lit_share = np.bincount(rims, grey.ravel() > _DARK / 4, count) / np.bincount(rims, minlength=count).clip(min=1)
    is_patch = lit_share > 0.7
    is_patch[0] = False
    return is_patch[grown] if is_patch.any() else None


def find_blindness(grey: NDArray, seen: NDArray | None) -> tuple[str | None, NDArray | None]:
    """Why nothing can be measured in an [H, W] uint8 thumbnail, or None; and [H, W] bool where only a part is blind.

    Args:
        seen: [H, W] bool, false where the picture is cropped or masked. That part is not looked at.
    """
    whole, *lenses = _regions(grey, seen)
    if reason := _why_blind(whole):
        return reason, None
    out = [_is_out(lens, lenses[n ^ 1]) for n, lens in enumerate(lenses)]  # n ^ 1 is the opposite lens
    if sum(out) > 1:
        return "neither lens shows anything", None
    return None, _lens_views(len(grey), _LENS_REACH)[out.index(True)] if any(out) else _black_patches(grey, seen)


def looks_flat(grey: NDArray) -> bool:
    """Whether a thumbnail may be an ordinary photograph. A panorama's sides join, and each pole is a single point."""
    steps = cv2.absdiff(grey[:, 1:], grey[:, :-1])
    usual = cv2.mean(steps[len(grey) // 8 : -len(grey) // 8])[0] + 0.1
    across_seam = cv2.mean(cv2.absdiff(grey[:, :1], grey[:, -1:]))[0] / usual
    around_poles = cv2.mean(steps[:: len(grey) - 1])[0] / usual  # the first row and the last
    return across_seam > 2 and across_seam * around_poles > 1.3


def is_cut_at_seam(grey: NDArray) -> bool:
    """Whether the step across a picture's seam is far sharper than those beside it.

    In a thumbnail, a door frame that happens to stand on the seam looks the same. In more detail it does not.
    """
    columns = grey[:, [-2, -1, 0, 1]].astype(np.float32)
    before, across, after = np.abs(np.diff(columns, axis=1)).mean(axis=0)
    return bool(across > 3 * (max(before, after) + 0.5))
