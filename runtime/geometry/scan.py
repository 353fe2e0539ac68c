"""A planar range scan, as a laser scanner on the robot would give."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from . import sphere

_MOUNT_BELOW = np.radians(-20)
#: A range is at most `_SLACK_M` beyond what it would be if every point were nearer by `_CAUTION` times its expected
#: error. The slack leaves the ranges that the network is sure of as they are.
_CAUTION, _SLACK_M = 3.5, 0.3
#: Below this, doubt is mostly about the camera's own mount, and would raise the floor into the band.
_STEEPEST_DOUBT = np.radians(-45)

#: The lowest and the highest z that count, in metres.
Band = tuple[float, float]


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
        """Gather a level panorama's [W] distances into beams, each taking the nearest that it overlaps.

        A beam that overlaps an unseen column is unseen.
        """
        if not 1 <= beams <= 16384 or not 0 <= range_min < range_max:
            raise InputError("a scan needs 1 to 16384 beams, and 0 <= range_min < range_max")
        anticlockwise = nearest[::-1]
        edges = np.arange(beams + 1) * len(nearest)  # in columns, times `beams` to keep them whole
        last = anticlockwise[(edges[1:] - 1) // beams]
        ranges = np.minimum(np.minimum.reduceat(anticlockwise, edges[:-1] // beams), last).astype(np.float32)
        ranges[ranges > range_max], ranges[ranges < range_min] = np.inf, -np.inf
        step = 2 * np.pi / beams
        first, no_intensities = step / 2 - np.pi, np.empty(0, np.float32)
        return cls(first, -first, step, float(range_min), float(range_max), ranges, no_intensities)


def nearest_in_band(depth: NDArray, band: Band, own_radius: float, log_error: NDArray | None = None) -> NDArray:
    """[W] floor distance to the nearest point of a level [H, W] depth map whose height lies in `band`.

    It is NaN in the columns where the horizon was not seen: anything could stand there.

    Args:
        own_radius: what is this near and well below the camera is its own mount, and no obstacle.
        log_error: [H, W] expected error of log depth. Where it is large, the result leans to the near side.
    """
    lat = sphere.latitudes(len(depth)).astype(np.float32)[:, None]
    nearest = _nearest(depth, lat, band, own_radius)
    if log_error is not None:
        caution = np.float32(_CAUTION) * (lat > _STEEPEST_DOUBT)
        at_worst = _nearest(depth * np.exp(-caution * log_error), lat, band, own_radius)
        nearest = np.minimum(nearest, np.maximum(at_worst + _SLACK_M, own_radius))  # doubt puts nothing in the robot
    nearest[np.isnan(depth[len(depth) // 2])] = np.nan
    return nearest


def _nearest(depth: NDArray, lat: NDArray, band: Band, own_radius: float) -> NDArray:
    low, high = band
    z, reach = depth * np.sin(lat), depth * np.cos(lat)
    above, below = z > high, z < low
    counts = (z >= low) & ~above
    # A far wall can pass through a thin band between two rows.
    crosses = above[:-1] & below[1:]
    counts[:-1] |= crosses
    counts[1:] |= crosses
    is_mount = (reach < own_radius) & (lat < _MOUNT_BELOW)
    return np.where(counts & ~is_mount, reach, np.float32(np.inf)).min(axis=0)
