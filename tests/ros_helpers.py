"""Messages as a camera and an IMU would send them, and readers for the answers."""

import cv2
import numpy as np
from rosbags.typesys import Stores, get_typestore

from panoexport.apps.ros.bag_writer import new_message as new
from panoexport.apps.ros.frames import to_quaternion

STORE = get_typestore(Stores.ROS2_HUMBLE)
SECOND = 10**9
#: A float cannot hold this to the nanosecond.
START = 1_700_000_000 * SECOND + 123_456_789


def header(stamp, frame):
    time = new("builtin_interfaces/msg/Time", sec=stamp // SECOND, nanosec=stamp % SECOND)
    return new("std_msgs/msg/Header", stamp=time, frame_id=frame)


def image(pixels, stamp=START, frame="pano", encoding="rgb8", padding=0, **changes):
    rows = np.ascontiguousarray(pixels).reshape(len(pixels), -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    fields = {"height": pixels.shape[0], "width": pixels.shape[1], "step": rows.shape[1], "data": rows.ravel()}
    return new("sensor_msgs/msg/Image", header=header(stamp, frame), encoding=encoding, **fields | changes)


def compressed(rgb, stamp=START, frame="pano"):
    data = cv2.imencode(".png", np.ascontiguousarray(rgb[..., ::-1]))[1]
    kind = "sensor_msgs/msg/CompressedImage"
    return new(kind, header=header(stamp, frame), format="rgb8; png compressed bgr8", data=data)


def quaternion(rotation):
    return new("geometry_msgs/msg/Quaternion", **to_quaternion(rotation))


def imu(to_world, stamp=START, frame="imu", fused=True):
    """A sensor at rest, where `to_world` takes its vectors to the world's."""
    x, y, z = 9.81 * to_world[2]
    return new(
        "sensor_msgs/msg/Imu",
        header=header(stamp, frame),
        orientation=quaternion(to_world if fused else np.eye(3)),
        linear_acceleration=new("geometry_msgs/msg/Vector3", x=x, y=y, z=z),
    )


def transforms(*joints):
    """A TFMessage from (parent, child, rotation)."""
    stamped = [
        new(
            "geometry_msgs/msg/TransformStamped",
            header=header(START, parent),
            child_frame_id=child,
            transform=new("geometry_msgs/msg/Transform", rotation=quaternion(rotation)),
        )
        for parent, child, rotation in joints
    ]
    return new("tf2_msgs/msg/TFMessage", transforms=stamped)


def rotation_in(tf_message):
    """Worked out apart from the code under test, by turning each axis with the quaternion."""
    (stamped,) = tf_message.transforms
    q = stamped.transform.rotation
    vector = np.array([q.x, q.y, q.z])
    twice = 2 * np.cross(vector, np.eye(3))
    return (np.eye(3) + q.w * twice + np.cross(vector, twice)).T


def cloud_of(message):
    """[N, 3] points and [N, 3] RGB, read by the message's own field offsets."""
    rows = message.data.reshape(message.width * message.height, message.point_step)
    field = {each.name: rows[:, each.offset : each.offset + 4].copy() for each in message.fields}
    packed = field["rgb"].view("<u4")
    return np.hstack([field[axis].view("<f4") for axis in "xyz"]), (packed >> [16, 8, 0]) & 255
