"""What the benchmark scripts share: running commands as a user would, and printing Markdown."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from panoexport.runtime import backends
from panoexport.runtime.evaluation import timing

HAS_GPU = backends.cuda.gpu_count() > 0


class Finished(NamedTuple):
    seconds: float
    peak_mb: float
    stdout: str


def python(*arguments: object) -> Finished:
    """Run a fresh interpreter. On Linux its peak counts from this process's size, so keep this one small."""
    started = time.perf_counter()
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as child:
        assert child.stdout is not None
        stdout = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"{arguments} failed")
    return Finished(time.perf_counter() - started, usage.ru_maxrss / 1e3, stdout.strip())


def command(*arguments: object) -> Finished:
    return python("-m", "panoexport.cli", *arguments)


def bench(*arguments: object) -> dict[str, Any]:
    return json.loads(command("bench", *arguments, "--json").stdout)[0]


def median_ms(work: Callable[[], object]) -> float:
    return float(np.median(timing.times_ms(work)))


def table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print each row as it comes, so that a run which is cut short still says something."""

    def line(cells: Sequence[Any]) -> None:
        shown = (f"{cell:.3g}" if isinstance(cell, float) else cell for cell in map(rounded, cells))
        print("|", " | ".join("not run" if cell is None else str(cell) for cell in shown), "|", flush=True)

    def rounded(cell: Any) -> Any:
        return round(cell) if isinstance(cell, float) and cell >= 100 else cell

    print()
    line(headers)
    line(["---"] * len(headers))
    for row in rows:
        line(row)
