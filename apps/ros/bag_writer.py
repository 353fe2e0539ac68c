"""Writing a ROS 2 bag through `rosbags`, in the form that Humble and every later release can play."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, Final

import numpy as np
from rosbags import interfaces
from rosbags.rosbag2 import Writer
from rosbags.typesys import Stores, get_typestore

from panoexport.runtime import InputError

from .messages import TF_STATIC, TYPES

_STORE = get_typestore(Stores.ROS2_HUMBLE)
#: Version 9 changed how QoS is stored, and Humble cannot read that.
_VERSION: Final = 8
#: In the bag's metadata, so that a later run knows the bag for one that it may replace.
_MARK = "written_by", "panoexport"

_UNSET = interfaces.QosTime(0, 0)
_LATCHED = interfaces.Qos(
    history=interfaces.QosHistory.KEEP_LAST,
    depth=100,
    reliability=interfaces.QosReliability.RELIABLE,
    durability=interfaces.QosDurability.TRANSIENT_LOCAL,
    deadline=_UNSET,
    lifespan=_UNSET,
    liveliness=interfaces.QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=_UNSET,
    avoid_ros_namespace_conventions=False,
)


def new_message(type_name: str, /, **fields: Any) -> Any:
    """A `messages.Factory` for `rosbags`, whose classes have no defaults and take a byte as a number."""
    given = {name: ord(value) if isinstance(value, bytes) else value for name, value in fields.items()}
    return _STORE.types[type_name](**(_defaults(type_name) | given))


@cache
def _defaults(type_name: str) -> dict[str, Any]:
    _, fields = _STORE.fielddefs[type_name]
    return {name: _default(*description) for name, description in fields}


def _default(node: interfaces.Nodetype, details: Any) -> Any:
    if node == interfaces.Nodetype.NAME:
        return new_message(details)
    if node == interfaces.Nodetype.BASE:
        return "" if details[0] == "string" else 0
    (element_node, element), length = details
    if element_node == interfaces.Nodetype.NAME:
        return []
    return np.zeros(length if node == interfaces.Nodetype.ARRAY else 0, element[0])


class BagWriter:
    def __init__(self, writer: Writer) -> None:
        self._writer = writer
        self._connections: dict[str, interfaces.Connection] = {}

    def write(self, topic: str, received: int, message: Any) -> None:
        """Add a message on one of `messages.TYPES`, as if it were recorded at `received` nanoseconds."""
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                "/" + topic.lstrip("/"),
                TYPES[topic],
                typestore=_STORE,
                offered_qos_profiles=[_LATCHED] if topic == TF_STATIC else [],
            )
        self._writer.write(self._connections[topic], received, _STORE.serialize_cdr(message, TYPES[topic]))


@contextmanager
def writing(target: Path) -> Iterator[BagWriter]:
    """The folder `target` appears, or replaces an earlier one of ours, only if the block succeeds."""
    _check_replaceable(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=target.parent) as scratch:
        written = Path(scratch) / target.name  # its files are named after it
        writer = Writer(written, version=_VERSION)
        writer.set_custom_data(*_MARK)
        with writer:
            yield BagWriter(writer)
        _check_replaceable(target)
        if target.exists():
            target.rename(Path(scratch) / f"{target.name}.earlier")
        written.rename(target)


def _check_replaceable(target: Path) -> None:
    if not target.exists():
        return
    metadata = target / "metadata.yaml"
    ours = metadata.is_file() and ": ".join(_MARK).encode() in metadata.read_bytes()
    if not ours or any(file != metadata and file.name != f"{target.name}.db3" for file in target.iterdir()):
        raise InputError(f"{target} holds files that panoexport did not write; move it, or choose another -o")
