"""Reading ROS 1 and ROS 2 bags, through `rosbags`."""

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from panoexport.runtime import InputError
from panoexport.runtime.errors import first_line


class BagReader:
    def __init__(self, path: Path, reader: AnyReader) -> None:
        self.path, self._reader = path, reader

    def _connections(self, *topics: str) -> list[Any]:
        return [each for each in self._reader.connections if _absolute(each.topic) in topics]

    def count(self, topic: str) -> int:
        return sum(connection.msgcount for connection in self._connections(topic))

    def choose_topic(self, types: Collection[str], named: str | None, option: str) -> str:
        """The topic that the user named, or else the bag's only one of these types."""
        found = sorted({_absolute(each.topic) for each in self._reader.connections if each.msgtype in types})
        kinds = " or ".join(name.rpartition("/")[2] for name in types)
        if not found:
            raise InputError(f"{self.path} has no {kinds} topic")
        if named is None and len(found) == 1:
            return found[0]
        if named is None or _absolute(named) not in found:
            raise InputError(f"{self.path}: give {option} one of its {kinds} topics: {', '.join(found)}")
        return _absolute(named)

    def messages(self, *topics: str) -> Iterator[tuple[str, int, Any]]:
        """(topic, nanoseconds at which it was recorded, message), in the order of recording."""
        connections = self._connections(*topics)
        if not connections:  # which `rosbags` would take to mean all
            return
        with _damage_reported(self.path):
            for connection, received, data in self._reader.messages(connections):
                yield _absolute(connection.topic), received, self._reader.deserialize(data, connection.msgtype)


@contextmanager
def reading(path: Path) -> Iterator[BagReader]:
    if not path.exists():
        raise InputError(f"{path}: no such file")
    with _damage_reported(path):
        # Bags from Humble and earlier do not hold their messages' definitions.
        reader = AnyReader([path], default_typestore=get_typestore(Stores.ROS2_HUMBLE))
        reader.open()
    with closing(reader):
        yield BagReader(path, reader)


@contextmanager
def _damage_reported(path: Path) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # damage surfaces from SQLite, zstd, struct and others, with no shared base class
        raise InputError(
            f"{path} cannot be read as a bag ({first_line(error)}); if its recording was cut short, reindex it"
        ) from error


def _absolute(topic: str) -> str:
    return "/" + topic.lstrip("/")
