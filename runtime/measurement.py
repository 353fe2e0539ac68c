"""One frame's outputs as distances, in the level frame in which the network saw it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .card import Card, DepthKind
from .geometry import floor, sphere
from .geometry.corners import fit_corners
from .geometry.layout import read_horizon, sees_all_walls
from .geometry.scan import Band, nearest_in_band

METRES, CAMERA_HEIGHTS, RELATIVE = "metres", "camera heights", "relative"
#: The columns at which a layout network's walls are scanned.
_WALL_COLUMNS = 2048


def hide(values: NDArray, seen: NDArray | None) -> NDArray:
    return values if seen is None else np.where(seen, values, np.float32(np.nan))


def _positive(values: NDArray) -> NDArray:
    """`values`, with NaN in place of any that are zero or less."""
    wrong = values <= 0
    return hide(values, ~wrong) if wrong.any() else values


@dataclass(eq=False)
class Measurement:
    """Everything is worked out on first use, and once.

    Attributes:
        seen: [H, W] bool; None if everything is.
        stated_height, ceiling_height: in metres, as the caller gave them.
    """

    card: Card
    outputs: dict[str, NDArray]
    seen: NDArray | None
    stated_height: float | None
    ceiling_height: float | None
    _scans: dict[tuple[Band | None, float, bool], NDArray] = field(default_factory=dict)

    @property
    def wants_metres(self) -> bool:
        return self.stated_height is not None or self.ceiling_height is not None

    @property
    def log_error(self) -> NDArray | None:
        """[H, W] expected absolute error of log depth."""
        return self.outputs["depth_error"][0] if "depth_error" in self.outputs else None

    @cached_property
    def walls(self) -> tuple[NDArray, float] | None:
        """Wall distances [N] and the ceiling's height above the camera, in camera heights."""
        if not self.card.has_layout or (self.seen is not None and not sees_all_walls(self.seen)):
            return None
        return read_horizon(self.outputs)

    @cached_property
    def _raw_depth(self) -> NDArray:
        return hide(self.outputs["depth"][0], self.seen)

    @cached_property
    def _depth_in_heights(self) -> NDArray | None:
        """Depth in camera heights; None if that needs a floor and none was found."""
        if self.card.depth_kind == DepthKind.CAMERA_HEIGHTS:
            return self._raw_depth
        inverse = self.card.depth_kind == DepthKind.INVERSE
        if (fit := floor.fit_floor(self._raw_depth, inverse=inverse)) is None:
            return None
        scale, shift = fit
        fitted = self._raw_depth * scale
        fitted += shift
        return 1 / _positive(fitted) if inverse else _positive(fitted)

    @cached_property
    def camera_height(self) -> float | None:
        """In metres: as stated, or worked out from the ceiling's height."""
        if self.ceiling_height is None or self.card.depth_kind == DepthKind.METRES:
            return self.stated_height
        ratio = None
        if self.walls is not None and (self.seen is None or floor.sees_ceiling(self.seen)):
            ratio = self.walls[1]
        elif "depth" in self.outputs and self._depth_in_heights is not None:
            ratio = floor.ceiling_above(self._depth_in_heights)
        return None if ratio is None else self.ceiling_height / (1 + ratio)

    @cached_property
    def unit(self) -> str:
        kind = self.card.depth_kind
        if kind == DepthKind.METRES:
            return METRES
        if kind in (DepthKind.RELATIVE, DepthKind.INVERSE):
            return RELATIVE if self.camera_height is None or self._depth_in_heights is None else METRES
        return CAMERA_HEIGHTS if self.camera_height is None else METRES

    @cached_property
    def depth(self) -> NDArray:
        """[H, W] float32 along the ray, in `unit`."""
        kind = self.card.depth_kind
        if kind == DepthKind.METRES:
            return _positive(self._raw_depth)
        if self.camera_height is not None and self._depth_in_heights is not None:
            return self._depth_in_heights * np.float32(self.camera_height)
        return 1 / _positive(self._raw_depth) if kind == DepthKind.INVERSE else self._raw_depth

    def nearest(self, band: Band | None, own_radius: float, cautious: bool) -> NDArray:
        """[W] metres to the nearest obstacle in each column; see `Scene.laser_scan`."""
        key = band, own_radius, cautious
        if key not in self._scans:
            if "depth" in self.outputs:
                usual = -0.1 if self.camera_height is None else -0.8 * self.camera_height, 0.1
                log_error = self.log_error if cautious else None
                self._scans[key] = nearest_in_band(self.depth, band or usual, own_radius, log_error)
            else:
                self._scans[key] = self._nearest_walls()
        return self._scans[key]

    def _nearest_walls(self) -> NDArray:
        if self.walls is None or self.camera_height is None:
            return np.full(_WALL_COLUMNS, np.nan)
        ranges = sphere.wall_distances(fit_corners(self.walls[0]) * self.camera_height, _WALL_COLUMNS)
        if self.seen is None:
            return ranges
        horizon = self.seen[len(self.seen) // 2]
        return hide(ranges, horizon[np.arange(_WALL_COLUMNS) * len(horizon) // _WALL_COLUMNS])
