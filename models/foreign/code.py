"""Importing the code that `--arch` names, and reporting its failures by their source line."""

import importlib
import importlib.util
import sys
import traceback
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, redirect_stdout
from functools import cache
from pathlib import Path
from types import FrameType, ModuleType

from panoexport.runtime import InputError, PanoexportError, files
from panoexport.runtime.errors import first_line

#: A failure inside these is reported at the user's line that called them.
_LIBRARIES = {"contextlib", "importlib", "numpy", "onnx_ir", "onnxscript", "panoexport", "torch"}


def source_line(frames: Iterable[tuple[FrameType, int]]) -> str | None:
    """Where the first frame of the user's own code is, such as "mine.py:12 (x = x[mask])"."""
    for frame, number in frames:
        if frame.f_globals.get("__name__", "").partition(".")[0] not in _LIBRARIES:
            summary = traceback.FrameSummary(frame.f_code.co_filename, number, "")
            if summary.line:
                return f"{summary.filename}:{number} ({summary.line[:120]})"
    return None


@contextmanager
def user_code(failure: str, hint: str = "") -> Iterator[None]:
    """Turn whatever the block raises into one line that starts with `failure`. Its prints go to stderr.

    Its warnings, mostly of what PyTorch has deprecated since the code was written, are dropped.
    """
    try:
        with redirect_stdout(sys.stderr), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    except PanoexportError:
        raise
    except (Exception, SystemExit) as error:  # research code calls exit() too
        line = source_line(reversed(list(traceback.walk_tb(error.__traceback__))))
        where = f" at {line}" if line else ""
        advice = f"; {hint}" if hint else ""
        raise InputError(f"{failure}{where}: {type(error).__name__}: {first_line(error)}{advice}") from error


def import_module(source: str) -> ModuleType:
    """Import "FILE.py" or "package.module". It can import what lies in the current folder, as under `python -m`."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    with user_code(f"{source} could not be imported"):
        if source.endswith(".py"):
            return _import_file(files.existing(Path(source).expanduser()).resolve())
        return importlib.import_module(source)


@cache
def _import_file(path: Path) -> ModuleType:
    """A file inside a package is imported as part of it, so that its relative imports work."""
    root, parts = path.parent, [path.stem]
    while (root / "__init__.py").is_file():
        root, parts = root.parent, [root.name, *parts]
    sys.path.insert(0, str(root))
    spec = importlib.util.spec_from_file_location(".".join(parts), path)
    assert spec is not None and spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(spec.name, module)
    spec.loader.exec_module(module)
    return module
