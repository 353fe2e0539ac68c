"""The nodes of a graph that stay in FP32 whatever a measurement says, since FP16 is known to spoil them."""

import math

import numpy as np
import onnx_ir as ir

from .flow import inputs_of, shape_of, upstream, varying_values

_HALF = np.finfo(np.float16)
_LAYERS = {"Conv", "ConvTranspose", "Gemm", "LSTM", "GRU", "MatMul"}
#: The operators that may run in FP16. Sums, powers, logarithms, sines and whatever is unknown do not.
#: LayerNormalization is here because it keeps its statistics in FP32 by definition.
_MAY_BE_HALF = {
    *_LAYERS,
    *("Add", "Sub", "Mul", "Div", "Neg", "Abs", "Max", "Min", "Clip", "Where", "Einsum", "Softmax"),
    *("Relu", "LeakyRelu", "PRelu", "Elu", "Selu", "Erf", "Sigmoid", "HardSigmoid", "HardSwish", "Tanh"),
    *("BatchNormalization", "LayerNormalization", "AveragePool", "GlobalAveragePool", "MaxPool", "ReduceMax", "Resize"),
    *("Concat", "DepthToSpace", "SpaceToDepth", "Expand", "Flatten", "Identity", "Pad", "Reshape", "Slice", "Split"),
    *("Squeeze", "Tile", "Transpose", "Unsqueeze", "Gather", "GatherElements", "GatherND", "ScatterND"),
}
_STATISTICS = {"ReduceMean", "ReduceSum", "ReduceSumSquare", "ReduceL1", "ReduceL2"}
#: A product over so few terms turns or projects points; it is not a layer.
_MOST_COORDINATES = 4


def is_layer(node: ir.Node) -> bool:
    if node.op_type == "MatMul":
        return shape_of(node.inputs[0])[-1] > _MOST_COORDINATES
    return node.op_type in _LAYERS


def half_candidates(graph: ir.Graph) -> list[ir.Node]:
    """The nodes that are worth trying in FP16, in the graph's order."""
    varying = varying_values(graph)
    fragile = _before_first_layer(graph) | _coordinates(graph) | _statistics(graph, varying) | _head(graph)
    return [
        node
        for node in graph
        if node.op_type in _MAY_BE_HALF
        and node not in fragile
        and any(value in varying and value.dtype == ir.DataType.FLOAT for value in inputs_of(node))
        and all(map(_fits_half, inputs_of(node)))
    ]


def _before_first_layer(graph: ir.Graph) -> set[ir.Node]:
    """A camera's front end, and the picture's normalisation."""
    after: set[ir.Node] = set()
    for node in graph:
        if is_layer(node) or not after.isdisjoint(node.predecessors()):
            after.add(node)
    return set(graph) - after


def _coordinates(graph: ir.Graph) -> set[ir.Node]:
    """The arithmetic from a layer to a sampling grid, or to an index. Past 1024, FP16 has no fractions at all."""
    ends = [node.inputs[1] for node in graph if node.op_type == "GridSample"]
    for node in graph:
        makes_an_index = node.op_type == "Cast" and node.outputs[0].dtype in (ir.DataType.INT32, ir.DataType.INT64)
        if makes_an_index or node.op_type in ("Floor", "Ceil", "Round"):
            ends.append(node.inputs[0])
    return {node for node in upstream(ends, stop_at=is_layer) if not is_layer(node)}


def _statistics(graph: ir.Graph, varying: set[ir.Value]) -> set[ir.Node]:
    """A normalisation that is written out: squares, sums, what is made of sums alone, and the division by it."""
    found: set[ir.Node] = set()
    sums: set[ir.Value] = set()
    for node in graph:
        sources = [value for value in inputs_of(node) if value in varying]
        is_square = node.op_type == "Mul" and node.inputs[0] is node.inputs[1]
        if is_square or (node.op_type == "Div" and node.inputs[1] in varying):
            found.add(node)
        if node.op_type in _STATISTICS or (sources and sums.issuperset(sources) and not is_layer(node)):
            found.add(node)
            sums.update(node.outputs)
    return found


def _head(graph: ir.Graph) -> set[ir.Node]:
    """The last layer before each output, and everything after it."""
    return upstream(graph.outputs, stop_at=is_layer)


def _fits_half(value: ir.Value) -> bool:
    """False for a constant that would overflow, as a mask of -1e9 does, or vanish, as an epsilon of 1e-8 does."""
    if value.const_value is None or value.dtype != ir.DataType.FLOAT:
        return True
    largest = float(np.abs(value.const_value.numpy()).max(initial=0))
    is_epsilon = math.prod(shape_of(value)) == 1 and 0 < largest < _HALF.smallest_normal
    return largest <= float(_HALF.max) and not is_epsilon
