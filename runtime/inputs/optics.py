"""Kalibr's camera models: where a ray lands in a lens's own image.

Rays are in the optical frame, with x right, y down and z along the axis. Whole pixel indices are pixel centres.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

#: How many numbers each `camera_model` has before fu, fv, pu and pv, and the distortions that it goes with.
CAMERA_MODELS = {
    "pinhole": (0, ("equidistant", "radtan", "none")),
    "omni": (1, ("radtan", "none")),
    "ds": (2, ("none",)),
    "eucm": (2, ("none",)),
}
#: How many coefficients each `distortion_model` has.
DISTORTION_MODELS = {"equidistant": 4, "radtan": 4, "none": 0}
#: Keeps rays that a model cannot see at a finite distance from its centre.
_SMALLEST_DIVISOR = 0.05


@dataclass(frozen=True)
class Optics:
    """A lens's intrinsic calibration, under the names that a camchain gives it."""

    camera_model: str
    intrinsics: tuple[float, ...]
    distortion_model: str
    distortion_coeffs: tuple[float, ...]
    resolution: tuple[int, int]

    def project(self, x: NDArray, y: NDArray, z: NDArray) -> tuple[NDArray, NDArray]:
        """The (column, row) of unit rays."""
        *shape, focal_x, focal_y, centre_x, centre_y = self.intrinsics
        if self.distortion_model == "equidistant":
            scale = self._equidistant_scale(x, y, z)
        else:
            scale = 1 / np.maximum(self._divisor(z, shape), _SMALLEST_DIVISOR)
        x, y = x * scale, y * scale
        if self.distortion_model == "radtan":
            x, y = self._radial_tangential(x, y)
        return focal_x * x + centre_x, focal_y * y + centre_y

    @cached_property
    def widest_angle(self) -> float:
        """Radians from the axis at which the model folds back or runs away, and so stops describing a lens."""
        angles = np.radians(np.arange(0, 135, 0.25))
        radii = self.radii(angles)
        failing = (np.diff(radii) <= 0) | (radii[1:] > max(self.resolution))
        return float(angles[failing.argmax()] if failing.any() else angles[-1])

    def radii(self, angles: NDArray) -> NDArray:
        """How many pixels from the centre the rays at these angles to the axis land, along the rows."""
        sine, zero = np.sin(angles), np.zeros_like(angles)
        right, left = (self.project(side * sine, zero, np.cos(angles))[0] for side in (1, -1))
        return (right - left) / 2

    def _divisor(self, z: NDArray, shape: list[float]) -> NDArray:
        """What takes the place of z in a pinhole's x / z."""
        if self.camera_model == "omni":
            return z + shape[0]
        if self.camera_model == "eucm":
            alpha, beta = shape
            return alpha * np.sqrt(beta * (1 - z * z) + z * z) + (1 - alpha) * z
        if self.camera_model == "ds":
            xi, alpha = shape
            return alpha * np.sqrt(np.abs(1 + 2 * xi * z + xi * xi)) + (1 - alpha) * (xi + z)
        return z

    def _equidistant_scale(self, x: NDArray, y: NDArray, z: NDArray) -> NDArray:
        k1, k2, k3, k4 = self.distortion_coeffs
        off_axis = np.maximum(np.sqrt(x * x + y * y), 1e-9)
        angle = np.arctan2(off_axis, z)
        square = angle * angle
        return angle * (1 + square * (k1 + square * (k2 + square * (k3 + square * k4)))) / off_axis

    def _radial_tangential(self, x: NDArray, y: NDArray) -> tuple[NDArray, NDArray]:
        k1, k2, p1, p2 = self.distortion_coeffs
        square = x * x + y * y
        radial = 1 + square * (k1 + square * k2)
        distorted_x = x * radial + 2 * p1 * x * y + p2 * (square + 2 * x * x)
        distorted_y = y * radial + 2 * p2 * x * y + p1 * (square + 2 * y * y)
        return distorted_x, distorted_y
