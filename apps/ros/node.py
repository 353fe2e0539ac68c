"""The ROS 2 node. One thread takes messages in, while the caller's thread measures the newest picture."""

import array
import importlib
import queue
import signal
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

import numpy as np
import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.qos_overriding_options import QoSOverridingOptions
from rclpy.signals import SignalHandlerOptions

from panoexport.runtime import Engine, InputError, PanoexportError
from panoexport.runtime.errors import first_line
from panoexport.runtime.progress import printable

from . import parameters
from .converter import Converter, Settings
from .imu import Imu
from .messages import (
    COMPRESSED_TYPE,
    DIAGNOSTICS,
    IMAGE_TYPE,
    IMU_TYPE,
    LAYOUT,
    TF,
    TF_STATIC,
    TYPES,
    Level,
    Messages,
    Status,
    refusal,
)

#: Takes `device`, `lenses` and `threads` by keyword.
EngineOpener = Callable[..., Engine]

#: Several seconds of even a fast IMU, which is longer than any camera lags.
_IMU_READINGS = 4096
_RELIABLE = {LAYOUT: QoSProfile(depth=1), TF: QoSProfile(depth=100), DIAGNOSTICS: QoSProfile(depth=10)}
_LATCHED = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_REPORT_SECONDS, _REPEAT_SECONDS = 1.0, 10.0
_LOST = "its publisher has stopped, sends another type, or DDS is dropping large images (see docs/ros.md)"


def _sensor_qos(depth: int) -> QoSProfile:
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


@cache
def message_class(type_name: str) -> Any:
    module, _, name = type_name.replace("/", ".").rpartition(".")
    return getattr(importlib.import_module(module), name)


def new_message(type_name: str, /, **fields: Any) -> Any:
    """A `messages.Factory` for rclpy, which checks any sequence but an `array.array` element by element."""
    for name, value in fields.items():
        if isinstance(value, np.ndarray):
            fields[name] = array.array(value.dtype.char)
            fields[name].frombytes(value.view(np.uint8).data)
    return message_class(type_name)(**fields)


