"""The same workers on a Ray cluster: one `Engine` for each GPU or, where it has none, for each core.

Only names and outcomes pass through Ray. Pictures, the model and the results are on storage that every node shares.
"""

import io
import logging
import os
import pickle
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any

import ray

from panoexport.runtime import InputError, PanoexportError
from panoexport.runtime.errors import first_line
from panoexport.runtime.results import ResultFolder

from . import workers
from .options import Options, digest
from .outcomes import Outcome
from .sources import Source

log = logging.getLogger("panoexport")

#: Ray sends a chunk again whenever its worker dies, so one that kills every worker would never end.
_MOST_TRIES = 4
_MOST_THREADS_PER_GPU = 8


class _Actor:
    """Rows hold pickles, since Ray's tables take no string that is not UTF-8, and a file's name may be one."""

    def __init__(self, crew: workers.Crew, directory: str) -> None:
        self._crew = crew
        with suppress(OSError):  # a node need not have it, if every path is absolute
            os.chdir(directory)

    def __call__(self, row: dict[str, bytes]) -> dict[str, bytes]:
        answer: list[Outcome] | Exception
        try:
            if not os.path.isdir(self._crew.folder.scratch):
                raise InputError(f"{self._crew.folder.path} is not shared with the Ray node {socket.gethostname()}")
            answer = self._try(pickle.loads(row["sources"]))
        except (PanoexportError, OSError) as error:
            answer = error  # raised by the driver, as one line
        return {"answer": pickle.dumps(answer)}

    def _try(self, sources: Sequence[Source]) -> list[Outcome]:
        with open(os.path.join(self._crew.folder.scratch, f"tries-{digest(sources[0].name)}"), "ab") as tally:
            tally.write(b".")
            tries = tally.tell()
        if tries <= _MOST_TRIES:
            return self._crew(sources)
        error = PanoexportError(f"{_MOST_TRIES} workers died on it or on a picture near it, perhaps for lack of memory")
        return [Outcome.failure(source, error) for source in sources]


class _ResultsOnly(io.TextIOBase):
    """Stands in for stdout. What Ray's own threads print there, such as a worker's death, goes to stderr."""

    def __init__(self) -> None:
        self._stdout, self._owner = sys.stdout, threading.current_thread()

    def write(self, text: str) -> int:
        return (self._stdout if threading.current_thread() is self._owner else sys.stderr).write(text)

    def flush(self) -> None:
        self._stdout.flush()


@contextmanager
def _connected(address: str) -> Iterator[None]:
    host, _, port = address.rpartition(":")
    if address != "auto" and ("://" in host or not host or not port.isdecimal()):
        raise InputError(f"--ray takes the head node's HOST:PORT, or auto on one of the cluster's nodes; got {address}")
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # it reports Ray Data's own use of actors as an error
    try:
        if address != "auto":  # Ray itself keeps trying for minutes
            socket.create_connection((host.strip("[]"), int(port)), timeout=5).close()
        ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL)
    except (OSError, OverflowError) as error:
        raise PanoexportError(f"no Ray cluster answers at {address}: {first_line(error)}") from error
    try:
        with redirect_stdout(_ResultsOnly()):
            yield
    finally:
        with redirect_stdout(sys.stderr):  # it prints the messages that it had held back as repeats
            ray.shutdown()


def _quieten() -> None:
    """We show our own progress and errors."""
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.CRITICAL)
    logging.getLogger("ray.data").handlers.clear()


def _share_out(use_gpus: bool) -> tuple[int, dict[str, Any]]:
    """How many engines the cluster has room for, and what each one reserves."""
    nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
    with_gpus = [node for node in nodes if use_gpus and node.get("GPU")]
    if not with_gpus:
        return max(1, int(sum(node.get("CPU", 0) for node in nodes))), {"num_cpus": 1}
    cores = min(int(node.get("CPU", 0) // node["GPU"]) for node in with_gpus)
    reserved = {"num_gpus": 1, "num_cpus": min(cores, _MOST_THREADS_PER_GPU)}
    return int(sum(node["GPU"] for node in with_gpus)), reserved


def on_ray(
    address: str,
    options: Options,
    folder: ResultFolder,
    open_engine: workers.OpenEngine,
    sources: Sequence[Source],
    engines: int | None,
    use_gpus: bool,
) -> Iterator[Outcome]:
    """Outcomes as they are finished. A dead worker's chunk goes to another, which redoes only what is missing."""
    with _connected(address):
        _quieten()
        room_for, reserved = _share_out(use_gpus)
        engines = min(engines or room_for, room_for, len(sources))
        log.info("Running on Ray, with engines on %d %s", engines, "GPUs" if "num_gpus" in reserved else "cores")
        crew = workers.Crew(options, folder, open_engine, threads=max(1, reserved["num_cpus"]))
        size = workers.chunk_size(len(sources), engines, per_round=4 * crew.threads)
        rows = [{"sources": pickle.dumps(chunk)} for chunk in workers.chunks(sources, size)]
        answers = ray.data.from_items(rows, override_num_blocks=len(rows)).map(
            _Actor,
            fn_constructor_args=(crew, os.getcwd()),
            compute=ray.data.ActorPoolStrategy(min_size=1, max_size=engines),
            **reserved,
        )
        try:
            for row in answers.iter_rows():
                answer = pickle.loads(row["answer"])
                if isinstance(answer, Exception):
                    raise answer
                yield from answer
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise PanoexportError(f"Ray gave up ({cause}); repeat the command to go on") from error
