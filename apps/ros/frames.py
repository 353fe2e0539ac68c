"""Coordinate frames as ROS names them, and the rotations between them."""

import re
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

_OPTICAL = re.compile(r"_optical(_frame|_link)?$")
#: From our axes (x forward, y left, z up) to an optical frame's (x right, y down, z forward), as in REP 103.
_TO_OPTICAL = np.array([[0.0, -1.0, 0.0], [0.0, 0.0, -1.0], [1.0, 0.0, 0.0]])


def frame_name(frame_id: str) -> str:
    """Without the leading slash that ROS 1 allows and tf2 refuses."""
    return frame_id.lstrip("/")


def axes_of(camera_frame: str) -> NDArray:
    """[3, 3] from our axes to those of the frame that a picture names."""
    return _TO_OPTICAL if _OPTICAL.search(camera_frame) else np.eye(3)


def level_frame_of(camera_frame: str) -> str:
    return f"{_OPTICAL.sub('', camera_frame)}_level"


def to_matrix(quaternion: Any) -> NDArray | None:
    """[3, 3] for a `geometry_msgs/Quaternion`; None if it is zero or not finite."""
    vector = np.array([quaternion.x, quaternion.y, quaternion.z])
    sine = np.linalg.norm(vector)
    if not 0 < sine + abs(quaternion.w) < np.inf:
        return None
    if sine == 0:
        return np.eye(3)
    angle_rad = 2 * np.arctan2(sine, quaternion.w)
    return cv2.Rodrigues(vector * (angle_rad / sine))[0]


def to_quaternion(rotation: NDArray) -> dict[str, float]:
    """The fields of a `geometry_msgs/Quaternion` for a [3, 3] rotation."""
    rotation_vector = cv2.Rodrigues(rotation)[0].ravel()
    half_angle_rad = np.linalg.norm(rotation_vector) / 2
    x, y, z = (rotation_vector * np.sinc(half_angle_rad / np.pi) / 2).tolist()
    return {"x": x, "y": y, "z": z, "w": float(np.cos(half_angle_rad))}


class Mountings:
    """The rotations that `/tf_static` has announced."""

    def __init__(self) -> None:
        #: For each frame: its parent, and the rotation from it to that parent.
        self._parents: dict[str, tuple[str, NDArray]] = {}

    def add(self, message: Any) -> None:
        """Take in a `tf2_msgs/TFMessage`."""
        for stamped in message.transforms:
            rotation = to_matrix(stamped.transform.rotation)
            if rotation is not None:
                self._parents[frame_name(stamped.child_frame_id)] = frame_name(stamped.header.frame_id), rotation

    def rotation(self, source: str, target: str) -> NDArray | None:
        """[3, 3] that turns a vector in `source` into one in `target`; None if nothing joins them."""
        source_root, source_to_root = self._to_root(source)
        target_root, target_to_root = self._to_root(target)
        return target_to_root.T @ source_to_root if source_root == target_root else None

    def _to_root(self, frame: str) -> tuple[str, NDArray]:
        rotation, visited = np.eye(3), set()
        while frame in self._parents and frame not in visited:
            visited.add(frame)
            frame, to_parent = self._parents[frame]
            rotation = to_parent @ rotation
        return frame, rotation
