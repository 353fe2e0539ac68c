"""A scene as ROS messages. The caller says how a message is made, so these serve rclpy and bags alike."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from panoexport.runtime import InputError, LaserScan, Layout, PanoexportError
from panoexport.runtime.errors import first_line

from .frames import to_quaternion
from .stamps import SECOND

#: Takes a type's name, such as "std_msgs/msg/Header", and fields by keyword. Other fields get their defaults.
Factory = Callable[..., Any]

IMAGE_TYPE = "sensor_msgs/msg/Image"
COMPRESSED_TYPE = "sensor_msgs/msg/CompressedImage"
IMU_TYPE = "sensor_msgs/msg/Imu"

#: The topics that are written, and their types.
SCAN, POINTS, DEPTH, LAYOUT = "scan", "points", "depth/image", "layout"
TF, TF_STATIC, DIAGNOSTICS = "/tf", "/tf_static", "/diagnostics"
TYPES = {
    SCAN: "sensor_msgs/msg/LaserScan",
    POINTS: "sensor_msgs/msg/PointCloud2",
    DEPTH: IMAGE_TYPE,
    LAYOUT: "visualization_msgs/msg/MarkerArray",
    TF: "tf2_msgs/msg/TFMessage",
    TF_STATIC: "tf2_msgs/msg/TFMessage",
    DIAGNOSTICS: "diagnostic_msgs/msg/DiagnosticArray",
}

# Constants of sensor_msgs/PointField and visualization_msgs/Marker.
_FLOAT32 = 7
_LINE_LIST, _TEXT, _DELETE_ALL = 5, 9, 3
#: So that a room does not stay on the screen after its camera has stopped.
_MARKER_SECONDS = 2


class Level(IntEnum):
    """The levels of a `diagnostic_msgs/DiagnosticStatus`."""

    OK = 0
    WARN = 1
    ERROR = 2
    STALE = 3


class Status(NamedTuple):
    level: Level
    text: str


def refusal(error: Exception) -> Status:
    """The status after a message that gave no result."""
    network_failed = isinstance(error, PanoexportError) and not isinstance(error, InputError)
    return Status(Level.ERROR, f"{'the network failed' if network_failed else 'bad message'}: {first_line(error)}")


@dataclass(frozen=True)
class Messages:
    """Makes the messages of one moment: `stamp`, in nanoseconds."""

    new: Factory
    stamp: int

    def _header(self, frame: str) -> Any:
        seconds, nanoseconds = divmod(self.stamp, SECOND)
        stamp = self.new("builtin_interfaces/msg/Time", sec=seconds, nanosec=nanoseconds)
        return self.new("std_msgs/msg/Header", stamp=stamp, frame_id=frame)

    def scan(self, frame: str, scan: LaserScan) -> Any:
        return self.new(TYPES[SCAN], header=self._header(frame), **vars(scan))

    def points(self, frame: str, points: NDArray, colours: NDArray) -> Any:
        """A cloud from [N, 3] metres and [N, 3] uint8 RGB, with the colour packed as PCL and RViz read it."""
        packed = np.zeros(len(points), [("xyz", "<f4", 3), ("bgr", "u1", 3), ("padding", "u1")])
        packed["xyz"] = points
        packed["bgr"] = colours[:, ::-1]
        fields = [
            self.new("sensor_msgs/msg/PointField", name=name, offset=4 * n, datatype=_FLOAT32, count=1)
            for n, name in enumerate(("x", "y", "z", "rgb"))
        ]
        return self.new(
            TYPES[POINTS],
            header=self._header(frame),
            height=1,
            width=len(packed),
            fields=fields,
            point_step=packed.itemsize,
            row_step=packed.nbytes,
            data=packed.view(np.uint8),
            is_dense=True,
        )

    def depth(self, frame: str, depth_m: NDArray) -> Any:
        """A `32FC1` image from [H, W] metres."""
        height, width = depth_m.shape
        data = np.ascontiguousarray(depth_m, "<f4").view(np.uint8).ravel()
        header = self._header(frame)
        return self.new(
            TYPES[DEPTH], header=header, height=height, width=width, encoding="32FC1", step=4 * width, data=data
        )

    def layout(self, level_frame: str, layout: Layout | None) -> Any:
        """The room's edges and its size; with no room, the order to remove the last one."""
        if layout is None:
            return self.new(TYPES[LAYOUT], markers=[self._marker(level_frame, "", action=_DELETE_ALL)])
        floor, ceiling = layout.vertices() @ layout.rotation
        starts = np.concatenate([floor, ceiling, floor])
        ends = np.concatenate([np.roll(floor, -1, axis=0), np.roll(ceiling, -1, axis=0), ceiling])
        line_ends = np.stack([starts, ends], axis=1).reshape(-1, 3)
        edges = self._marker(
            level_frame,
            "edges",
            type=_LINE_LIST,
            points=[self._point(point) for point in line_ends],
            scale=self.new("geometry_msgs/msg/Vector3", x=0.03),
        )
        label = self._marker(
            level_frame,
            "size",
            position=ceiling.mean(axis=0),
            type=_TEXT,
            text=f"floor {layout.area:.1f} m2, ceiling {layout.height:.2f} m",
            scale=self.new("geometry_msgs/msg/Vector3", z=0.2),
        )
        return self.new(TYPES[LAYOUT], markers=[edges, label])

    def _point(self, point: Any) -> Any:
        x, y, z = map(float, point)
        return self.new("geometry_msgs/msg/Point", x=x, y=y, z=z)

    def _marker(self, frame: str, namespace: str, position: Any = (0, 0, 0), **fields: Any) -> Any:
        upright = self.new("geometry_msgs/msg/Quaternion", w=1.0)
        return self.new(
            "visualization_msgs/msg/Marker",
            header=self._header(frame),
            ns=namespace,
            pose=self.new("geometry_msgs/msg/Pose", position=self._point(position), orientation=upright),
            color=self.new("std_msgs/msg/ColorRGBA", g=1.0, b=0.5, a=1.0),
            lifetime=self.new("builtin_interfaces/msg/Duration", sec=_MARKER_SECONDS),
            **fields,
        )

    def transform(self, parent: str, child: str, rotation: NDArray) -> Any:
        """`child` at the origin of `parent`, where the [3, 3] `rotation` takes its vectors to the parent's."""
        quaternion = self.new("geometry_msgs/msg/Quaternion", **to_quaternion(rotation))
        stamped = self.new(
            "geometry_msgs/msg/TransformStamped",
            header=self._header(parent),
            child_frame_id=child,
            transform=self.new("geometry_msgs/msg/Transform", rotation=quaternion),
        )
        return self.new(TYPES[TF], transforms=[stamped])

    def diagnostics(self, name: str, hardware: str, status: Status, values: Mapping[str, object]) -> Any:
        pairs = [self.new("diagnostic_msgs/msg/KeyValue", key=key, value=str(value)) for key, value in values.items()]
        entry = self.new(
            "diagnostic_msgs/msg/DiagnosticStatus",
            level=bytes([status.level]),
            name=name,
            message=status.text,
            hardware_id=hardware,
            values=pairs,
        )
        return self.new(TYPES[DIAGNOSTICS], header=self._header(""), status=[entry])
