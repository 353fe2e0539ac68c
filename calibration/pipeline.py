"""From an FP32 export and some pictures to an INT8 file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import onnx

from panoexport import export
from panoexport.runtime import InputError, files, progress
from panoexport.runtime.description import Arch
from panoexport.runtime.evaluation import checks, differences

from . import budget as budgets
from .dataset import CalibrationSet
from .layers import Layer, find_layers
from .qdq import quantise
from .ranges import measure_ranges
from .report import Report, compare_speed

#: Multiply-adds to spend on trying each layer alone: a small model can afford more pictures.
_RANKING_WORK = 10**11


def calibrate(
    model: files.PathLike,
    images: files.PathLike,
    output: files.PathLike | None = None,
    *,
    method: str = "percentile",
    budget: differences.Limits = differences.LIMITS["int8"],
    arch: Arch = None,
    device: str = "auto",
) -> Report:
    """Write `<stem>.int8.onnx`, but only if it stays within `budget` on pictures that were held back."""
    full = export.read_graph(model, arch)
    if full.card.precision != "fp32":
        state = "already quantised" if full.card.precision == "int8" else "FP16"
        raise InputError(f"{model} is {state}; calibrate the FP32 export, which the result is judged against")
    if full.card.lenses is not None:
        raise InputError(f"{model} takes raw fisheye frames: calibrate a plain export, and add --lenses to the result")
    dataset = CalibrationSet(Path(images), full.card)
    recipe = f"{method}, depth {budget.depth:g}, IoU {budget.iou:g}, pictures {dataset.digest}"
    card = replace(full.card, precision="int8", calibration=recipe)
    path = export.names.target(model, output, card, "onnx")

    full.mark_precision()  # first, so that both graphs have the same values
    half = full.copy()
    half.to_half_as_marked()
    layers = find_layers(half.model.graph)
    total = sum(map(export.multiply_adds, full.model.graph))
    names = list(dict.fromkeys(name for layer in layers for name in (layer.source, *(layer.shortcut or ())[1:])))
    frames = progress.track(dataset.for_ranges(), "Measuring ranges", dataset.count)
    ranges = measure_ranges(full, names, frames, dataset.count, method, device)
    alignment = checks.usual_alignment(card)
    on_held_out = export.search.Judge(full.run(device), dataset.for_judging(), budget, alignment)

    def trial(some: Sequence[Layer]) -> differences.Difference:
        with progress.step(f"Trying {len(some)} of {len(layers)} layers in INT8"):
            return on_held_out(quantise(half, some, ranges).run(device))

    def rank() -> list[Layer]:
        count = min(max(_RANKING_WORK // total, 3), 16)
        on_few = export.search.Judge(full.run(device), dataset.for_ranking(count), budget, alignment)
        return budgets.worst_first(layers, lambda some: on_few(quantise(full, some, ranges).run(device)).share_of_limit)

    chosen, difference = budgets.fit(layers, total, trial, rank)
    result = quantise(half, chosen, ranges)
    result.card = card
    data = result.to_bytes()
    onnx.checker.check_model(data, full_check=True)
    files.write_bytes(path, data)
    sizes = {"fp32": len(full.to_bytes()), "fp16": len(half.to_bytes()), "int8": len(data)}
    return Report(
        path,
        method,
        len(dataset.used),
        len(dataset.held_out),
        difference,
        sum(layer.multiply_adds for layer in chosen) / total,
        [layer.node for layer in layers if layer not in chosen],
        {name: size / 1e6 for name, size in sizes.items()},
        compare_speed(half, result, device),
    )
