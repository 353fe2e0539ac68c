"""Finding which way is up from a picture's straight lines.

A straight edge and the camera span a plane. The planes of all upright edges contain the up direction,
and in most rooms those of the level edges contain one of two perpendicular headings.
"""

from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from . import sphere

_SOURCE, _FACE, _FOCAL = 512, 336, 160
#: Beyond this, a wall's normal is nearer to the camera's z than up is.
_MAX_TILT = np.radians(45)
#: Below this a picture is as level as can be told, and resampling it would only blur it.
_MIN_TILT = np.radians(0.2)
_SIDES = [sphere.rotation_about(sphere.UP, n * np.pi / 2) for n in range(4)]
_CUBE = np.array(_SIDES + [sphere.rotation_about((0, 1, 0), sign * np.pi / 2) for sign in (1, -1)])


def _face_rays(column: NDArray, row: NDArray) -> NDArray:
    centre = (_FACE - 1) / 2
    return np.stack([np.full_like(column, _FOCAL), centre - column, centre - row], axis=-1)


@cache
def _cube_maps() -> list[tuple[NDArray, NDArray]]:
    rays = _face_rays(*np.indices((_FACE, _FACE), np.float32)[::-1])
    return [sphere.to_pixels(rays @ face.T.astype(np.float32), _SOURCE) for face in _CUBE]


def _unit(vectors: NDArray) -> NDArray:
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True).clip(min=1e-12)


def _segments(grey: NDArray) -> tuple[NDArray, NDArray]:
    """The unit normals [S, 3] of the straight edges' planes, and their lengths [S] in radians."""
    detector, ends = cv2.createLineSegmentDetector(cv2.LSD_REFINE_STD), [np.empty((0, 2, 3))]
    for face, maps in zip(_CUBE, _cube_maps()):
        lines = detector.detect(cv2.remap(grey, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP))[0]
        if lines is not None:
            ends.append(_unit(_face_rays(*lines.reshape(-1, 2, 2).transpose(2, 0, 1))) @ face.T)
    pairs = np.concatenate(ends)
    normals = np.cross(pairs[:, 0], pairs[:, 1])
    lengths = np.linalg.norm(normals, axis=1)
    longest = np.argsort(-lengths)[: min(500, np.count_nonzero(lengths > np.radians(3)))]
    return _unit(normals[longest]), lengths[longest]


def _proposals(normals: NDArray, lengths: NDArray) -> list[NDArray]:
    """The best few rooms' axes, as rows (heading, heading, up), from pairs of long edges."""
    first, second = np.triu_indices(min(len(normals), 70), 1)
    crossings = _unit(np.cross(normals[first], normals[second]))
    ups = crossings * np.sign(crossings[:, 2:])
    ups = ups[ups[:, 2] > np.cos(_MAX_TILT)]
    forward = _unit(np.cross((0, 1, 0), ups))
    left = np.cross(ups, forward)
    upright = np.abs(ups @ normals.T) < np.radians(1.5)
    # Every other edge, taken as level, votes for a heading modulo a quarter turn.
    votes = (np.arctan2(left @ normals.T, forward @ normals.T) / (np.pi / 2) * 45).astype(int) % 45
    tally = np.zeros((len(ups), 45))
    np.add.at(tally, (np.arange(len(ups))[:, None], votes), lengths * ~upright)
    tally += np.roll(tally, -1, axis=1)
    chosen: list[NDArray] = []
    for n in np.argsort(-(upright @ lengths + tally.max(axis=1))):
        if all(axes[2] @ ups[n] < np.cos(np.radians(3)) for axes in chosen):
            turn = sphere.rotation_about(ups[n], (tally[n].argmax() + 1) * np.pi / 90)
            chosen.append(np.stack([turn @ forward[n], turn @ left[n], ups[n]]))
            if len(chosen) == 4:
                break
    return chosen


def _refine(axes: NDArray, normals: NDArray, lengths: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Robust Gauss-Newton. Returns the axes, each edge's axis, and the length that it lends them."""
    for tolerance in np.radians([3, 3, 2, 2, 1.5, 1.5, 1.2, 1.2]):
        nearest = np.abs(normals @ axes.T).argmin(axis=1)
        error = (normals * axes[nearest]).sum(axis=1)
        support = lengths * (1 - (error / tolerance) ** 2).clip(min=0) ** 2
        slope = np.cross(axes[nearest], normals)
        weighted = slope.T * support * lengths.clip(max=0.3)
        step = np.linalg.solve(weighted @ slope + 1e-6 * np.eye(3), -weighted @ error)
        axes = axes @ sphere.rotation_about(step, 1).T
    return axes, nearest, support


def estimate_up(rgb: NDArray) -> NDArray | None:
    """The world's up in the frame of a panorama that leans by under 45 degrees; None without evidence."""
    small = cv2.resize(np.ascontiguousarray(rgb), (2 * _SOURCE, _SOURCE), interpolation=cv2.INTER_AREA)
    normals, lengths = _segments(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY))
    fits = [_refine(axes, normals, lengths) for axes in _proposals(normals, lengths)]
    if not fits:
        return None
    axes, nearest, support = max(fits, key=lambda fit: fit[2].sum())
    upright = support * (nearest == 2)
    # Upright edges must be seen in more than one direction, and chance alone explains a tenth or so.
    spread = np.linalg.eigvalsh((normals.T * upright) @ normals)[1]
    if np.count_nonzero(upright) < 6 or spread < 0.2 or support.sum() < 0.25 * lengths.sum():
        return None
    return sphere.UP if axes[2, 2] > np.cos(_MIN_TILT) else axes[2]
