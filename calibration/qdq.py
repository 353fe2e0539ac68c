"""Before: a convolution or a linear layer in FP16 or FP32.
After: its input passes through a symmetric Quantize and Dequantize pair, and its weights are INT8 behind
a Dequantize with one scale per output channel. TensorRT turns that pattern into an INT8 kernel.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

from panoexport import export

from .layers import Layer

#: The first opset whose Quantize takes FP16, and the last before GridSample changed.
_OPSET = 19
#: FP16's smallest normal number; GPUs may flush a smaller scale to zero.
_SMALLEST_SCALE = 2.0**-14


class _Inserter:
    def __init__(self, graph: ir.Graph, ranges: Mapping[str, float]) -> None:
        self.graph, self.ranges = graph, ranges
        self.pairs: dict[tuple[ir.Value, str], ir.Value] = {}

    def _constant(self, name: str, array: NDArray) -> ir.Value:
        tensor = ir.tensor(array, name=name)
        value = ir.val(name, tensor.dtype, array.shape, const_value=tensor)
        self.graph.register_initializer(value)
        return value

    def _parameters(self, name: str, limit: NDArray, like: ir.Value) -> tuple[NDArray, list[ir.Value]]:
        assert like.dtype is not None
        scale = np.asarray(np.maximum(limit / 127, _SMALLEST_SCALE), like.dtype.numpy())
        zero = np.zeros(scale.shape, np.int8)
        return scale, [self._constant(f"{name}.scale", scale), self._constant(f"{name}.zero", zero)]

    def _node(self, kind: str, inputs: list[ir.Value], output: ir.Value, **attributes: int) -> ir.Value:
        self.graph.append(ir.node(kind, inputs, attributes, outputs=[output], name=output.name))
        return output

    def activation(self, value: ir.Value, source: str) -> ir.Value:
        """`value` rounded to the steps of the activation named `source`."""
        if (value, source) not in self.pairs:
            name = f"{value.name}.int8.{len(self.pairs)}"
            _, parameters = self._parameters(name, np.array(self.ranges[source]), value)
            steps = self._node("QuantizeLinear", [value, *parameters], ir.val(name, ir.DataType.INT8, value.shape))
            restored = ir.val(f"{name}.restored", value.dtype, value.shape)
            self.pairs[value, source] = self._node("DequantizeLinear", [steps, *parameters], restored)
        return self.pairs[value, source]

    def weights(self, node: ir.Node) -> ir.Value:
        value = node.inputs[1]
        assert value is not None and value.const_value is not None
        weights, name = value.const_value.numpy().astype(np.float32), f"{node.name}.weights"
        axis = 0 if node.op_type == "Conv" else weights.ndim - 1
        others = tuple(n for n in range(weights.ndim) if n != axis)
        scale, parameters = self._parameters(name, np.abs(weights).max(axis=others), value)
        steps = np.rint(weights / np.expand_dims(scale, others)).clip(-127, 127).astype(np.int8)
        restored = ir.val(f"{name}.restored", value.dtype, value.shape)
        return self._node("DequantizeLinear", [self._constant(name, steps), *parameters], restored, axis=axis)


def quantise(source: export.Graph, layers: Iterable[Layer], ranges: Mapping[str, float]) -> export.Graph:
    result = source.copy()
    graph = result.model.graph
    nodes, inserter = {node.name: node for node in graph}, _Inserter(graph, ranges)
    for layer in layers:
        node = nodes[layer.node]
        assert node.inputs[0] is not None
        node.replace_input_with(0, inserter.activation(node.inputs[0], layer.source))
        node.replace_input_with(1, inserter.weights(node))
        if layer.shortcut:
            add, name = nodes[layer.shortcut[0]], layer.shortcut[1]
            for index, value in enumerate(add.inputs):
                if value is not None and value.name == name:
                    add.replace_input_with(index, inserter.activation(value, name))
    graph.sort()
    ir.passes.common.RemoveUnusedNodesPass()(result.model)
    for body in (graph, *(function.graph for function in result.model.functions.values())):
        body.opset_imports[""] = _OPSET
    result.card = replace(source.card, precision="int8")
    return result
