"""The output folder: which of its files we wrote, from what, and how a set of them is replaced.

Each result has a receipt in the folder's hidden `.panoexport/receipts`. New files are first written to a scratch
folder, and then committed in three steps:

1. The receipt is replaced by one that describes both the new files and the old ones.
2. The old files are deleted.
3. The new files are moved in.

Wherever a run is killed, old and new files never lie side by side, each file is still known to be ours, and the
next run can see that the set is not whole.
"""

import json
import os
import secrets
import shutil
import stat
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from .errors import InputError

_HIDDEN = ".panoexport"


class Stamp(NamedTuple):
    """Enough to know a file again."""

    size: int
    modified_ns: int
    crc32: int

    @classmethod
    def of(cls, path: str) -> "Stamp":
        status = os.stat(path)
        return cls(status.st_size, status.st_mtime_ns, _crc32(path))

    def matches(self, path: str, status: os.stat_result) -> bool:
        """The contents are read only if the time differs, as it does once the folder has been copied."""
        if not stat.S_ISREG(status.st_mode) or status.st_size != self.size:
            return False
        return status.st_mtime_ns == self.modified_ns or _crc32(path) == self.crc32


def _crc32(path: str) -> int:
    checksum = 0
    with open(path, "rb", buffering=0) as file:
        while block := file.read(2**20):
            checksum = zlib.crc32(block, checksum)
    return checksum


def _status(path: str) -> os.stat_result | None:
    try:
        return os.lstat(path)
    except FileNotFoundError:
        return None


@dataclass
class Receipt:
    """What a result was made from, and which files it has.

    Attributes:
        key: a digest of the source, the model and the options.
        formats: for each format that has been written, the endings of its files.
        files: each file's stamp, by ending.
        replaced: the stamps of the files that these took the place of.
        facts: what a run reports about the result without working it out again.
    """

    key: str = ""
    formats: dict[str, list[str]] = field(default_factory=dict)
    files: dict[str, Stamp] = field(default_factory=dict)
    replaced: dict[str, Stamp] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, path: str) -> "Receipt":
        """One that is missing or damaged vouches for no file."""
        try:
            with open(path, "rb") as file:
                stored = json.load(file)
            for part in ("files", "replaced"):
                stored[part] = {ending: Stamp(*stamp) for ending, stamp in stored[part].items()}
            return cls(**stored)
        except (FileNotFoundError, ValueError, TypeError, KeyError):
            return cls()


class Result:
    """The files whose paths are `base` plus an ending, as they are on the disk now."""

    def __init__(self, base: str, receipt_path: str) -> None:
        self.base, self.receipt_path = base, receipt_path
        self.receipt = Receipt.read(receipt_path)
        #: The files that are there and that we may replace.
        self.ours: dict[str, Stamp] = {}
        #: The endings of the files that we wrote and that someone has changed since.
        self.changed: list[str] = []
        for ending in {**self.receipt.replaced, **self.receipt.files}:
            self._inspect(ending)

    def _inspect(self, ending: str) -> None:
        path = self.base + ending
        if (status := _status(path)) is None:
            return
        for stamp in (self.receipt.files.get(ending), self.receipt.replaced.get(ending)):
            if stamp and stamp.matches(path, status):
                self.ours[ending] = stamp
                return
        if stat.S_ISREG(status.st_mode) and status.st_size == 0:  # what a power cut leaves of a new file
            self.ours[ending] = Stamp.of(path)
        else:
            self.changed.append(ending)

    def whole_formats(self, key: str) -> dict[str, list[str]]:
        """The formats, with their endings, that were made from what `key` stands for and are still as written."""
        files = self.receipt.files
        if key != self.receipt.key or self.ours.keys() - files.keys():  # a commit was cut short before its deletions
            return {}
        return {
            name: endings
            for name, endings in self.receipt.formats.items()
            if all(self.ours.get(ending) == files[ending] for ending in endings)
        }

    def require_replaceable(self, endings: Iterable[str]) -> None:
        """Refuse unless the set is as we left it, and no one else's file has one of these endings."""
        if self.changed:
            raise InputError(f"{self.base}{self.changed[0]} was changed after predict wrote it: move or delete it")
        for ending in endings:
            if ending not in self.ours and _status(self.base + ending):
                raise InputError(f"{self.base}{ending} was not written by predict: choose another folder with -o")


