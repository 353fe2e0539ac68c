"""Which parts of a network its FP16 error comes from, on the CPU with a GPU's rounding.

python benchmarks/sensitivity.py MODEL [PICTURE]

Each row has one part in FP16 and the rest in FP32. Independent errors add as squares, so the last column is that
part's share of the whole. The parts to keep in FP32 are those with much of the error and little of the work.
"""

import re
import sys
from collections import defaultdict
from dataclasses import replace

import numpy as np
import onnx_ir as ir
from common import table

from panoexport import export
from panoexport.runtime.evaluation import checks


def parts_in_half(graph: export.Graph) -> dict[str, list[ir.Node]]:
    """The nodes that the FP16 conversion takes, by their module's path up to its first number."""
    half = graph.copy()
    half.to_half()
    halved = {node.name for node in half.model.graph if node.outputs[0].dtype == ir.DataType.FLOAT16}
    parts = defaultdict(list)
    for node in graph.model.graph:
        if node.name in halved and not export.passes.is_mark(node):
            module = str(node.name).rpartition("/")[0]
            parts[re.match(r"\D*\d*", module)[0] or "the rest"].append(node)
    return parts


def main(model: str, picture: str = str(checks.ROOMS[0])) -> None:
    graph = export.read_graph(model)
    export.passes.flatten(graph.model)
    ir.passes.common.ShapeInferencePass()(graph.model)
    graph.card = replace(graph.card, architecture="")  # so that no part is given FP32 sums yet
    output = next(iter(graph.card.outputs))
    exact = graph.run().raw(picture)[output]
    total = sum(map(export.multiply_adds, graph.model.graph))

    rows = []
    for name, nodes in parts_in_half(graph).items():
        trial = graph.copy()
        export.passes.mark_half(trial.model, {node.name for node in nodes})
        trial.to_half()
        error = trial.run_like_gpu().raw(picture)[output] - exact
        work = sum(map(export.multiply_adds, nodes)) / total
        rows.append((name, f"{work:.1%}", float(np.abs(error).max()), float(np.mean(error**2))))
    whole = sum(row[-1] for row in rows)
    headers = "Part", "Multiply-adds", f"Largest error in `{output}`", "Share of the error"
    table(headers, [(*row[:-1], f"{row[-1] / whole:.1%}") for row in rows])


if __name__ == "__main__":
    main(*sys.argv[1:])
