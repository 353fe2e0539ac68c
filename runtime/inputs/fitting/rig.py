"""Finding the camera's rig in a video: whatever keeps its place while the room goes by.

A blank ceiling does not change either, so stillness is not enough. The rig is the edges that stay put, and the still
regions that those edges enclose. Only slopes of log brightness are compared, so exposure may change freely.
"""

from collections.abc import Iterable

import cv2
import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from .. import circles, projections
from ..resizing import resize
from .footage import mean_frame

_WIDTH = 640
_LEAST_FRAMES = 8
#: Slopes of log brightness per pixel: the faintest edge, and the change that means that something went by.
_FAINTEST_EDGE, _PASSING = 0.012, 0.02
#: How steady an edge must be to outline a still region, and to be rig by itself, as a cable is.
_OUTLINE, _BEYOND_DOUBT = 0.4, 0.75
#: A still region is rig if this share of its border is fixed edges.
_ENCLOSED = 0.75
#: Shares of the frame: the smallest part that is believed, and the most that a rig hides.
_SMALLEST_PART, _LARGEST_RIG = 4e-4, 0.5
#: Pixels added all round, for vibration and blur.
_MARGIN = 2


def find_rig(frames: Iterable[NDArray], name: str) -> tuple[NDArray, NDArray]:
    """From [H, W, 3] uint8 RGB frames of a moving camera, a mask and their mean.

    Returns:
        [h, w] bool, false on the rig, and [h, w, 3] uint8. Both are at most 640 wide.
    """
    small = [_shrunk(frame) for frame in frames]
    if len(small) < _LEAST_FRAMES:
        raise InputError(f"{name} has {len(small)} well-lit frames; finding the rig needs at least {_LEAST_FRAMES}")
    mean = mean_frame(small)
    inside = _inside_lenses(mean)
    slopes = np.array([_slopes(frame) for frame in small])  # [F, h, w] complex: across + i * down

    steadiness = _steadiness(slopes) * inside
    edges = steadiness > _OUTLINE
    usual = np.median(slopes.real, axis=0) + 1j * np.median(slopes.imag, axis=0)
    passed = (np.abs(slopes - usual) > _PASSING + 0.5 * np.abs(usual)).mean(axis=0)
    moving = (cv2.blur(passed, (3, 3)) > 0.06) & ~edges & inside
    if moving.sum() < 0.1 * inside.sum():
        raise _did_not_move(name)

    edges = _grown(edges, 1)
    bodies = _without_specks(_enclosed(inside & ~moving & ~edges, edges, moving), _SMALLEST_PART)
    thin_parts = _grown(_without_specks(steadiness > _BEYOND_DOUBT, _SMALLEST_PART), 1)
    rig = bodies | (edges & _grown(bodies, 4)) | thin_parts
    # A blinking light or a reflection on the rig moves, but is no view of the room.
    rig = _grown(~_without_specks(~rig, 5 * _SMALLEST_PART), _MARGIN)
    if rig[inside].mean() > _LARGEST_RIG:
        raise _did_not_move(name)
    return ~rig, mean


def _did_not_move(name: str) -> InputError:
    return InputError(f"too little changes in {name} to tell the rig from the room: record while driving and turning")


def _shrunk(frame: NDArray) -> NDArray:
    height, width = frame.shape[:2]
    return frame if width <= _WIDTH else resize(frame, (_WIDTH, round(_WIDTH * height / width)))


def _slopes(frame: NDArray) -> NDArray:
    brightness = cv2.GaussianBlur(np.log(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY) + np.float32(24)), (0, 0), 0.8)
    down, across = np.gradient(brightness)
    return (across + 1j * down).astype(np.complex64)


def _steadiness(slopes: NDArray) -> NDArray:
    """[h, w] the share of the frames in which an edge is there, with the same direction.

    A far wall's foot stays near one row as the camera drives, but not on it, so only each edge's crest counts.
    """
    strengths = np.abs(slopes)
    crests = np.array([each >= 0.7 * cv2.dilate(each, np.ones((3, 3))) for each in strengths])
    # An outline is now lighter and now darker than what is behind it. Squaring makes those one direction.
    directions = slopes**2 / (strengths**2 + 1e-12)
    return np.abs((directions * (crests & (strengths > _FAINTEST_EDGE))).mean(axis=0))


def _inside_lenses(mean: NDArray) -> NDArray:
    """[h, w] bool, all true for a panorama. The rims of a raw frame never move either, but are no rig."""
    if not circles.is_dual_fisheye(mean, projections.thumbnail(mean)):
        return np.ones(mean.shape[:2], bool)
    rows, columns = np.indices(mean.shape[:2])
    found = circles.find_circles(cv2.cvtColor(mean, cv2.COLOR_RGB2GRAY), rays=120, glow=32)
    left, right = (np.hypot(columns - each.column, rows - each.row) < each.radius - 4 for each in found)
    return (left | right) & (np.abs(columns + 0.5 - mean.shape[1] / 2) > 3)


def _grown(region: NDArray, pixels: int) -> NDArray:
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * pixels + 1, 2 * pixels + 1))
    return cv2.dilate(region.astype(np.uint8), disc) > 0


def _labels(region: NDArray, connectivity: int) -> NDArray:
    return cv2.connectedComponents(region.astype(np.uint8), connectivity=connectivity)[1]


def _without_specks(region: NDArray, least_share: float) -> NDArray:
    labels = _labels(region, connectivity=8)
    return region & (np.bincount(labels.ravel()) >= least_share * region.size)[labels]


def _enclosed(still: NDArray, edges: NDArray, moving: NDArray) -> NDArray:
    """The connected parts of `still` that border on fixed edges, and hardly on anything that moves."""
    labels = _labels(still, connectivity=4)
    count = labels.max() + 1
    near_edges = _grown(edges, 3)  # what is behind an outline blurs a few pixels into it
    by_edges = np.bincount(labels[_grown(edges | (moving & near_edges), 1)], minlength=count)
    by_moving = np.bincount(labels[_grown(moving & ~near_edges, 1)], minlength=count)
    return still & (by_edges > _ENCLOSED * (by_edges + by_moving))[labels]
