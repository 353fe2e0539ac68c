"""A recorded ROS 1 or ROS 2 bag of pictures in, a ROS 2 bag of scans out. Neither needs ROS."""

import logging
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from panoexport.runtime import Engine, InputError, progress, streaming

from .converter import Converter, Frame, Settings
from .frames import frame_name, level_frame_of
from .imu import Imu
from .messages import (
    COMPRESSED_TYPE,
    DEPTH,
    DIAGNOSTICS,
    IMAGE_TYPE,
    IMU_TYPE,
    LAYOUT,
    POINTS,
    SCAN,
    TF,
    TF_STATIC,
    Level,
    Messages,
    Status,
    refusal,
)

if TYPE_CHECKING:
    from .bag_reader import BagReader
    from .bag_writer import BagWriter

log = logging.getLogger("panoexport")

SUFFIXES = {".bag", ".mcap", ".db3"}
ENDING = ".scans"

_TOPIC_OF_FORMAT = {"scan": SCAN, "ply": POINTS, "npy": DEPTH, "json": LAYOUT}
#: A topic that starts with this many bad messages is the wrong topic, or needs an option.
_GIVE_UP_AFTER = 30
_WARNINGS_SHOWN = 5


def is_bag(path: Path) -> bool:
    """Whether this is a bag's file, or the folder that `ros2 bag record` makes."""
    if not path.is_dir():
        return path.suffix in SUFFIXES
    metadata = path / "metadata.yaml"
    return metadata.is_file() and b"rosbag2_bagfile_information" in metadata.read_bytes()


def convert(
    engine: Engine,
    source: Path,
    target: Path,
    camera_height: float | None,
    *,
    formats: Collection[str] | None = None,
    topic: str | None = None,
    imu: str | None = None,
    **call_options: Any,
) -> Path:
    """Measure every picture of the bag `source`, and write the bag folder `target`.

    Args:
        formats: the names that `--save` takes; by default the scan alone.
        topic: the image topic, if the bag has several.
        imu: the `sensor_msgs/Imu` topic to level by.
        call_options: for `Engine.tracker`.
    """
    from . import bag_reader, bag_writer

    readings = None if imu is None else Imu()
    settings = Settings(camera_height, call_options)
    converter = Converter(engine, settings, bag_writer.new_message, readings)
    wanted = _output_topics(formats or ["scan"], converter)
    with bag_reader.reading(source) as reader:
        topic = reader.choose_topic([IMAGE_TYPE, COMPRESSED_TYPE], topic, "--topic")
        if readings is not None:
            for _, _, message in reader.messages(reader.choose_topic([IMU_TYPE], imu, "--imu")):
                readings.add(message)
        with bag_writer.writing(target) as writer:
            _copy_transforms(reader, writer, readings)
            statuses = _measure(reader, topic, converter, wanted, writer)
    faults = [(status.text, count) for status, count in statuses.most_common() if status.level != Level.OK]
    for text, count in faults[:_WARNINGS_SHOWN]:
        log.warning("%s: %d of %d frames: %s", source, count, statuses.total(), text)
    return target


def _output_topics(formats: Collection[str], converter: Converter) -> list[str]:
    offered = {name: topic for name, topic in _TOPIC_OF_FORMAT.items() if topic in converter.topics}
    if unknown := [name for name in formats if name not in offered]:
        raise InputError(f"from a bag, this model can save {', '.join(offered)}, but not {', '.join(unknown)}")
    return [offered[name] for name in formats]


def _copy_transforms(reader: "BagReader", writer: "BagWriter", imu: Imu | None) -> None:
    """Carry the robot's own frames over, so that a mapper needs only the new bag."""
    for topic, received, message in reader.messages(TF, TF_STATIC):
        if imu is not None and topic == TF_STATIC:
            imu.mountings.add(message)
        for stamped in message.transforms:
            stamped.header.frame_id = frame_name(stamped.header.frame_id)
            stamped.child_frame_id = frame_name(stamped.child_frame_id)
        # A level frame that the node published during the recording would contradict the new one.
        message.transforms = [
            stamped
            for stamped in message.transforms
            if topic == TF_STATIC or stamped.child_frame_id != level_frame_of(stamped.header.frame_id)
        ]
        if message.transforms:
            writer.write(topic, received, message)


def _decoded(reader: "BagReader", topic: str, converter: Converter) -> Iterator[tuple[int, Frame | InputError]]:
    for _, received, message in reader.messages(topic):
        try:
            yield received, converter.read(message, received)
        except InputError as error:
            yield received, error


def _measure(
    reader: "BagReader", topic: str, converter: Converter, wanted: list[str], writer: "BagWriter"
) -> Counter[Status]:
    """Write each picture's messages at the time when the picture was recorded, and count how the frames went."""
    statuses: Counter[Status] = Counter()
    last_status, measured = None, 0
    with closing(streaming.prefetch(_decoded(reader, topic, converter), depth=2)) as frames:
        for received, frame in progress.track(frames, reader.path.name, reader.count(topic)):
            try:
                if isinstance(frame, InputError):
                    raise frame
                made, status = converter.convert(frame, wanted)
                stamp, measured = frame.stamp, measured + 1
            except InputError as error:
                made, status, stamp = {}, refusal(error), received
            if status != last_status:
                made[DIAGNOSTICS] = Messages(converter.new, stamp).diagnostics("panoexport", topic, status, {})
            for name, message in made.items():
                writer.write(name, received, message)
            last_status = status
            statuses[status] += 1
            if not measured and statuses.total() == _GIVE_UP_AFTER:
                break
    if not measured:
        cause = statuses.most_common(1)[0][0].text if statuses else "it is empty"
        raise InputError(f"{reader.path}: nothing on {topic} can be measured: {cause}")
    return statuses
