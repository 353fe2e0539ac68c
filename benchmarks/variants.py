"""Build blocks or networks in several forms at once, then print each one's time, error and slowest kernels.

python benchmarks/variants.py [NAME[+FORM...] ...] [--workers N]

NAME is a block of `blocks.py` or an architecture, and FORM is in `forms.py`: `pano32 pano32+flat-residuals`, or
`egformer+flat-residuals+polynomial-sine`. With no names it takes every block, plain and in each form that changes it.

The error is the mean difference from the plain form in FP32 PyTorch, as a share of the output's mean size. Without a
GPU nothing is timed: the error is that of the CPU run which rounds as a GPU does, and kernels are ranked by bytes.
"""

import argparse
import os
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from typing import NamedTuple

import blocks
import numpy as np
import torch
from common import HAS_GPU, median_ms, table
from forms import FORMS

from panoexport import export, models
from panoexport.export.tracing import trace
from panoexport.runtime import Engine
from panoexport.runtime.evaluation.checks import ROOMS

_KERNELS_SHOWN = 5


class Built(NamedTuple):
    """`engine` and `kernels` are for a machine with a GPU and one without."""

    error: float
    engine: Path | None
    kernels: list[tuple[str, float]]


def half_graph(variant: str) -> tuple[export.Graph, Engine]:
    """The variant in FP16, and its plain form in PyTorch."""
    name, *forms = variant.split("+")
    model, card = blocks.create(name)
    with ExitStack() as patches:
        for form in forms:
            patches.enter_context(FORMS[form][1]())
        graph = export.Graph(trace(model, card), card)
    graph.card = replace(card, options={"variant": variant})  # so that each has its own kernel cache
    graph.to_half()
    return graph, Engine(models.TorchBackend(model.network, card, torch.device("cpu")))


def build(variant: str, folder: Path) -> Built:
    """Everything but the timing. Opening the engine here compiles its kernels into the cache."""
    torch.set_num_threads(1)
    graph, reference = half_graph(variant)
    path, largest = None, []
    if HAS_GPU:
        export.write_engine(graph, path := folder / f"{variant}.engine")
    else:
        from list_kernels import kernels

        largest = [(kernel.name, kernel.megabytes) for kernel in kernels(graph)]
    with Engine(path) if path else graph.run_like_gpu() as engine:
        output = next(iter(graph.card.outputs))
        tested, exact = (each.raw(ROOMS[0])[output] for each in (engine, reference))
    return Built(float(np.abs(tested - exact).mean() / np.abs(exact).mean()), path, largest)


def every_variant() -> Iterator[str]:
    for block in blocks.BLOCKS:
        yield block
        yield from (f"{block}+{form}" for form, (changed, _) in FORMS.items() if block in changed)


def report(variant: str, built: Built) -> list[object]:
    time_ms, costs, unit = None, built.kernels, "MB"
    if built.engine:
        with Engine(built.engine) as engine:
            time_ms, costs, unit = median_ms(engine.backend.replay), engine.backend.profile(10), "ms"
    worst = sorted(costs, key=lambda kernel: -kernel[1])[:_KERNELS_SHOWN]
    shown = "; ".join(f"{name.removeprefix('__myl_')[:40]} {cost:.3g} {unit}" for name, cost in worst)
    return [variant, time_ms, f"{built.error:.3%}", shown]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("variants", nargs="*", default=list(every_variant()))
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    arguments = parser.parse_args()
    for variant in arguments.variants:
        name, *forms = variant.split("+")
        if name not in (*blocks.BLOCKS, *models.ARCHITECTURES) or not set(forms) <= set(FORMS):
            parser.error(f"{variant} is unknown. Blocks: {', '.join(blocks.BLOCKS)}. Forms: {', '.join(FORMS)}")

    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(arguments.workers, get_context("spawn")) as pool:
            jobs = {variant: pool.submit(build, variant, Path(folder)) for variant in arguments.variants}
        # The workers have left, so each engine is timed alone. One that failed to build costs only its own row.
        rows = (
            [variant, None, "failed", repr(job.exception())] if job.exception() else report(variant, job.result())
            for variant, job in jobs.items()
        )
        table(["Variant", "ms", "Error", "Slowest kernels" if HAS_GPU else "Largest kernels"], rows)


if __name__ == "__main__":
    main()
