"""Activation ranges, from ONNX Runtime's histogram collectors, in memory that does not grow."""

import contextlib
import io
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray
from onnxruntime.quantization.calibrate import HistogramCollector

from panoexport import export
from panoexport.runtime import InputError

METHODS = "max", "percentile", "entropy"
_PERCENTILE = 99.999
#: Values kept of each activation, over all the pictures. Whole activations would be gigabytes a picture.
_SAMPLES = 2**19


def _with_probes(source: export.Graph, names: Sequence[str], samples: int) -> export.Graph:
    """A graph whose outputs are, for each activation, its largest size followed by an even sample of it."""
    probed, batch = source.copy(), source.card.batch
    graph, tape = probed.model.graph, ir.tape.Tape(probed.model.graph)
    values = ir.convenience.create_value_mapping(graph)

    def integers(*numbers: int) -> ir.Value:
        return tape.op("Constant", [], {"value_ints": list(numbers)})

    graph.outputs.clear()
    for name in names:
        shape = values[name].shape
        assert shape is not None
        size = math.prod(shape.numpy()) // batch
        # A stride that shares no factor with the shape visits every channel, row and column.
        stride = next(n for n in range(max(1, size // samples), size + 2) if math.gcd(n, size) == 1)
        flat = tape.op("Reshape", [values[name], integers(batch, size)])
        largest = tape.op("ReduceMax", [tape.op("Abs", [flat]), integers(1)])
        sample = tape.op("Slice", [flat, integers(0), integers(size), integers(1), integers(stride)])
        output = ir.val(f"probe.{name}", ir.DataType.FLOAT, [batch, 1 + -(-size // stride)])
        graph.outputs.append(tape.op("Concat", [largest, sample], {"axis": 1}, output=output))
    ir.passes.Sequential(ir.passes.common.RemoveUnusedNodesPass(), ir.passes.common.NameFixPass())(probed.model)
    probed.card = replace(source.card, outputs={f"probe.{name}": "probe" for name in names})
    return probed


def measure_ranges(
    source: export.Graph, names: Sequence[str], frames: Iterable[NDArray], count: int, method: str, device: str
) -> dict[str, float]:
    """The size at which each named activation of an FP32 graph is clipped, from `count` frames."""
    if method not in METHODS:
        raise InputError(f"unknown method {method!r}; choose from {', '.join(METHODS)}")
    frames, batch = iter(frames), source.card.batch
    rows: dict[str, list[NDArray]] = {name: [] for name in names}
    with _with_probes(source, names, _SAMPLES // count).run(device) as engine:
        while some := list(islice(frames, batch)):
            for name, probe in zip(names, engine.raw((some * batch)[:batch]).values()):
                rows[name].append(probe)
    return {name: _clip_at(np.concatenate(rows.pop(name)), method) for name in names}


def _clip_at(probes: NDArray, method: str) -> float:
    largest = float(probes[:, 0].max())
    if method == "max" or not probes[:, 1:].any():
        return largest
    collector = HistogramCollector(method, True, 1024, 256, _PERCENTILE, "same")
    with contextlib.redirect_stdout(io.StringIO()):  # it narrates, and stdout is for results
        collector.collect({"activation": [probes[:, 1:]]})
        return float(np.abs(collector.compute_collection_result()["activation"][:2]).max())
