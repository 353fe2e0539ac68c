"""Which way was up when a picture was taken, according to `sensor_msgs/Imu` messages."""

import bisect
import threading
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoexport.runtime import InputError

from .frames import Mountings, frame_name, to_matrix
from .stamps import SECOND, stamp_of

#: A reading further than this from a picture's stamp says nothing about the picture.
_NEAR = SECOND // 10
#: REP 145's mark, in the first element of a covariance, for a field that the sensor does not measure.
_UNREPORTED = -1
_STAMP = attrgetter("stamp")


class Reading(NamedTuple):
    """`up` is [3], of any length. It is `fused` if it comes from an orientation, not from a bare accelerometer."""

    stamp: int
    up: NDArray
    fused: bool


class Imu:
    """Readings in order of stamp. One thread may add them while another looks them up.

    Args:
        capacity: how many of the latest readings to keep; None for all.
    """

    def __init__(self, capacity: int | None = None) -> None:
        self.mountings = Mountings()
        self._capacity = capacity
        self._readings: list[Reading] = []
        self._frame = ""
        self._lock = threading.Lock()

    def add(self, message: Any) -> None:
        """Take in a message. One that holds no direction is left out."""
        reading = _read(message)
        if reading is None:
            return
        with self._lock:
            self._frame = frame_name(message.header.frame_id)
            if self._capacity and self._readings and reading.stamp < self._readings[-1].stamp - SECOND:
                self._readings.clear()  # the clock was set back, as when a bag starts again
            bisect.insort(self._readings, reading, key=_STAMP)
            if self._capacity:
                del self._readings[: -self._capacity]

    def at(self, stamp: int, frame: str) -> Reading:
        """Up in `frame` at `stamp`. Raises `InputError` with the cause if that is not known."""
        with self._lock:
            first = bisect.bisect_left(self._readings, stamp - _NEAR, key=_STAMP)
            last = bisect.bisect_right(self._readings, stamp + _NEAR, key=_STAMP)
            near, imu_frame = self._readings[first:last], self._frame
        if not near:
            raise InputError(f"no IMU reading is within {_NEAR / SECOND} s of the picture's stamp")
        mounting = self.mountings.rotation(imu_frame, frame)
        if mounting is None:
            raise InputError(f"/tf_static does not join the IMU's frame {imu_frame!r} to the camera's {frame!r}")

        ups = np.array([reading.up for reading in near])
        fused = all(reading.fused for reading in near)
        if fused:
            offsets = [reading.stamp - stamp for reading in near]
            up = np.array([np.interp(0, offsets, component) for component in ups.T])
        else:
            up = ups.mean(axis=0)  # averages vibration out
        return Reading(stamp, mounting @ up, fused)


def _read(message: Any) -> Reading | None:
    to_world = to_matrix(message.orientation) if _has_orientation(message) else None
    if to_world is not None:
        north_east_down = message.header.frame_id.endswith("_ned")  # REP 145
        return Reading(stamp_of(message), -to_world[2] if north_east_down else to_world[2], fused=True)
    acceleration = message.linear_acceleration
    up = np.array([acceleration.x, acceleration.y, acceleration.z])
    if message.linear_acceleration_covariance[0] == _UNREPORTED or not 0 < np.linalg.norm(up) < np.inf:
        return None
    return Reading(stamp_of(message), up / np.linalg.norm(up), fused=False)


def _has_orientation(message: Any) -> bool:
    """Many drivers without an orientation leave its fields at their defaults instead of marking it."""
    orientation, variance = message.orientation, message.orientation_covariance[0]
    untouched = orientation.x == orientation.y == orientation.z == variance == 0
    return variance != _UNREPORTED and not untouched
