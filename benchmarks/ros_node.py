"""What the ROS node adds to the network's time, from a serialised 1920x960 message to its published scan.

Run it where rclpy is: `.ci/with-ros python benchmarks/ros_node.py`. DDS's delivery of the image is not counted.
Memory is read after a warm-up and after `--frames` more; 10000 takes a few minutes.
"""

import argparse
import itertools
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import cv2
import numpy as np
import psutil
import rclpy
from common import table
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import deserialize_message, serialize_message

from panoexport.apps.ros import messages
from panoexport.apps.ros.node import PanoramaNode, message_class, new_message
from panoexport.runtime import Engine, Lenses, read_picture
from panoexport.runtime.evaluation import checks
from panoexport.runtime.geometry import sphere
from panoexport.runtime.inputs.simulation import camera, photograph

WIDTH, HEIGHT = 1920, 960
WARM_UP, TIMED = 20, 60
EVERYTHING = messages.SCAN, messages.POINTS, messages.DEPTH, messages.LAYOUT


class Case(NamedTuple):
    settings: tuple[str, ...] = ()
    topics: tuple[str, ...] = (messages.SCAN,)
    tilt_degrees: float = 0
    compressed: bool = False
    lenses: Lenses | None = None


def turning_camera(case: Case) -> list[Any]:
    """Messages from a camera that turns to and fro."""
    room = cv2.resize(read_picture(checks.ROOMS[0]).pixels, (WIDTH, HEIGHT))
    tilt = sphere.rotation_about((0, 1, 0), np.radians(case.tilt_degrees))
    made = []
    for shift in (0, 10, 20, 10):
        rgb = sphere.rotate(np.roll(room, shift, axis=1), tilt)
        if case.lenses is not None:
            rgb = photograph(rgb, case.lenses)
        if case.compressed:
            data = cv2.imencode(".jpg", rgb[..., ::-1])[1]
            made.append(new_message(messages.COMPRESSED_TYPE, format="jpeg", data=data))
        else:
            layout = {"width": WIDTH, "height": HEIGHT, "step": 3 * WIDTH, "encoding": "rgb8"}
            made.append(new_message(messages.IMAGE_TYPE, data=rgb.ravel(), **layout))
    return made


@contextmanager
def node_with(model: str, case: Case) -> Iterator[PanoramaNode]:
    flags = [word for setting in ["camera_height:=1.5", *case.settings] for word in ("-p", setting)]
    rclpy.init(args=["benchmark", "--ros-args", "--log-level", "error", *flags])
    node = PanoramaNode(partial(Engine, model, lenses=case.lenses))
    for topic in case.topics:
        node.create_subscription(message_class(messages.TYPES[topic]), topic, lambda _: None, qos_profile_sensor_data)
    with node.engine:
        yield node
    node.destroy_node()
    rclpy.shutdown()


def frame_by_frame(node: PanoramaNode, sent: list[Any]) -> Callable[[], None]:
    """A function that takes the next message through the node. Its stamp is zero, so it gets the time of arrival."""
    kind, serialised = type(sent[0]), itertools.cycle([serialize_message(message) for message in sent])

    def step() -> None:
        node.receive(deserialize_message(next(serialised), kind))
        node.measure_next()

    for _ in range(WARM_UP):
        step()
    assert node.counts["measured"] == WARM_UP
    return step


def milliseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return 1000 * (time.perf_counter() - started)


def time_row(model: str, case: Case) -> list[float]:
    """The node and the bare network take turns, so that both meet the same load."""
    with node_with(model, case) as node:
        step = frame_by_frame(node, turning_camera(case))
        frame = read_picture(checks.ROOMS[0]).at(node.engine.card.graph_size)

        def network() -> None:
            node.engine.backend.submit([frame], [np.eye(3)])()

        times = np.array([(milliseconds(network), milliseconds(step)) for _ in range(TIMED)])
    alone, whole = np.median(times, axis=0).tolist()
    return [alone, whole, whole - alone]


def memory_row(model: str, frames: int) -> list[float]:
    case = Case(topics=EVERYTHING, tilt_degrees=5)
    with node_with(model, case) as node:
        step = frame_by_frame(node, turning_camera(case))
        before = psutil.Process().memory_info().rss / 1e6
        for _ in range(frames):
            step()
        return [frames, before, psutil.Process().memory_info().rss / 1e6]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", nargs="?", default="panolite")
    parser.add_argument("--frames", type=int, default=500)
    arguments = parser.parse_args()

    level = ("up:=level",)
    cases = {
        "rgb8, `up:=level`": Case(level),
        "rgb8, tilted, with up known": Case(("up:=[-0.087, 0.0, 0.996]",), tilt_degrees=5),
        "rgb8, level, checked from the picture": Case(),
        "rgb8, tilted, levelled from the picture": Case(tilt_degrees=5),
        "rgb8 dual fisheye, `up:=level`": Case(level, lenses=camera((WIDTH, HEIGHT))),
        "JPEG, `up:=level`": Case((*level, "compressed:=true"), compressed=True),
        "rgb8, `up:=level`, all four topics": Case(level, EVERYTHING),
    }
    rows = ([name, *time_row(arguments.model, case)] for name, case in cases.items())
    table(["1920x960 message", "Network, ms", "Node, ms", "Added, ms"], rows)
    table(["Frames", "MB before", "MB after"], [memory_row(arguments.model, arguments.frames)])


if __name__ == "__main__":
    main()
