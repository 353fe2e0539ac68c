"""Deciding which nodes may be FP16, for a graph whose network does not say so itself.

Rules keep the fragile steps in FP32 (see `fragile`), and so does a run that finds values near FP16's limit. If the
rest is still too far from FP32, the parts that do most harm for their work go back to FP32 until it is not.
"""

from bisect import bisect_left
from collections.abc import Callable, Collection
from functools import cache
from itertools import chain
from typing import TYPE_CHECKING, Any

import onnx_ir as ir
import onnxruntime

from panoexport.runtime import preprocess, progress
from panoexport.runtime.backends import host_inputs, ort
from panoexport.runtime.evaluation import differences

from . import passes
from .costs import multiply_adds
from .flow import inputs_of
from .fragile import half_candidates, is_layer
from .ops import Ops
from .search import Judge, room_frames, worst_first

if TYPE_CHECKING:
    from .graphs import Graph

#: The search uses only this much of the check's limit, which leaves room for other pictures and for a real GPU.
_SHARE_OF_LIMIT = 0.7
#: A quarter of FP16's largest number, for the same reason.
_LARGEST_SAFE = 16376.0
#: How many groups the nodes that are still in FP32 are tried in, round after round.
_GROUPS = 8, 16, 24
#: No further round is worth its time once less of the work than this is left to win.
_NEGLIGIBLE = 0.03
#: With less of the work than this in FP16, the user is warned.
_WORTHWHILE = 0.5


def place_precision(graph: "Graph") -> differences.Difference:
    """Give an FP32 graph its precision marks, and return how far they take it from FP32, with a GPU's rounding."""
    passes.flatten(graph.model)
    ir.passes.common.ShapeInferencePass()(graph.model)
    body = graph.model.graph
    frames = room_frames(graph.card)
    with progress.step("Measuring the FP32 graph"):
        large = _large_values(graph, frames[0])
        judge = Judge(graph.run(), frames, differences.LIMITS["fp16"])
    candidates = [
        node
        for node in half_candidates(body)
        if large.isdisjoint(value.name for value in (*inputs_of(node), *node.outputs))
    ]

    @cache
    def trial(names: frozenset[str], pictures: int) -> differences.Difference:
        marked = graph.copy()
        passes.mark_half(marked.model, names)
        marked.to_half_as_marked()
        return judge(marked.run_like_gpu(), pictures)

    def harm(nodes: list[ir.Node]) -> float:
        return trial(_names(nodes), 1).share_of_limit

    def is_close(nodes: list[ir.Node]) -> bool:
        difference = trial(_names(_joined_to_layers(nodes)), len(frames))
        progress.log.info("With %d of %d nodes in FP16, %s", len(nodes), len(body), difference)
        return difference.share_of_limit <= _SHARE_OF_LIMIT

    total = max(1, _work(body))
    chosen = _joined_to_layers(_search(candidates, is_close, harm, _NEGLIGIBLE * total))
    difference, share = trial(_names(chosen), len(frames)), _work(chosen) / total
    passes.mark_half(graph.model, _names(chosen))
    if share >= _WORTHWHILE:
        progress.log.info("%.1f%% of the multiply-adds are in FP16", 100 * share)
    else:
        progress.log.warning("only %.1f%% of the multiply-adds are in FP16, so expect little gain", 100 * share)
    return difference


def _names(nodes: Collection[ir.Node]) -> frozenset[str]:
    return frozenset(str(node.name) for node in nodes)


def _work(nodes: Collection[ir.Node]) -> int:
    return sum(map(multiply_adds, nodes))


def _search(
    candidates: list[ir.Node],
    is_close: Callable[[list[ir.Node]], bool],
    harm: Callable[[list[ir.Node]], float],
    negligible_work: float,
) -> list[ir.Node]:
    """As much of `candidates` as stays close to FP32. Each round looks again, in smaller groups, at what was left."""
    if not candidates or is_close(candidates):
        return candidates
    chosen: list[ir.Node] = []
    left = candidates
    for trials in _GROUPS:
        groups = worst_first(left, harm, multiply_adds, trials)
        choices = [[*chosen, *chain(*groups[dropped:])] for dropped in range(len(groups) + 1)]
        chosen = choices[bisect_left(choices, True, lo=1, hi=len(groups), key=is_close)]
        taken = set(chosen)
        were_single_nodes = len(left) <= trials
        left = [node for node in left if node not in taken]
        if were_single_nodes or _work(left) <= negligible_work:
            break
    return chosen


def _joined_to_layers(nodes: Collection[ir.Node]) -> set[ir.Node]:
    """Without the islands that hold no layer, where FP16 would add two casts and save nothing."""
    apart = set(nodes)
    pending = [node for node in nodes if is_layer(node)]
    while pending:
        node = pending.pop()
        if node in apart:
            apart.remove(node)
            pending += [*node.predecessors(), *node.successors()]
    return set(nodes) - apart


def _large_values(graph: "Graph", picture: Any) -> set[str]:
    """The names of the FP32 values that come near FP16's limit on this picture."""
    model = graph.model.clone()
    body = model.graph
    names: list[str] = []
    peaks: list[ir.Value] = []
    for node in list(body):
        for value in node.outputs:
            if value.dtype == ir.DataType.FLOAT and value.uses():
                op = Ops(f"peak.{len(peaks)}")
                peaks.append(op.ReduceMax(op.Reshape(op.Abs(value), [-1])))
                names.append(str(value.name))
                body.insert_after(node, op.nodes)
    op = Ops("peaks")
    body.outputs[:] = [op.Concat(*peaks, axis=0)]
    body.outputs[0].type = ir.TensorType(ir.DataType.FLOAT)
    body.extend(op.nodes)

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    # In the order written, so that each value is measured and freed at once. The default would keep them all.
    options.execution_order = onnxruntime.ExecutionOrder.PRIORITY_BASED
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.enable_mem_pattern = options.enable_mem_reuse = False
    session = onnxruntime.InferenceSession(ir.to_proto(model).SerializeToString(), options, providers=[ort.CPU])
    prepared = preprocess.prepare(picture, graph.card, preprocess.Request(up="level", checks=False))
    (measured,) = session.run(None, host_inputs(graph.card, [prepared.frame], [prepared.rotation]))
    return {name for name, peak in zip(names, measured) if peak > _LARGEST_SAFE}
