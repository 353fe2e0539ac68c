"""A run's settings, and the folder that holds its checkpoints."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from panoexport.runtime import InputError, files

from .data.entries import naming_errors

LAST, BEST, RECORD = "last.pt", "best.pt", "run.json"
_DATA_DIGEST = "data_digest"


@dataclass(frozen=True)
class Settings:
    """Everything that decides a run's result. None stands for the architecture's recipe.

    Attributes:
        data: dataset folders, "synthetic", or "synthetic:N" for a fixed set of N rooms.
        options: the network's `height` and, where it has them, `dim` and `layers`.
        init: "scratch", "imagenet" or a checkpoint; by default the pretrained backbone where there is one.
        minutes: a length by the clock, instead of `epochs` or `steps`.
        precision: "fp32", "bf16" or "fp16"; by default mixed on a GPU and FP32 on a CPU.
    """

    arch: str
    data: tuple[str, ...]
    options: dict[str, int] = field(default_factory=dict)
    init: str | None = None
    convolutions_only: bool = False
    epochs: int | None = None
    steps: int | None = None
    batch: int | None = None
    learning_rate: float | None = None
    precision: str | None = None
    seed: int = 0
    validate_every: int | None = None
    minutes: float | None = None


def _stored_record(folder: Path) -> dict[str, Any]:
    path = folder / RECORD
    if not path.exists():
        return {}
    with naming_errors(path):
        record = json.loads(path.read_bytes())
        return {"learning_rate": record.pop("rate", None)} | record  # its name in the records of 0.2.0


def _require_same_run(folder: Path, wanted: dict[str, Any]) -> None:
    stored = _stored_record(folder)
    changed = [key for key in wanted if key != _DATA_DIGEST and stored.get(key) != wanted[key]]
    if changed:
        differences = "; ".join(f"{key} was {stored.get(key)}" for key in changed[:3])
        raise InputError(
            f"{folder} holds another run ({differences}): repeat its command to resume it, or choose a new folder"
        )
    if stored.get(_DATA_DIGEST) not in (None, wanted[_DATA_DIGEST]):
        raise InputError(
            f"the pictures or labels have changed since the run in {folder} began: "
            f"restore them, or go on in a new folder with --init {folder / LAST}"
        )


@contextmanager
def claim(folder: Path, settings: Settings, processes: int, data_digest: str) -> Iterator[None]:
    """Hold a folder for a new run, or for more of the same one on the same data; refuse any other use of it."""
    record = json.dumps({**asdict(settings), "processes": processes, _DATA_DIGEST: data_digest}, indent=2)
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"another run is writing to {folder}") from None
    with lock:
        if (folder / LAST).exists() or (folder / BEST).exists():
            _require_same_run(folder, json.loads(record))
        elif (folder / RECORD).exists() and "processes" not in _stored_record(folder):
            raise InputError(f"{folder / RECORD} is not a record that `train` wrote; choose another folder")
        files.write_bytes(folder / RECORD, record.encode())
        yield
