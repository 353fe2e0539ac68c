"""Spreading pictures over this machine's cores.

A worker is a thread that takes one batch of pictures from decoding to writing. A few workers share one `Engine`.
More than that would queue for the interpreter's lock, so they are divided among processes.
"""

import itertools
import logging
import math
import multiprocessing
import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from functools import cached_property
from multiprocessing.connection import Connection

import cv2
import psutil

from panoexport.runtime import Engine, PanoexportError, progress
from panoexport.runtime.backends import core_count
from panoexport.runtime.results import ResultFolder

from .options import Options
from .outcomes import Outcome
from .sources import Source
from .stills import Stills

#: Opens the model. It takes `threads=`, and must survive pickling.
OpenEngine = Callable[..., Engine]

THREADS_PER_PROCESS = 4
#: Each process holds its own copy of the model and its own CUDA context.
_MOST_PROCESSES_ON_A_GPU = 4
#: What one worker may need, with the largest network or the largest picture.
_BYTES_PER_WORKER = 1.5e9
#: How many batches each thread of another process is sent at a time.
_BATCHES_PER_CHUNK = 8


def default_count() -> int:
    return max(1, min(core_count(), int(psutil.virtual_memory().available / _BYTES_PER_WORKER)))


def chunks(sources: Sequence[Source], size: int) -> Iterator[Sequence[Source]]:
    return (sources[start : start + size] for start in range(0, len(sources), size))


def _in_order(
    pool: Executor, work: Callable[[Sequence[Source]], list[Outcome]], parts: Iterable[Sequence[Source]], ahead: int
) -> Iterator[Outcome]:
    """Like `pool.map`, which would hold a future for every part at once."""
    submitted = (pool.submit(work, part) for part in parts)
    waiting: deque[Future[list[Outcome]]] = deque(itertools.islice(submitted, ahead))
    while waiting:
        outcomes = waiting.popleft().result()
        waiting.extend(itertools.islice(submitted, 1))
        yield from outcomes


def in_threads(stills: Stills, sources: Sequence[Source], threads: int) -> Iterator[Outcome]:
    opencv_threads = cv2.getNumThreads()
    if threads > 1:
        cv2.setNumThreads(1)  # the workers fill the cores already
    pool = ThreadPoolExecutor(threads, "panoexport-worker")
    try:
        yield from _in_order(pool, stills, chunks(sources, stills.engine.card.batch), ahead=8 * threads)
    finally:
        pool.shutdown(cancel_futures=True)
        cv2.setNumThreads(opencv_threads)


@dataclass
class Crew:
    """The workers of another process, here or on a cluster. Their engine is opened on first use."""

    options: Options
    folder: ResultFolder
    open_engine: OpenEngine
    threads: int
    network_threads: int = 1

    @cached_property
    def _stills(self) -> Stills:
        return Stills(self.options, self.folder, self.open_engine(threads=self.network_threads))

    def __call__(self, sources: Sequence[Source]) -> list[Outcome]:
        return list(in_threads(self._stills, sources, self.threads))


def process_count(workers: int, device: str) -> int:
    count = math.ceil(workers / THREADS_PER_PROCESS)
    return count if device == "cpu" else min(count, _MOST_PROCESSES_ON_A_GPU)


def chunk_size(picture_count: int, crews: int, per_round: int) -> int:
    """Large enough to keep a crew's threads busy, and small enough that every crew gets some."""
    return min(per_round * _BATCHES_PER_CHUNK, math.ceil(picture_count / crews))


def in_processes(crew: Crew, sources: Sequence[Source], processes: int, batch: int) -> Iterator[Outcome]:
    context = multiprocessing.get_context("spawn")  # neither CUDA nor ONNX Runtime survives a fork
    lifeline, held_end = context.Pipe(duplex=False)
    parts = chunks(sources, chunk_size(len(sources), processes, crew.threads * batch))
    with ProcessPoolExecutor(processes, context, _start_process, (crew, lifeline)) as pool, held_end:
        try:
            yield from _in_order(pool, _run_crew, parts, ahead=4 * processes)
        except BrokenProcessPool as error:
            raise PanoexportError(
                "a worker process died, perhaps for lack of memory: repeat the command with fewer --workers to go on"
            ) from error


_crew: Crew


def _start_process(crew: Crew, lifeline: Connection) -> None:
    """The process ends as soon as its parent closes the other end of `lifeline`, or is killed."""
    global _crew
    _crew = crew
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.getLogger("panoexport").addHandler(_Warnings())

    def exit_with_parent() -> None:
        multiprocessing.connection.wait([lifeline])
        os._exit(0)

    threading.Thread(target=exit_with_parent, daemon=True).start()


def _run_crew(sources: Sequence[Source]) -> list[Outcome]:
    return _crew(sources)


class _Warnings(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print("Warning:", progress.printable(record.getMessage()), file=sys.stderr, flush=True)
