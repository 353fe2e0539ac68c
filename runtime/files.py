"""Writing files so that they appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from .errors import InputError

PathLike = str | os.PathLike[str]

#: The built-in model as ONNX, so that it runs without torch.
BUILTIN_NAME = "panolite"
BUILTIN_ONNX = Path(__file__).parent / "weights" / "panolite.onnx"


@contextmanager
def atomic(target: PathLike) -> Iterator[Path]:
    """Yield a scratch path beside `target`, which replaces `target` only if the block succeeds."""
    target = Path(target)
    if target.is_dir():
        raise InputError(f"{target} is a folder; name a file")
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".partial-{secrets.token_hex(6)}{target.suffix}")
    try:
        yield scratch
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_bytes(target: PathLike, data: bytes | memoryview) -> None:
    with atomic(target) as scratch:
        scratch.write_bytes(data)


def existing(path: PathLike) -> Path:
    path = Path(path)
    if not path.is_file():
        raise InputError(f"{path}: {'is a folder, not a file' if path.is_dir() else 'no such file'}")
    return path


def cache_dir() -> Path:
    return Path(os.environ.get("PANOEXPORT_CACHE") or platformdirs.user_cache_dir("panoexport"))
