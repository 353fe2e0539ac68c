"""Checkpoint to a checked ONNX file."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import onnx

from panoexport.runtime import Card, Engine, InputError, backends, files, progress
from panoexport.runtime.evaluation import checks, differences
from panoexport.runtime.inputs import pictures

from . import names
from .graphs import Graph

if TYPE_CHECKING:
    from panoexport.models import Model

MAX_BATCH = 64


def checked_graph(model: "Model", card: Card) -> tuple[Graph, bytes, differences.Difference]:
    """Trace the graph that `card` describes and run it against PyTorch. Also returns it serialised."""
    from panoexport import models

    from .tracing import trace

    with progress.step(f"Tracing {model.name}"):
        graph = Graph(trace(model, card), card)
        graph.stamp("torch")
        if card.precision == "fp16":
            graph.to_half()
        data = graph.to_bytes()
        onnx.checker.check_model(data, full_check=True)
    progress.log.info("Checking it against PyTorch")
    eager = models.TorchBackend(model.network, replace(card, batch=1, precision="fp32"), models.choose_device("cpu"))
    return graph, data, checks.require_match(Engine(backends.open_onnx(data, card, "cpu")), Engine(eager))


def export_onnx(
    checkpoint: files.PathLike,
    output: files.PathLike | None = None,
    *,
    arch: str | None = None,
    fp16: bool = False,
    batch: int = 1,
    frame_size: tuple[int, int] | None = None,
    level: bool = False,
) -> tuple[Path, differences.Difference]:
    """Write `<stem>.onnx` or `<stem>.fp16.onnx`, but only if it matches PyTorch.

    Args:
        frame_size: (width, height) of the frames to take, which moves the resize into the graph.
        level: add a `rotation` input, which moves levelling into the graph.
    """
    from panoexport import models

    if not 1 <= batch <= MAX_BATCH:
        raise InputError(f"the batch must be 1 to {MAX_BATCH}; got {batch}")
    if frame_size:
        width, height = frame_size
        if width != 2 * height or not 32 <= height <= pictures.MAX_HEIGHT or 3 * batch * width * height >= 2**31:
            raise InputError(
                f"the input size must be 2:1, from 64x32 to {pictures.MAX_WIDTH}x{pictures.MAX_HEIGHT}, "
                f"and under 2 GiB a batch; got {width}x{height}"
            )
    model = models.load(checkpoint, arch)
    card = model.card()
    frame_size = None if frame_size == card.input_size else frame_size
    card = replace(card, precision="fp16" if fp16 else "fp32", batch=batch, frame_size=frame_size, level=level)
    path = names.target(checkpoint, output, card, "onnx")
    _, data, difference = checked_graph(model, card)
    files.write_bytes(path, data)
    return path, difference


def read_graph(model: files.PathLike, arch: str | None = None) -> Graph:
    """The graph of an ONNX file, of the built-in model, or of a checkpoint, which needs torch."""
    path = files.model_path(model)
    if not files.is_checkpoint(path):
        return Graph.read(path)
    from panoexport import models

    loaded = models.load(path, arch)
    return checked_graph(loaded, loaded.card())[0]
