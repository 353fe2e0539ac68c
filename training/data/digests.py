"""Short digests of data, by content, so that moving or copying a dataset changes none of them."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

from .entries import Entry

#: A dataset can be hundreds of gigabytes, so only this much of each file is read. Text labels fit whole.
_SAMPLED_BYTES = 2**14
_DIGITS = 12


def _digest(parts: Iterable[bytes]) -> str:
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()[:_DIGITS]


def of_file(path: Path) -> str:
    """The digest of a file's size and of its middle."""
    try:
        size = path.stat().st_size
        with path.open("rb") as file:
            file.seek(max(0, size - _SAMPLED_BYTES) // 2)
            return _digest([str(size).encode(), file.read(_SAMPLED_BYTES)])
    except OSError:
        return ""  # whoever loads it will name it


def of_set(digests: Iterable[str]) -> str:
    """One digest for several, in whatever order."""
    return _digest(digest.encode() for digest in sorted(digests))


def _of_entry(entry: Entry) -> str:
    parts = [of_file(entry.image), of_file(entry.depth.path) if entry.depth else "", str(entry.camera_height)]
    if isinstance(entry.room, Path):
        parts.append(of_file(entry.room))
    elif entry.room:
        parts.append(str((entry.room.corners.tolist(), entry.room.ratio)))
    return " ".join(parts)


def of_data(entries: Iterable[Entry | int]) -> str:
    """The digest of the pictures and labels on disk, in their order."""
    return _digest(_of_entry(entry).encode() for entry in entries if isinstance(entry, Entry))
