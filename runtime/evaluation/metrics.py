"""The papers' accuracy metrics for one picture."""

import numpy as np
import shapely
from numpy.typing import NDArray

from ..geometry import sphere
from ..geometry.layout import Layout

ALIGNMENTS = ("none", "median", "scale-shift")
#: Predictions are held to this range, in metres, so that a negative one counts as wrong.
_DEPTH_RANGE = 1e-3, 100


def align(predicted: NDArray, true: NDArray, alignment: str) -> NDArray:
    """Fit flat, finite predictions to the truth by their medians, or by least squares."""
    if alignment == "median":
        return predicted * (np.median(true) / max(np.median(predicted), 1e-12))
    if alignment == "scale-shift":
        centred = predicted - predicted.mean()
        return centred * ((centred * true).sum() / max((centred**2).sum(), 1e-24)) + true.mean()
    return predicted


def depth_metrics(predicted: NDArray, true: NDArray, alignment: str) -> dict[str, float]:
    """AbsRel, SqRel, RMSE and the deltas, over the pixels where `true` is positive."""
    valid = true > 0
    true = true[valid].astype(np.float64)
    predicted = align(np.nan_to_num(predicted[valid].astype(np.float64)), true, alignment).clip(*_DEPTH_RANGE)
    error, ratio = predicted - true, np.maximum(predicted / true, true / predicted)
    return {
        "abs_rel": float(np.mean(np.abs(error) / true)),
        "sq_rel": float(np.mean(error**2 / true)),
        "rmse": float(np.sqrt(np.mean(error**2))),
        **{f"delta_{n}": float(np.mean(ratio < 1.25**n)) for n in (1, 2, 3)},
    }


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
