"""Counting a graph's multiply-adds: convolutions, matrix products and LSTMs."""

import math

import onnx_ir as ir


def _shape(value: ir.Value | None) -> tuple[int, ...]:
    assert value is not None and value.shape is not None
    return value.shape.numpy()


def multiply_adds(node: ir.Node) -> int:
    inputs = node.inputs
    match node.op_type:
        case "Conv":
            return math.prod(_shape(node.outputs[0])) * math.prod(_shape(inputs[1])[1:])
        case "ConvTranspose":
            return math.prod(_shape(inputs[0])) * math.prod(_shape(inputs[1])[1:])
        case "MatMul" | "Gemm":
            return math.prod(_shape(node.outputs[0])) * _shape(inputs[0])[-1]
        case "LSTM":
            return math.prod(_shape(inputs[0])[:2]) * sum(math.prod(_shape(weights)) for weights in inputs[1:3])
        case "StripeAttention":
            return 2 * math.prod(_shape(inputs[0])) * _shape(inputs[0])[-2]
    return 0
