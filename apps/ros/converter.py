"""From one camera's image messages to the messages that describe its surroundings."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from panoexport.runtime import Card, Engine, InputError, Picture, Scene
from panoexport.runtime.card import DepthKind
from panoexport.runtime.geometry import sphere
from panoexport.runtime.inputs.pictures import as_picture

from . import frames, images
from .imu import Imu
from .messages import DEPTH, LAYOUT, POINTS, SCAN, TF, Factory, Level, Messages, Status
from .stamps import SECOND, stamp_of


@dataclass(frozen=True)
class Settings:
    """How frames are measured.

    Attributes:
        camera_height: metres above the floor.
        call_options: for `Engine.tracker`, such as `up` and `mask`.
        scan_options: for `Scene.laser_scan`.
        camera_frame: stands in for the pictures' own `frame_id`.
    """

    camera_height: float | None = None
    call_options: dict[str, Any] = field(default_factory=dict)
    scan_options: dict[str, Any] = field(default_factory=dict)
    camera_frame: str | None = None


class Frame(NamedTuple):
    """A decoded message. `stamp` is in nanoseconds, and `imu_fault` says why the IMU could not level it."""

    picture: Picture
    stamp: int
    frame_id: str
    imu_fault: str | None


class Converter:
    """Call `read`, then `convert`, for each message in turn. Either raises `InputError` for a bad one.

    Attributes:
        topics: those that the model can fill, besides `/tf`.
    """

    def __init__(self, engine: Engine, settings: Settings, new: Factory, imu: Imu | None = None) -> None:
        card, options = engine.card, settings.call_options
        if not (settings.camera_height or options.get("ceiling_height") or card.depth_kind == DepthKind.METRES):
            raise InputError("ROS messages are in metres: give the camera's height")
        if imu is not None and options.get("up") is not None:
            raise InputError("both an IMU and a fixed up were given; choose one")
        self.topics = [SCAN]
        if card.depth_kind is not None:
            self.topics += [POINTS, DEPTH]
        if card.has_layout:
            self.topics += [LAYOUT]
        self._engine, self._settings, self.new, self._imu = engine, settings, new, imu
        self._tracker = engine.tracker(settings.camera_height, **options)
        self._last_stamp: int | None = None
        self._blind = _blind_scene(card)
        self._blind.laser_scan(**settings.scan_options)  # so that a wrong option is refused now

    def read(self, message: Any, received: int) -> Frame:
        """Decode an `Image` or a `CompressedImage`. `received` stands in for a stamp of zero."""
        fov = self._settings.call_options.get("fov")
        if hasattr(message, "encoding"):
            pixels, bgr = images.read_pixels(message)
            picture = as_picture(pixels, bgr, fov, lenses=self._engine.lenses)
        else:
            picture = self._engine.read(bytes(message.data), fov)
        stamp = stamp_of(message) or received
        frame_id = frames.frame_name(self._settings.camera_frame or message.header.frame_id) or "camera"
        picture = replace(picture, time=stamp / SECOND)
        if self._imu is None:
            return Frame(picture, stamp, frame_id, None)
        try:
            reading = self._imu.at(stamp, frame_id)
        except InputError as error:
            return Frame(picture, stamp, frame_id, str(error))
        up = frames.axes_of(frame_id).T @ reading.up
        # An accelerometer also feels the robot speed up and turn, so the picture has the last word over it.
        picture = replace(picture, up=up) if reading.fused else replace(picture, tagged_up=up)
        return Frame(picture, stamp, frame_id, None)

    def convert(self, frame: Frame, topics: Collection[str]) -> tuple[dict[str, Any], Status]:
        """The messages for `/tf` and for `topics`, in the order in which to send them. Nothing else is computed."""
        if frame.stamp == self._last_stamp:
            raise InputError("the picture has the same stamp as the last one: the camera may be frozen")
        interval = 0 if self._last_stamp is None else max(frame.stamp - self._last_stamp, 0)
        self._last_stamp = frame.stamp

        scene = self._tracker(frame.picture)
        status = _status(scene, frame)
        axes = frames.axes_of(frame.frame_id)
        level_frame = frames.level_frame_of(frame.frame_id)
        make = Messages(self.new, frame.stamp)
        made = {TF: make.transform(frame.frame_id, level_frame, axes @ sphere.level_frame(scene.up))}
        if not scene.metric:
            scene = self._blind
        if SCAN in topics:
            scan = scene.laser_scan(**self._settings.scan_options)
            made[SCAN] = make.scan(level_frame, replace(scan, scan_time=interval / SECOND))
        if POINTS in topics:
            points = scene.points() @ axes.T.astype(np.float32)
            made[POINTS] = make.points(frame.frame_id, points, scene.point_colours(frame.picture))
        if DEPTH in topics:
            made[DEPTH] = make.depth(frame.frame_id, scene.surface)
        if LAYOUT in topics:
            made[LAYOUT] = make.layout(level_frame, scene.layout)
        return made, status


def _blind_scene(card: Card) -> Scene:
    """A scene in metres in which nothing was seen. It stands in for one that has no scale."""
    width, height = card.input_size
    depth = np.full((1, height, width), np.nan, np.float32)
    return Scene(replace(card, outputs={"depth": DepthKind.METRES.value}), {"depth": depth})


def _status(scene: Scene, frame: Frame) -> Status:
    if not scene.usable:
        return Status(Level.ERROR, f"the picture cannot be measured: {scene.reason}")
    if not scene.metric:
        return Status(Level.ERROR, "the picture cannot be measured: no floor was found to scale by")
    if frame.imu_fault:
        return Status(Level.WARN, f"levelling from the picture, because {frame.imu_fault}")
    return Status(Level.OK, "measuring")
