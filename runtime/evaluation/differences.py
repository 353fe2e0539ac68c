"""How far two forms of one model are apart, in the task's own terms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ..backends import Outputs
from ..geometry.layout import read_horizon
from . import metrics


class Limits(NamedTuple):
    """The most mean relative depth difference, and the least 3D IoU between layouts."""

    depth: float
    iou: float


LIMITS = {"fp32": Limits(0.003, 0.99), "fp16": Limits(0.01, 0.98), "int8": Limits(0.02, 0.97)}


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
    depth = overlap = None
    if "depth" in reference:
        true = reference["depth"].ravel().astype(np.float64)
        error = np.abs(metrics.align(tested["depth"].ravel().astype(np.float64), true, alignment) - true)
        # A relative depth can pass through zero, where a ratio would mean nothing.
        depth = float(np.mean(error / np.abs(true).clip(min=0.1 * np.abs(true).mean() + 1e-12)))
    if "horizon" in reference or "bon" in reference:
        (a, a_ratio), (b, b_ratio) = read_horizon(tested), read_horizon(reference)
        # Near the horizon a hair's breadth is any distance, and one such column would outweigh the room.
        a, b = np.minimum([a, b], 3 * np.median(b))
        overlap = metrics.volume_iou((np.minimum(a, b) ** 2).sum(), (a @ a, b @ b), (1 + a_ratio, 1 + b_ratio))
    return depth, overlap


def summarise(measures: Sequence[tuple[float | None, float | None]], limits: Limits) -> Difference:
    depth, overlap = (None if values[0] is None else float(np.mean(values)) for values in zip(*measures))
    return Difference(depth, overlap, limits, len(measures))
