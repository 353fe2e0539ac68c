"""A lens's distortion, from a room's straight edges.

The seam fixes where rays at 90 degrees land and says nothing of those between, yet on real lenses they lie 2 to 3
degrees from where an equidistant lens would put them. Most edges in a room run along one of three perpendicular
axes, and only the right distortion makes them appear to.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from ...geometry import levelling, sphere
from ...geometry.edges import Edges
from ..lenses import Lens
from .pair import Pair

_STRETCHES_DEG = 6, 14, 30
#: Nearer the rim than this, the edges are those of the lens and the camera's body.
_WIDEST = np.radians(86)
#: A stretch counts as straight if its pixels are this near a line, as a root mean square.
_STRAIGHT_PX = 0.3
#: How far an edge may be from an axis at each step of the fit.
_TOLERANCES_DEG = 4, 3, 3, 2, 2, 1.5, 1.5, 1, 1, 0.7, 0.7, 0.7
#: A frame shows a room if this many stretches, and this share of them all, follow its axes.
_LEAST_STRETCHES, _LEAST_SHARE = 60, 0.3
_NUDGE = 0.01


def estimate_k1(frames: Sequence[NDArray], pair: Pair) -> float | None:
    """The k1 of a pair whose seam is aligned, from grey uint8 frames; None if none shows a room's edges."""
    lenses, nudged = pair.lenses().lenses, replace(pair, k1=pair.k1 + _NUDGE).lenses().lenses
    fits = []
    for frame in frames:
        found = [_straight_edges(frame, lens, other) for lens, other in zip(lenses, nudged)]
        if fit := _fit(*(np.concatenate(parts) for parts in zip(*found))):
            fits.append(fit)
    if not fits:
        return None
    changes, weights = np.array(fits).T
    return pair.k1 + float(np.average(changes, weights=weights))


def _fit(normals: NDArray, slopes: NDArray, lengths: NDArray) -> tuple[float, float] | None:
    """Robust Gauss-Newton on a room's axes and k1 together.

    Args:
        normals: [N, 3] of the planes that straight edges span with the camera.
        slopes: [N, 3] how they move with k1.
        lengths: [N] radians.

    Returns:
        The change of k1, and the weight of the evidence for it.
    """
    if len(normals) < _LEAST_STRETCHES:
        return None
    order = np.argsort(-lengths)
    axes = levelling.search(Edges(normals[order].astype(np.float32), lengths[order].astype(np.float32))).axes
    change = 0.0
    for tolerance in np.radians(_TOLERANCES_DEG):
        moved = normals + change * slopes
        axis = axes[np.abs(moved @ axes.T).argmin(axis=1)]  # [N, 3]
        errors = (moved * axis).sum(axis=1)
        agreement = (1 - (errors / tolerance) ** 2).clip(min=0) ** 2
        jacobian = np.column_stack([np.cross(axis, moved), (slopes * axis).sum(axis=1)])
        weighted = jacobian.T * agreement * lengths
        information = weighted @ jacobian + 1e-6 * np.eye(4)
        step = np.linalg.solve(information, -weighted @ errors)
        axes = axes @ sphere.rotation_about(step[:3], 1).T
        change += float(step[3])
    followers = np.count_nonzero(agreement)
    if followers < max(_LEAST_STRETCHES, _LEAST_SHARE * len(normals)) or abs(change) > 0.08:
        return None
    return change, 1 / float(np.linalg.inv(information)[3, 3])


def _straight_edges(frame: NDArray, lens: Lens, nudged: Lens) -> tuple[NDArray, NDArray, NDArray]:
    """The arguments of `_fit` for one lens's image, in the first lens's optical frame."""
    points, starts, ends = _stretches(frame, lens)
    normals, bends = _planes(points, starts, ends, lens)
    others, _ = _planes(points, starts, ends, nudged)
    others *= np.sign((normals * others).sum(axis=1, keepdims=True))
    straight = bends * lens.pixels_per_radian < _STRAIGHT_PX
    slopes = (others - normals) / _NUDGE
    return normals[straight], slopes[straight], (ends - starts)[straight] / lens.pixels_per_radian


