"""A run's settings, and the folder that holds its checkpoints."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from panoexport.runtime import InputError, files

LAST, BEST = "last.pt", "best.pt"


@dataclass(frozen=True)
class Settings:
    """Everything that decides a run's result. None stands for the architecture's recipe.

    Attributes:
        data: dataset folders, "synthetic", or "synthetic:N" for a fixed set of N rooms.
        options: the network's `height` and, where it has them, `dim` and `layers`.
        init: "scratch", "imagenet" or a checkpoint; by default ImageNet where there is a backbone.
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
    rate: float | None = None
    precision: str | None = None
    seed: int = 0
    validate_every: int | None = None


@contextmanager
def claim(folder: Path, settings: Settings, processes: int) -> Iterator[None]:
    """Hold a folder for a new run, or for more of the same one; refuse any other use of it."""
    folder.mkdir(parents=True, exist_ok=True)
    record, wanted = folder / "run.json", json.loads(json.dumps({**asdict(settings), "processes": processes}))
    try:
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout:
        raise InputError(f"another run is writing to {folder}") from None
    with lock:
        if any((folder / name).exists() for name in (LAST, BEST)):
            found = json.loads(record.read_bytes()) if record.exists() else {}
            if changed := [f"{key} was {found.get(key)}" for key, value in wanted.items() if found.get(key) != value]:
                raise InputError(
                    f"{folder} holds another run ({'; '.join(changed[:3])}): "
                    "repeat its command to resume it, or choose a new folder"
                )
        files.write_bytes(record, json.dumps(wanted, indent=2).encode())
        yield
