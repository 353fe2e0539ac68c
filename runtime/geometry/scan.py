"""A planar range scan, as a laser scanner on the robot would give."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from . import sphere

_MOUNT_BELOW = np.radians(-20)


@dataclass(frozen=True, eq=False)
class LaserScan:
    """The fields of a ROS `sensor_msgs/LaserScan`, in radians and metres.

    Angles grow anticlockwise from straight ahead. As in REP 117, a range is +inf where nothing lies within
    `range_max`, -inf where something is nearer than `range_min`, and NaN where the camera did not see.
    """

    angle_min: float
    angle_max: float
    angle_increment: float
    range_min: float
    range_max: float
    ranges: NDArray
    intensities: NDArray
    time_increment: float = 0.0
    scan_time: float = 0.0

    @property
    def angles(self) -> NDArray:
        return self.angle_min + self.angle_increment * np.arange(len(self.ranges))

    @classmethod
    def from_columns(cls, nearest: NDArray, beams: int, range_min: float, range_max: float) -> "LaserScan":
        """Gather a level panorama's [W] distances into beams, each taking the nearest that it overlaps."""
        if not 1 <= beams <= 16384 or not 0 <= range_min < range_max:
            raise InputError("a scan needs 1 to 16384 beams, and 0 <= range_min < range_max")
        anticlockwise, edges = nearest[::-1], np.arange(beams + 1) * len(nearest)
        last = anticlockwise[(edges[1:] - 1) // beams]
        ranges = np.fmin(np.fmin.reduceat(anticlockwise, edges[:-1] // beams), last).astype(np.float32)
        ranges[ranges > range_max], ranges[ranges < range_min] = np.inf, -np.inf
        step = 2 * np.pi / beams
        first, no_intensities = step / 2 - np.pi, np.empty(0, np.float32)
        return cls(first, -first, step, float(range_min), float(range_max), ranges, no_intensities)


def nearest_in_band(depth: NDArray, low: float, high: float, own_radius: float) -> NDArray:
    """[W] floor distance to the nearest point of a level depth map with `low` <= z <= `high`.

    What lies well below the camera and within `own_radius` is its own mount, and no obstacle.
    """
    lat = sphere.latitudes(len(depth)).astype(np.float32)[:, None]
    z, reach = depth * np.sin(lat), depth * np.cos(lat)
    reach[(lat < _MOUNT_BELOW) & (reach < own_radius)] = np.inf
    # A far wall can pass through a thin band between two rows.
    crosses = (z[:-1] > high) & (z[1:] < low)
    nearest = np.minimum(
        np.where((z >= low) & (z <= high), reach, np.inf).min(axis=0),
        np.where(crosses, np.minimum(reach[:-1], reach[1:]), np.inf).min(axis=0),
    )
    return np.where(np.isinf(nearest) & np.isnan(depth[len(depth) // 2]), np.nan, nearest)
