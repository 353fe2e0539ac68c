"""Before `pack`: an FP32 weight.
After: 8-bit steps, then Cast, Mul and Add, which give that weight back. The file shrinks to a quarter, and still
computes in FP32, since a runtime folds those three nodes as it loads.
"""

import numpy as np
import onnx_ir as ir
from numpy.typing import NDArray

_PACKED = "packed."


def pack(graph: ir.Graph, weight: ir.Value, steps: NDArray, scale: NDArray, offset: NDArray) -> None:
    """Store one initializer as `steps * scale + offset`: int8 of its own shape, and two float32 that broadcast."""

    def initializer(role: str, array: NDArray) -> ir.Value:
        name = f"{_PACKED}{weight.name}.{role}"
        value = ir.val(name, const_value=ir.tensor(np.ascontiguousarray(array), name=name))
        graph.register_initializer(value)
        return value

    cast = ir.node("Cast", [initializer("steps", steps)], {"to": ir.DataType.FLOAT})
    multiply = ir.node("Mul", [cast.outputs[0], initializer("scale", scale)])
    add = ir.node("Add", [multiply.outputs[0], initializer("offset", offset)])
    for node in (cast, multiply, add):
        node.name = node.outputs[0].name = f"{_PACKED}{weight.name}.{node.op_type}"
        node.outputs[0].type, node.outputs[0].shape = weight.type, weight.shape
    weight.replace_all_uses_with(add.outputs[0])
    del graph.initializers[str(weight.name)]
    add.outputs[0].name = weight.name
    graph.insert_before(graph[0], [cast, multiply, add])


def unpack(model: ir.Model) -> None:
    """Make every packed weight a plain FP32 initializer again."""
    graph = model.graph
    for node in [node for node in graph if (node.name or "").startswith(_PACKED)]:
        inputs = [value for value in node.inputs if value is not None]
        arrays = [value.const_value.numpy().astype(np.float32) for value in inputs if value.const_value is not None]
        array = {"Cast": np.asarray, "Mul": np.multiply, "Add": np.add}[node.op_type](*arrays)  # type: ignore[operator]
        (result,) = node.outputs
        tensor = ir.tensor(array, name=result.name)
        weight = ir.Value(name=result.name, type=result.type, shape=result.shape, const_value=tensor)
        result.replace_all_uses_with(weight)
        graph.remove(node, safe=True)
        for value in inputs:
            del graph.initializers[str(value.name)]
        graph.register_initializer(weight)