class Draft:
    """A result's next set of files, out of sight until `commit`. Formats that are up to date are carried over."""

    def __init__(self, result: Result, key: str, scratch_prefix: str) -> None:
        self._result, self._key, self._prefix = result, key, scratch_prefix
        self._formats = result.whole_formats(key)
        self._staged: dict[str, str] = {}

    def begin(self, format_name: str) -> None:
        """Count the format as done, even if it turns out to have no files."""
        self._formats[format_name] = []

    def path(self, format_name: str, ending: str) -> str:
        """Where to write the file with that ending."""
        self._result.require_replaceable([ending])
        self._formats[format_name].append(ending)
        self._staged[ending] = f"{self._prefix}-{len(self._staged)}"
        return self._staged[ending]

    def write(self, format_name: str, ending: str, data: bytes) -> None:
        with open(self.path(format_name, ending), "wb") as file:
            file.write(data)

    def commit(self, facts: dict[str, Any]) -> Receipt:
        result = Result(self._result.base, self._result.receipt_path)  # a long video leaves time for changes
        result.require_replaceable(self._staged)
        kept = {end for endings in self._formats.values() for end in endings if end not in self._staged}
        files = {ending: self._result.ours[ending] for ending in kept}
        files |= {ending: Stamp.of(path) for ending, path in self._staged.items()}
        replaced = {ending: stamp for ending, stamp in result.ours.items() if ending not in kept}
        receipt = Receipt(self._key, self._formats, files, replaced, facts)

        with open(self._prefix, "w") as file:
            file.write(json.dumps(vars(receipt)))
        _move(self._prefix, result.receipt_path)
        for ending in replaced:
            os.unlink(result.base + ending)
        if any(ending.startswith("/") for ending in replaced):  # a video's frames, which have a folder
            with suppress(OSError):
                os.rmdir(result.base)
        while self._staged:
            ending, path = self._staged.popitem()
            _move(path, result.base + ending)
        return receipt

    def __enter__(self) -> "Draft":
        return self

    def __exit__(self, *_: object) -> None:
        for path in self._staged.values():
            with suppress(FileNotFoundError):
                os.unlink(path)


def _move(source: str, target: str) -> None:
    try:
        os.replace(source, target)
    except FileNotFoundError:
        os.makedirs(os.path.dirname(target), exist_ok=True)
        os.replace(source, target)


class ResultFolder:
    """The output folder during one run. It can be sent to other processes, and other runs may share the folder."""

    def __init__(self, path: Path, scratch: str) -> None:
        self.path, self.scratch = path, scratch
        self._receipts = str(path / _HIDDEN / "receipts")

    @classmethod
    @contextmanager
    def open(cls, path: Path) -> Iterator["ResultFolder"]:
        """Clear away what killed runs left behind, and give this run a scratch folder of its own."""
        hidden = path / _HIDDEN
        for other in hidden.glob("run-*"):
            if _is_abandoned(other):
                shutil.rmtree(other, ignore_errors=True)
        new_folders = [folder for folder in (hidden, path) if not folder.exists()]
        scratch = hidden / f"run-{secrets.token_hex(6)}"
        scratch.mkdir(parents=True)
        try:
            with FileLock(scratch / "lock"):
                (scratch / "started").touch()
                yield cls(path, str(scratch))
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            with suppress(OSError):  # they hold results
                for folder in new_folders:
                    folder.rmdir()

    def result(self, name: str) -> Result:
        return Result(str(self.path / name), os.path.join(self._receipts, f"{name}.json"))

    def whole_run_result(self, name: str) -> Result:
        """Files that belong to no one input, such as the table. They are not among `names`."""
        return Result(str(self.path / name), str(self.path / _HIDDEN / f"{name}.json"))

    def draft(self, result: Result, key: str) -> Draft:
        return Draft(result, key, os.path.join(self.scratch, secrets.token_hex(8)))

    def lock(self) -> FileLock:
        """Held while changing a file that every run writes."""
        return FileLock(self.path / _HIDDEN / "lock")

    def names(self) -> Iterator[str]:
        """The name of each input that has a receipt, from this run or any other."""
        for parent, _, receipts in os.walk(self._receipts):
            inner = parent[len(self._receipts) + 1 :]
            yield from (os.path.join(inner, receipt.removesuffix(".json")) for receipt in receipts)


def is_result(path: Path, ending: str) -> bool:
    """Whether the file, whose name has that ending, is just as `predict` wrote it."""
    path = path.absolute()
    for folder in (parent for parent in path.parents if (parent / _HIDDEN).is_dir()):
        name = str(path.relative_to(folder)).removesuffix(ending)
        if ending in ResultFolder(folder, scratch="").result(name).ours:
            return True
    return False


def _is_abandoned(scratch: Path) -> bool:
    """The system drops a lock when its process dies. A folder that we may not enter is another user's."""
    with suppress(Timeout, OSError):
        if (scratch / "started").exists():
            with FileLock(scratch / "lock", timeout=0):
                return True
    return False