def _planes(points: NDArray, starts: NDArray, ends: NDArray, lens: Lens) -> tuple[NDArray, NDArray]:
    """Each stretch's best plane through the camera: its [N, 3] normal, and the [N] radians that the stretch strays."""
    offsets = points - lens.optics.intrinsics[2:]
    radii = np.maximum(np.linalg.norm(offsets, axis=1), 1e-9)
    table = np.linspace(0, np.pi / 2, 400)
    angles = np.interp(radii, lens.optics.radii(table), table)
    rays = np.column_stack([offsets * (np.sin(angles) / radii)[:, None], np.cos(angles)]) @ np.array(lens.rotation)
    sums = np.cumsum(rays[:, :, None] * rays[:, None], axis=0)
    spreads, directions = np.linalg.eigh((sums[ends] - sums[starts]) / (ends - starts)[:, None, None])
    return directions[:, :, 0], np.sqrt(np.abs(spreads[:, 0]))


def _stretches(frame: NDArray, lens: Lens) -> tuple[NDArray, NDArray, NDArray]:
    """[P, 2] edge points in a lens's image, chain after chain, and the [N] starts and ends of long stretches."""
    left, (width, _) = lens.offset[0], lens.optics.resolution
    per_degree = np.radians(lens.pixels_per_radian)
    chains = list(_chains(frame[:, left : left + width], lens, shortest=round(_STRETCHES_DEG[0] * per_degree)))
    spans, first = [np.empty((0, 2), int)], 0
    for chain in chains:
        for length in (round(degrees * per_degree) for degrees in _STRETCHES_DEG):
            starts = np.arange(0, len(chain) - length, length // 2)
            # A chain runs out along an edge and back again; a stretch that turns round is no longer than its parts.
            starts = starts[np.linalg.norm(chain[starts + length] - chain[starts], axis=1) > 0.9 * length]
            spans.append(first + np.stack([starts, starts + length], axis=1))
        first += len(chain)
    starts, ends = np.concatenate(spans).T
    return np.concatenate([np.empty((0, 2)), *chains]), starts, ends


def _chains(image: NDArray, lens: Lens, shortest: int) -> Iterator[NDArray]:
    """[P, 2] (column, row) along each connected edge, to a fraction of a pixel."""
    smooth = cv2.GaussianBlur(image.astype(np.float32), (0, 0), 1.2)
    slope_x, slope_y = cv2.Sobel(smooth, cv2.CV_32F, 1, 0), cv2.Sobel(smooth, cv2.CV_32F, 0, 1)
    edges = cv2.Canny(slope_x.astype(np.int16), slope_y.astype(np.int16), 8, 20, L2gradient=True)
    rows, columns = np.indices(image.shape)
    *_, centre_x, centre_y = lens.optics.intrinsics
    edges[np.hypot(columns - centre_x, rows - centre_y) > lens.optics.radii(np.array([_WIDEST]))[0]] = 0
    edges[[0, -1]] = edges[:, [0, -1]] = 0
    strength = cv2.magnitude(slope_x, slope_y)
    for contour in cv2.findContours(edges, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        if len(contour) <= shortest:
            continue
        x, y = contour[:, 0].T
        # Across the edge, a parabola through three strengths places its peak.
        step_x = (np.abs(slope_x[y, x]) > np.abs(slope_y[y, x])).astype(int)
        step_y = 1 - step_x
        before, here, after = (strength[y + side * step_y, x + side * step_x] for side in (-1, 0, 1))
        peak = np.clip((after - before) / (2 * np.maximum(2 * here - before - after, 1e-3)), -1, 1)
        yield np.stack([x + peak * step_x, y + peak * step_y], axis=1)
