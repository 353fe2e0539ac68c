"""A checkpoint or an ONNX file to a checked ONNX file of ours."""

import sys
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import onnx

from panoexport.runtime import Card, Engine, InputError, PanoexportError, files, model_files, progress
from panoexport.runtime.description import Arch, Description
from panoexport.runtime.evaluation import checks, differences
from panoexport.runtime.model_files import Kind

from . import names
from .foreign import PlainModel
from .frontend import Frontend
from .graphs import Graph
from .search import Judge, room_frames

if TYPE_CHECKING:
    from panoexport.models import Model

MAX_BATCH = 64


def checked_graph(model: "Model", card: Card) -> tuple[Graph, differences.Difference]:
    """Trace the graph that `card` describes, without a front end, and run it against PyTorch."""
    from panoexport import models

    from . import own_tracing, tracing

    full = replace(card, precision="fp32")
    eager = Engine(models.TorchBackend(model.network, replace(full, batch=1), models.choose_device("cpu")))
    if card.adapter:
        graphs = (Graph(traced, full) for traced in own_tracing.attempts(model, full))
        graph, difference = _first_match(graphs, eager, card.precision)
    else:
        with progress.step(f"Tracing {model.name}"):
            graph = Graph(tracing.trace(model, full), full)
            if card.precision == "fp16":
                graph.to_half()
        progress.log.info("Checking it against PyTorch")
        difference = checks.require_match(graph.run_like_gpu(), eager)
    graph.stamp("torch")
    return graph, difference


def _first_match(graphs: Iterable[Graph], source: Engine, precision: str) -> tuple[Graph, differences.Difference]:
    """The first FP32 graph that computes what a user's network does, converted to `precision`."""
    frames, library = room_frames(source.card), source.library
    with progress.step(f"Running the network in {library}"), redirect_stdout(sys.stderr):  # it may print
        judge = Judge(source, frames, differences.LIMITS["fp32"])  # first, as tracing could disturb the network
    for graph in graphs:
        progress.log.info("Checking the graph against it")
        difference = judge(graph.run())
        if difference.passed:
            return graph, graph.to_checked_half() if precision == "fp16" else difference
    raise PanoexportError(
        f"nothing was written: the graph does not match {library}: {difference}. "
        "Does the network use NumPy, random numbers, or something that it keeps from its last call?"
    )


class _Source(NamedTuple):
    """A model that has been opened: the card that its graph will have, and the slow work of making that graph."""

    card: Card
    make: Callable[[], tuple[Graph, differences.Difference | None]]


def _kind(source: files.PathLike) -> Kind:
    """To export, the built-in model's name stands for its checkpoint."""
    return Kind.CHECKPOINT if source == files.BUILTIN_NAME else model_files.kind_of(files.existing(source))


def _open(path: files.PathLike, description: Description, fp16: bool = False, batch: int = 1) -> _Source:
    kind, precision = _kind(path), "fp16" if fp16 else "fp32"
    if kind is Kind.CHECKPOINT:
        from panoexport import models

        model = models.load(path, description)
        card = replace(model.card(), precision=precision, batch=batch)
        return _Source(card, lambda: checked_graph(model, card))
    if kind is Kind.PLAIN_ONNX:
        plain = PlainModel(Path(path), description, batch)
        card = replace(plain.card, precision=precision)
        return _Source(card, lambda: _first_match([plain.graph()], Engine(plain), precision))

    graph = Graph.read(Path(path))  # which refuses an engine
    description.require_agreement(graph.card, path)
    if batch not in (1, graph.card.batch):
        raise InputError(f"{path} has a batch of {graph.card.batch}; for another, export the checkpoint")
    if not fp16 or graph.card.precision == "fp16":
        return _Source(graph.card, lambda: (graph, None))
    if graph.card.precision == "int8":
        raise InputError(f"{path} is int8, which cannot become fp16: start from the FP32 export")
    card = replace(graph.card, precision=precision)
    return _Source(card, lambda: (graph, graph.to_checked_half()))


def export_onnx(
    source: files.PathLike,
    output: files.PathLike | None = None,
    *,
    arch: Arch = None,
    fp16: bool = False,
    batch: int = 1,
    **frontend: Any,
) -> tuple[Path, differences.Difference | None]:
    """Write a checked ONNX file from a checkpoint or, with no torch, from a plain ONNX file or an earlier export.

    Args:
        frontend: the fields of a `Frontend` to add.

    Returns:
        Its path, and how far the network is from its source; None if only a front end was added.
    """
    if not 1 <= batch <= MAX_BATCH:
        raise InputError(f"the batch must be 1 to {MAX_BATCH}; got {batch}")
    front = Frontend(**frontend)
    # The built-in model ships as ONNX too, so fitting it to a camera needs no torch.
    file = model_files.model_path(source) if front and batch == 1 else source
    opened = _open(file, Description.of(arch), fp16, batch)
    path = names.target(source, output, front.describe(opened.card), "onnx", _named_after(source, front, fp16))
    graph, difference = opened.make()
    data = front.add_to(graph).to_bytes()
    onnx.checker.check_model(data, full_check=True)
    files.write_bytes(path, data)
    return path, difference


def _named_after(source: files.PathLike, front: Frontend, fp16: bool) -> files.PathLike:
    """An ONNX file that is made from another needs a name of its own."""
    kind = _kind(source)
    if kind is Kind.ONNX and front:
        return f"{names.stem(source)}.camera.onnx"
    if kind is Kind.PLAIN_ONNX and not fp16:
        return f"{names.stem(source)}.panoexport.onnx"
    return source


def read_graph(model: files.PathLike, arch: Arch = None) -> Graph:
    """The graph of an ONNX file, of the built-in model, or of a checkpoint, which needs torch."""
    graph, _ = _open(model_files.model_path(model), Description.of(arch)).make()
    return graph
