"""Accuracy metrics for one picture: the papers', and those of a robot's scan."""

from collections.abc import Mapping

import numpy as np
import shapely
from numpy.typing import NDArray

from ..geometry import sphere
from ..geometry.layout import Layout

#: Predictions are held to this range, in metres, so that a negative one counts as wrong.
_DEPTH_RANGE = 1e-3, 100
_HORIZON_BAND = np.radians(25)
#: In metres: a beam is near if its obstacle is within the first, and wrong if it is off by more than the second.
_NEAR, _SCAN_TOLERANCE = 3, 0.5


def align(predicted: NDArray, true: NDArray, alignment: str) -> NDArray:
    """Fit flat, finite predictions to the truth by their medians, or by least squares."""
    if alignment == "median":
        return predicted * (np.median(true) / max(np.median(predicted), 1e-12))
    if alignment == "scale-shift":
        centred = predicted - predicted.mean()
        return centred * ((centred * true).sum() / max((centred**2).sum(), 1e-24)) + true.mean()
    return predicted


def _is_valid(true: NDArray) -> NDArray:
    return (true > 0) & np.isfinite(true)


def aligned_map(predicted: NDArray, true: NDArray, alignment: str) -> NDArray:
    """[H, W] predictions fitted to the truth where that is positive and finite, and NaN elsewhere."""
    valid = _is_valid(true)
    values = np.nan_to_num(predicted[valid].astype(np.float64))
    aligned = np.full(true.shape, np.nan)
    aligned[valid] = align(values, true[valid].astype(np.float64), alignment).clip(*_DEPTH_RANGE)
    return aligned


def depth_metrics(predicted: NDArray, true: NDArray, alignment: str) -> dict[str, float]:
    """AbsRel, SqRel, RMSE and the deltas, over the pixels where `true` is positive and finite."""
    valid = _is_valid(true)
    predicted, true = aligned_map(predicted, true, alignment)[valid], true[valid]
    error, ratio = predicted - true, np.maximum(predicted / true, true / predicted)
    return {
        "abs_rel": float(np.mean(np.abs(error) / true)),
        "sq_rel": float(np.mean(error**2 / true)),
        "rmse": float(np.sqrt(np.mean(error**2))),
        **{f"delta_{n}": float(np.mean(ratio < 1.25**n)) for n in (1, 2, 3)},
    }


def horizon_metrics(aligned: NDArray, true: NDArray) -> dict[str, float]:
    """AbsRel of [H, W] depth near the horizon, where the obstacles are. Floor and ceiling flatter the whole mean."""
    near_horizon = np.abs(sphere.latitudes(len(true))) <= _HORIZON_BAND
    scored = _is_valid(true) & near_horizon[:, None]
    if not scored.any():
        return {}
    return {"abs_rel_horizon": float(np.mean(np.abs(aligned[scored] / true[scored] - 1)))}


def error_metrics(aligned: NDArray, true: NDArray, expected_error: NDArray) -> dict[str, float]:
    """How well a network knows its own error in log depth. All three are [H, W]."""
    valid = _is_valid(true)
    ratio, expected_error = aligned[valid] / true[valid], expected_error[valid]
    surest = expected_error <= np.quantile(expected_error, 0.8)
    return {
        "abs_rel_surest": float(np.mean(np.abs(ratio[surest] - 1))),
        "error_over_expected": float(np.abs(np.log(ratio)).mean() / expected_error.mean()),
    }


def _capped(ranges: NDArray) -> NDArray:
    """A scan's ranges, with "nothing in range" as far away and "too near to measure" as zero."""
    return ranges.clip(0, _DEPTH_RANGE[1])


def scan_metrics(predicted: NDArray, true: NDArray) -> dict[str, float]:
    """The median error of [N] ranges in metres, and the share of the near beams that are dangerously far."""
    known = np.isfinite(true) & ~np.isnan(predicted)
    if not known.any():
        return {}
    errors = _capped(predicted[known]) - true[known]
    scores = {"scan_error": float(np.median(np.abs(errors)))}
    if (near := true[known] <= _NEAR).any():
        scores["scan_too_far"] = float(np.mean(errors[near] > _SCAN_TOLERANCE))
    return scores


def moved_share(before: NDArray, after: NDArray) -> float:
    """The share of [N] beams whose range changed by more than the tolerance."""
    return float(np.mean(np.abs(_capped(after) - _capped(before)) > _SCAN_TOLERANCE))


def overall_error(scores: Mapping[str, float]) -> float:
    """One number to rank pictures or checkpoints by: AbsRel plus the 3D IoU that is missing, of those that it has."""
    return scores.get("abs_rel", 0) + 1 - scores.get("iou_3d", 1)


def volume_iou(shared: float, areas: tuple[float, float], heights: tuple[float, float]) -> float:
    """The IoU of two prisms on one floor, from their plans' shared and own areas."""
    both = shared * min(heights)
    return float(both / (areas[0] * heights[0] + areas[1] * heights[1] - both))


def iou(predicted: Layout, true: Layout) -> dict[str, float]:
    a, b = (shapely.make_valid(shapely.polygons(layout.corners)) for layout in (predicted, true))
    shared, areas = a.intersection(b).area, (a.area, b.area)
    return {
        "iou_2d": volume_iou(shared, areas, (1, 1)),
        "iou_3d": volume_iou(shared, areas, (predicted.height, true.height)),
    }


def corner_error(predicted: Layout, true: Layout) -> float:
    """Mean distance between matching corners of two cuboids, in percent of the picture's diagonal.

    Corners are matched in whichever cyclic order fits best, and distances go across the seam.
    """
    a, b = (np.stack(sphere.to_pixels(layout.vertices(), 512), axis=-1) for layout in (predicted, true))
    apart = np.abs([np.roll(a, shift, axis=1) - b for shift in range(a.shape[1])])
    distance = np.hypot(np.minimum(apart[..., 0], 1024 - apart[..., 0]), apart[..., 1])
    return float(100 * distance.mean(axis=(1, 2)).min() / np.hypot(1024, 512))


def pixel_error(predicted: Layout, true: Layout) -> float:
    """Percent of pixels whose ceiling, wall or floor class differs."""

    def boundaries(layout: Layout) -> NDArray:
        levels = np.array([[layout.height - layout.camera_height], [-layout.camera_height]])
        return np.arctan(levels / sphere.wall_distances(layout.corners, 1024))

    return float(100 * np.abs(boundaries(predicted) - boundaries(true)).sum(axis=0).mean() / np.pi)
