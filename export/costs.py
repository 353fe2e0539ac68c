"""Counting a graph's multiply-adds: convolutions, matrix products and LSTMs."""

import math

import onnx_ir as ir

from .flow import shape_of


def multiply_adds(node: ir.Node) -> int:
    inputs = node.inputs
    match node.op_type:
        case "Conv":
            return math.prod(shape_of(node.outputs[0])) * math.prod(shape_of(inputs[1])[1:])
        case "ConvTranspose":
            return math.prod(shape_of(inputs[0])) * math.prod(shape_of(inputs[1])[1:])
        case "MatMul" | "Gemm":
            return math.prod(shape_of(node.outputs[0])) * shape_of(inputs[0])[-1]
        case "LSTM":
            return math.prod(shape_of(inputs[0])[:2]) * sum(math.prod(shape_of(weights)) for weights in inputs[1:3])
        case "StripeAttention":
            return 2 * math.prod(shape_of(inputs[0])) * shape_of(inputs[0])[-2]
    return 0
