"""ONNX to a TensorRT engine, checked wherever it can run."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from panoexport.runtime import Engine, InputError, backends, files, progress
from panoexport.runtime.description import Arch
from panoexport.runtime.evaluation import checks, differences

from . import builder, names
from .frontend import Frontend
from .graphs import Graph
from .to_onnx import read_graph


def _gpu(device: str) -> backends.cuda.Gpu | None:
    index = backends.gpu_index(device)
    if device == "cpu":
        raise InputError('an engine is built for a GPU: use "auto" or "cuda[:N]"')
    return backends.cuda.gpu(index) if device != "auto" or backends.cuda.gpu_count() else None


def write_engine(graph: Graph, path: Path, device: str = "auto") -> None:
    plan = builder.build_plan(graph, builder.choose_product(), _gpu(device))
    files.write_bytes(path, plan)


def build_engine(
    model: files.PathLike,
    output: files.PathLike | None = None,
    *,
    precision: str | None = None,
    arch: Arch = None,
    device: str = "auto",
    **frontend: Any,
) -> tuple[Path, differences.Difference | None]:
    """Write `<stem>.<precision>.engine`, by default in the model's own precision, if it passes its check.

    With no GPU to run the engine on, an FP16 graph is checked on the CPU with a GPU's rounding instead.

    Args:
        frontend: the fields of a `Frontend` to add.

    Returns:
        Its path, and how far it is from the ONNX model; None if there was nothing to check without a GPU.
    """
    builder.choose_product()
    gpu, source = _gpu(device), read_graph(model, arch)
    own = source.card.precision
    precision = precision or own
    if precision != own and (own, precision) != ("fp32", "fp16"):
        hint = "give --images to calibrate on" if precision == "int8" else "start from the FP32 export"
        raise InputError(f"{model} is {own}, which cannot become a {precision} engine: {hint}")
    source = Frontend(**frontend).add_to(source)
    path = names.target(model, output, replace(source.card, precision=precision), "engine")
    graph, difference = source.copy(), None
    if precision != own and gpu is None:
        difference = graph.to_checked_half()
    elif precision != own:
        graph.to_half()

    progress.log.info("Building the %s engine", precision)
    with files.atomic(path) as scratch:
        write_engine(graph, scratch, device)
        if gpu is not None:
            progress.log.info("Checking it against the ONNX model")
            difference = checks.require_match(Engine(scratch, device), source.run())
    return path, difference
