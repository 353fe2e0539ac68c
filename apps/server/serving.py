"""Starting and stopping the server."""

import math
import socket
from contextlib import closing, suppress

import cv2
import uvicorn

from panoexport.runtime import Engine, PanoexportError, files, model_files
from panoexport.runtime.backends import core_count
from panoexport.runtime.inputs.masks import read_mask

from ..predict.workers import default_count
from .admission import Limits, Queue
from .batching import SharedBatches
from .metrics import Metrics
from .predictions import Predictor
from .routes import create_app

#: More threads than this would only queue for the interpreter's lock.
_MOST_WORKERS = 8


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]  # the rest repeats the address
        raise PanoexportError(f"cannot listen on {host} port {port}: {cause}") from error
    # Connections inherit this. Without it, a small answer can wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _drop_stalled_clients(listener: socket.socket, seconds: float) -> None:
    """Have the system close a connection whose client takes no more of its answer, which would stay in memory."""
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, math.ceil(1000 * seconds))


def address_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def plan_threads(model: str, workers: int | None) -> tuple[int, int]:
    """How many requests are worked on at once, and how many threads a network on the CPU gets for each run."""
    path = model_files.model_path(model)
    batch = 1 if model_files.is_checkpoint(path) else model_files.read_card(path).batch
    workers_by_cores = min(default_count(), _MOST_WORKERS)
    if batch > 1:  # one batch runs, on every core, while the next fills
        return workers or max(workers_by_cores, 2 * batch), core_count()
    workers = workers or workers_by_cores
    return workers, max(1, core_count() // workers)


def serve(
    model: Engine,
    listener: socket.socket,
    limits: Limits,
    token: str | None = None,
    lenses: files.PathLike | None = None,
    mask: files.PathLike | None = None,
) -> None:
    """Print the address, and answer until Ctrl-C or SIGTERM. Requests that were admitted are then finished."""
    if limits.workers > 1:
        cv2.setNumThreads(1)  # the workers fill the cores already
    _drop_stalled_clients(listener, limits.upload_seconds)
    metrics = Metrics()
    backend = SharedBatches(model.backend, metrics.batches.observe) if model.card.batch > 1 else model.backend
    predictor = Predictor(Engine(backend, lenses=lenses), limits.max_pixels, None if mask is None else read_mask(mask))
    with closing(Queue(limits)) as queue:
        app = create_app(predictor, queue, metrics, token)
        # h11 limits a request's headers. httptools, which uvicorn would prefer, holds any amount of them.
        config = uvicorn.Config(app, http="h11", ws="none", proxy_headers=False, log_level="warning")
        with suppress(KeyboardInterrupt):  # uvicorn passes the signal on once it has shut down
            print(address_of(listener), flush=True)
            uvicorn.Server(config).run([listener])