class PanoramaNode(Node):
    """Spin it on one thread, and call `measure_next` on another. `docs/ros.md` lists its topics."""

    def __init__(self, open_engine: EngineOpener) -> None:
        super().__init__("panoexport")
        values = {name: self._declare(name) for name in parameters.PARAMETERS}

        def given(*names: str) -> dict[str, Any]:
            return {name: values[name] for name in names if values[name] is not None}

        settings = Settings(
            values["camera_height"],
            call_options=given("mask", "fov", "up", "smooth"),
            scan_options=given("beams", "band", "range_min", "range_max"),
            camera_frame=values["camera_frame"],
        )
        imu = Imu(_IMU_READINGS) if values["use_imu"] else None
        self.engine = open_engine(**given("device", "lenses", "threads"))
        self._converter = Converter(self.engine, settings, new_message, imu)

        self._newest: queue.Queue[tuple[Any, int]] = queue.Queue(1)
        self._timeout = values["timeout"] or 1.0
        self._last_arrival = time.monotonic()
        self._status = Status(Level.OK, "starting")
        self.counts = Counter(received=0, measured=0, dropped=0, refused=0)
        self._frame_ms = 0.0
        self._last_warning = "", 0.0

        self._outputs = {topic: self._advertise(topic) for topic in (*self._converter.topics, TF, DIAGNOSTICS)}
        self._image_topic = self._subscribe_to_camera(values["compressed"])
        if imu is not None:
            self.create_subscription(message_class(IMU_TYPE), "imu", imu.add, _sensor_qos(200))
            self.create_subscription(message_class(TYPES[TF_STATIC]), TF_STATIC, imu.mountings.add, _LATCHED)
        self.create_timer(_REPORT_SECONDS, self._check_camera)
        self.get_logger().info(f"{self.engine!r} is listening to {self._image_topic}")

    def _declare(self, name: str) -> Any:
        description = parameters.PARAMETERS[name].description
        descriptor = ParameterDescriptor(description=description, read_only=True, dynamic_typing=True)
        return parameters.checked(name, self.declare_parameter(name, None, descriptor).value)

    def _advertise(self, topic: str) -> Any:
        qos = _RELIABLE.get(topic) or _sensor_qos(5)
        overrides = QoSOverridingOptions.with_default_policies()
        return self.create_publisher(message_class(TYPES[topic]), topic, qos, qos_overriding_options=overrides)

    def _subscribe_to_camera(self, compressed: bool | None) -> str:
        topic = self.resolve_topic_name("image")
        if compressed is None:
            compressed = topic.endswith("/compressed")
        kind = message_class(COMPRESSED_TYPE if compressed else IMAGE_TYPE)
        overrides = QoSOverridingOptions.with_default_policies()
        self.create_subscription(kind, "image", self.receive, _sensor_qos(1), qos_overriding_options=overrides)
        return topic

    def receive(self, message: Any) -> None:
        """Put a picture in the place of any that still waits."""
        self._last_arrival = time.monotonic()
        self.counts["received"] += 1
        with suppress(queue.Empty):
            self._newest.get_nowait()
            self.counts["dropped"] += 1
        self._newest.put((message, self._now()))

    def measure_next(self) -> None:
        """Wait for a picture, and publish what has a subscriber."""
        message, stamp = self._newest.get()
        wanted = [topic for topic in self._converter.topics if self._outputs[topic].get_subscription_count()]
        if not wanted:
            self._set_status(Status(Level.OK, "idle, because nothing subscribes"), stamp)
            return
        started = time.perf_counter()
        try:
            frame = self._converter.read(message, stamp)
            stamp = frame.stamp
            made, status = self._converter.convert(frame, wanted)
        except PanoexportError as error:
            self.refuse(error, stamp)
            return
        for topic, output in made.items():
            self._outputs[topic].publish(output)
        self._frame_ms = 1000 * (time.perf_counter() - started)
        self.counts["measured"] += 1
        self._set_status(status, stamp)

    def refuse(self, error: Exception, stamp: int | None = None) -> None:
        self.counts["refused"] += 1
        self._set_status(refusal(error), stamp or self._now())

    def _now(self) -> int:
        return self.get_clock().now().nanoseconds

    def _check_camera(self) -> None:
        status = self._status
        if time.monotonic() - self._last_arrival > self._timeout:
            cause = _LOST if self.count_publishers(self._image_topic) else "nothing publishes it"
            status = Status(Level.STALE, f"no picture is arriving on {self._image_topic}: {cause}")
        self._report(status, self._now())

    def _set_status(self, status: Status, stamp: int) -> None:
        if status != self._status:
            self._report(status, stamp)

    def _report(self, status: Status, stamp: int) -> None:
        if status.level != Level.OK and status != self._status:
            self._warn(status.text)
        self._status = status
        values = {**self.counts, "milliseconds per frame": round(self._frame_ms, 1)}
        name = self.get_fully_qualified_name().lstrip("/")  # two cameras' nodes differ only in their namespaces
        report = Messages(new_message, stamp).diagnostics(name, repr(self.engine), status, values)
        self._outputs[DIAGNOSTICS].publish(report)

    def _warn(self, text: str) -> None:
        """A fault that comes and goes with every frame must not fill the log."""
        last_text, last_time = self._last_warning
        if text != last_text or time.monotonic() - last_time > _REPEAT_SECONDS:
            self._last_warning = text, time.monotonic()
            self.get_logger().warning(printable(text))


def run(open_engine: EngineOpener, ros_arguments: Sequence[str]) -> None:
    """Run the node until Ctrl-C. `ros_arguments` start with `--ros-args`."""
    try:
        rclpy.init(args=["panoexport", *ros_arguments], signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(f"ROS refused its arguments: {first_line(error)}") from error
    with ExitStack() as cleanup:
        cleanup.callback(rclpy.shutdown)
        node = PanoramaNode(open_engine)
        cleanup.callback(node.destroy_node)
        cleanup.enter_context(node.engine)
        cleanup.enter_context(spinning(node))
        with suppress(KeyboardInterrupt):
            while True:
                node.measure_next()
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # `ros2 launch` repeats the terminal's Ctrl-C


@contextmanager
def spinning(node: PanoramaNode) -> Iterator[None]:
    """Take the node's messages in on another thread."""
    executor = SingleThreadedExecutor()
    executor.add_node(node)
    stopped = threading.Event()

    def spin() -> None:
        while not stopped.is_set():
            try:
                executor.spin_once()
            except Exception as error:  # rclpy could not convert a message, such as one whose text is not UTF-8
                node.refuse(error)

    thread = threading.Thread(target=spin, name="panoexport-ros")
    thread.start()
    try:
        yield
    finally:
        stopped.set()
        executor.wake()
        thread.join()
        executor.shutdown()
