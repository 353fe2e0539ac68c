"""How far two forms of one model are apart, in the task's own terms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..backends import Outputs
from ..geometry.layout import read_horizon
from . import metrics


class Limits(NamedTuple):
    """The most mean relative depth difference, and the least 3D IoU between layouts."""

    depth: float
    iou: float


LIMITS = {"fp32": Limits(0.003, 0.99), "fp16": Limits(0.01, 0.98), "int8": Limits(0.02, 0.97)}
#: A floor line at this angle below the horizon is five camera heights away.
_SHALLOW_RAD = math.atan(1 / 5)


@dataclass(frozen=True)
class Difference:
    """Means over the pictures compared; None for an output that the model does not have."""

    depth: float | None
    iou: float | None
    limits: Limits
    pictures: int

    @property
    def share_of_limit(self) -> float:
        """The largest share of its limit that a measure uses."""
        depth = 0 if self.depth is None else self.depth / self.limits.depth
        layout = 0 if self.iou is None else (1 - self.iou) / (1 - self.limits.iou)
        return math.inf if math.isnan(depth + layout) else max(depth, layout)

    @property
    def passed(self) -> bool:
        return self.share_of_limit <= 1

    def to_dict(self) -> dict[str, Any]:
        report: dict[str, Any] = {"passed": self.passed, "pictures": self.pictures}
        if self.depth is not None:
            report |= {"depth_difference": self.depth, "depth_limit": self.limits.depth}
        if self.iou is not None:
            report |= {"layout_iou": self.iou, "layout_iou_limit": self.limits.iou}
        return report

    def __str__(self) -> str:
        parts = []
        if self.depth is not None:
            parts.append(f"depth differs by {self.depth:.4%} (limit {self.limits.depth:.2%})")
        if self.iou is not None:
            parts.append(f"layout IoU {self.iou:.4f} (limit {self.limits.iou})")
        return ", ".join(parts)


def measure(tested: Outputs, reference: Outputs, alignment: str = "none") -> tuple[float | None, float | None]:
    """One picture's (depth difference, layout IoU), from outputs without a batch axis."""
    depth = _depth_difference(tested["depth"], reference["depth"], alignment) if "depth" in reference else None
    has_layout = "horizon" in reference or "bon" in reference
    return depth, _layout_iou(tested, reference) if has_layout else None


def _depth_difference(tested: NDArray, reference: NDArray, alignment: str) -> float:
    true = reference.ravel().astype(np.float64)
    aligned = metrics.align(tested.ravel().astype(np.float64), true, alignment)
    # A relative depth can pass through zero, where a ratio would mean nothing.
    size = np.abs(true).clip(min=0.1 * np.abs(true).mean() + 1e-12)
    return float(np.mean(np.abs(aligned - true) / size))


def _layout_iou(tested: Outputs, reference: Outputs) -> float:
    (walls, ratio), (true_walls, true_ratio) = _room(tested), _room(reference)
    # One column that looks through a doorway must not outweigh the room.
    walls, true_walls = np.minimum([walls, true_walls], 3 * np.median(true_walls))
    # Each column is a thin sector, whose area goes with its length squared.
    shared = (np.minimum(walls, true_walls) ** 2).sum()
    areas = walls @ walls, true_walls @ true_walls
    return metrics.volume_iou(shared, areas, (1 + ratio, 1 + true_ratio))


def _room(outputs: Outputs) -> tuple[NDArray, float]:
    """Wall distances [N], and the ceiling's height above the camera, in camera heights."""
    if "bon" not in outputs:
        return read_horizon(outputs)
    to_ceiling, to_floor = _steady_cotangent(np.abs(outputs["bon"].astype(np.float64)))
    return to_floor, float(np.median(to_floor / to_ceiling))


def _steady_cotangent(angle_rad: NDArray) -> NDArray:
    """The distance to a boundary seen at that angle from the horizon, but with a bounded sensitivity.

    At the horizon a hair's breadth is any distance. So below `_SHALLOW_RAD` the logarithm goes on as a straight line:
    an error counts as much as it would at that angle. Cutting the distance off instead would hide errors there.
    """
    steep = angle_rad.clip(_SHALLOW_RAD, np.pi / 2 - 1e-3)
    slope = 2 / np.sin(2 * _SHALLOW_RAD)
    return np.exp(slope * (_SHALLOW_RAD - angle_rad).clip(min=0)) / np.tan(steep)


def summarise(measures: Sequence[tuple[float | None, float | None]], limits: Limits) -> Difference:
    depth, overlap = (None if values[0] is None else float(np.mean(values)) for values in zip(*measures))
    return Difference(depth, overlap, limits, len(measures))
