"""Checkpoint to a checked ONNX file."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import onnx

from panoexport.runtime import Card, Engine, InputError, files, model_files, progress
from panoexport.runtime.evaluation import checks, differences

from . import names
from .frontend import Frontend
from .graphs import Graph

if TYPE_CHECKING:
    from panoexport.models import Model

MAX_BATCH = 64


def checked_graph(model: "Model", card: Card) -> tuple[Graph, differences.Difference]:
    """Trace the graph that `card` describes, without a front end, and run it against PyTorch."""
    from panoexport import models

    from .tracing import trace

    with progress.step(f"Tracing {model.name}"):
        graph = Graph(trace(model, card), card)
        graph.stamp("torch")
        if card.precision == "fp16":
            graph.to_half()
    progress.log.info("Checking it against PyTorch")
    eager = models.TorchBackend(model.network, replace(card, batch=1, precision="fp32"), models.choose_device("cpu"))
    return graph, checks.require_match(graph.run_like_gpu(), Engine(eager))


def export_onnx(
    source: files.PathLike,
    output: files.PathLike | None = None,
    *,
    arch: str | None = None,
    fp16: bool = False,
    batch: int = 1,
    **frontend: Any,
) -> tuple[Path, differences.Difference | None]:
    """Write a checked ONNX file from a checkpoint, or from an earlier export, which needs no torch.

    Args:
        frontend: the fields of a `Frontend` to add.

    Returns:
        Its path, and how far the network is from its source; None if only a front end was added.
    """
    if not 1 <= batch <= MAX_BATCH:
        raise InputError(f"the batch must be 1 to {MAX_BATCH}; got {batch}")
    front = Frontend(**frontend)
    if source == files.BUILTIN_NAME:  # it ships as ONNX too, so fitting it to a camera needs no torch
        is_export = bool(front) and batch == 1
    else:
        is_export = model_files.kind_of(files.existing(source)) is not model_files.Kind.CHECKPOINT

    difference = None
    if is_export:
        graph = Graph.read(model_files.model_path(source))
        if batch not in (1, graph.card.batch):
            raise InputError(f"{source} has a batch of {graph.card.batch}; for another, export the checkpoint")
        if fp16 and graph.card.precision == "int8":
            raise InputError(f"{source} is int8, which cannot become fp16: start from the FP32 export")
        card = replace(graph.card, precision="fp16") if fp16 else graph.card
        name = f"{names.stem(source)}.camera.onnx" if front and source != files.BUILTIN_NAME else source
        path = names.target(source, output, front.describe(card), "onnx", named_after=name)
        if card != graph.card:
            reference = graph.run()
            graph.to_half()
            difference = checks.require_match(graph.run_like_gpu(), reference)
    else:
        from panoexport import models

        model = models.load(source, arch)
        card = replace(model.card(), precision="fp16" if fp16 else "fp32", batch=batch)
        path = names.target(source, output, front.describe(card), "onnx")
        graph, difference = checked_graph(model, card)
    data = front.add_to(graph).to_bytes()
    onnx.checker.check_model(data, full_check=True)
    files.write_bytes(path, data)
    return path, difference


def read_graph(model: files.PathLike, arch: str | None = None) -> Graph:
    """The graph of an ONNX file, of the built-in model, or of a checkpoint, which needs torch."""
    path = model_files.model_path(model)
    if not model_files.is_checkpoint(path):
        return Graph.read(path)
    from panoexport import models

    loaded = models.load(path, arch)
    return checked_graph(loaded, loaded.card())[0]
