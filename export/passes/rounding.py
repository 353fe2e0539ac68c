"""Before: a flattened FP16 graph, much of which ONNX Runtime's CPU provider would quietly compute in FP32.
After: an FP32 graph that rounds as a GPU does, so that a CPU can show what FP16 will cost.

Weights are FP16 values, and every result that the graph declares FP16 is rounded to FP16, overflow included.
TensorRT may also keep a product's running sum in FP16. That drift is modelled, by enlarging the last rounding error
to the size that all of them would reach. FP32 products round their inputs to TF32, as they do in an FP16 engine.
The result is an estimate of the error's size, and not the GPU's own numbers.
"""

import math

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import common

from ..costs import multiply_adds
from ..ops import Ops
from .float_sums import is_int8

FLOAT, HALF = ir.DataType.FLOAT, ir.DataType.FLOAT16
_PRODUCTS = {"Conv", "ConvTranspose", "Gemm", "MatMul"}
#: A tensor core adds this many products at a time.
_PRODUCTS_PER_STEP = 16
#: Operators that only move or choose values, and so add no rounding.
_EXACT = {
    *("Concat", "DepthToSpace", "Expand", "Flatten", "Gather", "Identity", "Pad", "Reshape", "Slice", "Split"),
    *("Squeeze", "Tile", "Transpose", "Unsqueeze", "Abs", "Max", "MaxPool", "Min", "Neg", "ReduceMax", "Relu"),
}


def round_like_gpu(model: ir.Model) -> None:
    common.ShapeInferencePass()(model)
    graph = model.graph
    for value in graph.initializers.values():
        if value.dtype == HALF and value.const_value is not None:
            value.const_value = ir.tensor(value.const_value.numpy().astype(np.float32), name=value.name)
            value.type = ir.TensorType(FLOAT)
    for number, node in enumerate(list(graph)):
        results = [value for value in node.outputs if value.dtype == HALF]
        for value in results:
            value.type = ir.TensorType(FLOAT)
        op = Ops(f"rounding.{number}")
        if not results and node.op_type in _PRODUCTS and node.outputs[0].dtype == FLOAT:
            for index, factor in enumerate(node.inputs[:2]):
                node.replace_input_with(index, _as_tf32(op, factor))
            graph.insert_before(node, op.nodes)
        if not results or node.op_type in _EXACT:
            continue
        if node.op_type == "Cast":
            node.attributes["to"] = ir.AttrInt64("to", FLOAT)
        stepwise = _is_plain_lstm(node)
        for value in results[:1] if stepwise else results:
            readers = list(value.uses())
            rounded = _stepwise_lstm(op, node) if stepwise else _rounded(op, value, _terms(node))
            rounded.type, rounded.shape = value.type, value.shape
            for reader, index in readers:
                reader.replace_input_with(index, rounded)
        graph.insert_after(node, op.nodes)
    common.RemoveUnusedNodesPass()(model)


def _terms(node: ir.Node) -> int:
    """How many products each result of a convolution or a matrix product adds up."""
    if node.op_type not in _PRODUCTS or is_int8(node):
        return 1
    outputs = node.outputs[0].shape
    assert outputs is not None
    return multiply_adds(node) // math.prod(outputs.numpy())


def _rounded(op: Ops, x: ir.Value, terms: int = 1) -> ir.Value:
    """`x` in FP16, as the sum of that many products."""
    rounded = op.Cast(op.Cast(x, to=HALF), to=FLOAT)
    steps = terms / _PRODUCTS_PER_STEP
    if steps <= 1:
        return rounded
    # Independent errors add as squares, and the running sum is on average half as large, in square, as the last.
    growth = math.sqrt((steps + 1) / 2)
    return op.Add(x, op.Mul(op.Sub(rounded, x), growth))


def _as_tf32(op: Ops, x: ir.Value | None) -> ir.Value:
    """`x` with FP16's ten bits of mantissa and FP32's range, by Veltkamp's splitting."""
    scaled = op.Mul(x, 2.0**13 + 1)
    return op.Sub(scaled, op.Sub(scaled, x))


def _is_plain_lstm(node: ir.Node) -> bool:
    """Whether it is an LSTM as PyTorch exports one: with biases and first states, and only its sequence read."""
    if node.op_type != "LSTM" or len(node.inputs) != 7 or None in (node.inputs[3], *node.inputs[5:]):
        return False
    return not any(state.uses() for state in node.outputs[1:])


def _stepwise_lstm(op: Ops, lstm: ir.Node) -> ir.Value:
    """The LSTM's sequence [N, directions, B, C], with the gates and both states rounded at every step."""
    x, input_weights, state_weights, biases, _, first_hidden, first_cell = lstm.inputs
    directions = {"forward": [0], "reverse": [1], "bidirectional": [0, 1]}
    sequences = []
    for index, backwards in enumerate(directions[lstm.attributes.get_string("direction", "forward")]):
        weights, recurrent, bias, hidden, cell = (
            op.Gather(value, index, axis=0)
            for value in (input_weights, state_weights, biases, first_hidden, first_cell)
        )
        bias = op.ReduceSum(op.Reshape(bias, [2, -1]), [0], keepdims=0)
        projected = _rounded(op, op.Add(op.MatMul(x, op.Transpose(weights)), bias))  # [N, B, 4C]
        attributes = {
            "body": _lstm_step(f"{op.prefix}.step{index}", op.Transpose(recurrent)),
            "num_scan_inputs": 1,
            "scan_input_directions": [backwards],
            "scan_output_directions": [backwards],
        }
        scan = op.node("Scan", [hidden, cell, projected], attributes, num_outputs=3)
        sequences.append(op.Unsqueeze(scan.outputs[2], [1]))
    return op.Concat(*sequences, axis=1)


def _lstm_step(name: str, recurrent: ir.Value) -> ir.Graph:
    """(hidden, cell, projected input) to (hidden, cell, output), with ONNX's order of gates."""
    op = Ops(name)
    hidden, cell, projected = (ir.val(f"{name}.{part}", FLOAT) for part in ("hidden", "cell", "projected"))
    gates = _rounded(op, op.Add(projected, _rounded(op, op.MatMul(hidden, recurrent))))
    admit, show, keep, candidate = op.node("Split", [gates], {"axis": -1, "num_outputs": 4}, num_outputs=4).outputs
    admit, show, keep = (_rounded(op, op.Sigmoid(gate)) for gate in (admit, show, keep))
    new_cell = _rounded(op, op.Add(op.Mul(keep, cell), op.Mul(admit, _rounded(op, op.Tanh(candidate)))))
    new_hidden = _rounded(op, op.Mul(show, _rounded(op, op.Tanh(new_cell))))
    outputs = [new_hidden, new_cell, op.Identity(new_hidden)]
    for value in outputs:
        value.type = ir.TensorType(FLOAT)
    return ir.Graph([hidden, cell, projected], outputs, nodes=op.nodes, name=name)
