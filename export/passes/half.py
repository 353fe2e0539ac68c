"""Before: an FP32 graph whose `to_half` Casts do nothing.
After: they cast to FP16, and so does everything downstream of them until the next `to_float` Cast.

Weights take the type of the activations that they meet. Sampling coordinates, score normalisation, the
mask logit and the heads lie between a `to_float` and a `to_half`, so they stay in FP32.
"""

import numpy as np
import onnx_ir as ir
from onnx_ir.passes import common

from panoexport.runtime import InputError

from .marks import HALF_MARK

FLOAT, HALF = ir.DataType.FLOAT, ir.DataType.FLOAT16


class ToHalf(ir.passes.InPlacePass):
    def call(self, model: ir.Model) -> ir.passes.PassResult:
        graph = model.graph
        for node in (node for body in (graph, *model.functions.values()) for node in body):
            if (node.name or "").startswith(HALF_MARK):
                node.attributes["to"] = ir.AttrInt64("to", HALF)

        half: set[ir.Value] = set()
        converted: dict[ir.Value, ir.Value] = {}
        for node in list(graph):
            if node.op_type == "Cast":
                if node.attributes["to"].as_int() == HALF:
                    half.update(node.outputs)
            elif not half.isdisjoint(node.inputs):
                half.update(value for value in node.outputs if value.dtype == FLOAT)
                # Our operators take their tables in FP32, and a Resize takes its scales so.
                for index, value in enumerate(() if node.domain or node.op_type == "Resize" else node.inputs):
                    if value is not None and value.dtype == FLOAT and value not in half:
                        if value not in converted:
                            converted[value] = _halved(value, node, graph)
                        node.replace_input_with(index, converted[value])
        for value in half:
            value.type = ir.TensorType(HALF)
        common.RemoveUnusedNodesPass()(model)
        return ir.passes.PassResult(model, bool(half))


def _halved(value: ir.Value, user: ir.Node, graph: ir.Graph) -> ir.Value:
    result = ir.Value(name=f"{value.name}.fp16", type=ir.TensorType(HALF), shape=value.shape)
    if value.const_value is None:
        graph.insert_before(user, ir.node("Cast", [value], {"to": HALF}, outputs=[result], name=f"{result.name}.cast"))
        return result
    weights = value.const_value.numpy()
    if np.abs(weights).max(initial=0) > np.finfo(np.float16).max:
        raise InputError(f"the weights of {user.name} are too large for FP16; use FP32")
    result.const_value = ir.tensor(weights.astype(np.float16), name=result.name)
    graph.register_initializer(result)
    return result
