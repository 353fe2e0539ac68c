"""Before `pack`: FP32 weights.
After: FP16 weights, each behind a Cast back to FP32. The file halves, and still computes in FP32.
"""

import numpy as np
import onnx_ir as ir

_PACKED = "packed."


def pack(model: ir.Model) -> None:
    graph = model.graph
    for value in list(graph.initializers.values()):
        assert value.const_value is not None
        if value.dtype == ir.DataType.FLOAT and value.const_value.size >= 8192:
            name = _PACKED + str(value.name)
            stored = ir.val(name, const_value=ir.tensor(value.const_value.numpy().astype(np.float16), name=name))
            stored.type, stored.shape = ir.TensorType(ir.DataType.FLOAT16), value.shape
            _swap(graph, value, stored)
            cast = ir.node("Cast", [stored], {"to": ir.DataType.FLOAT}, name=name)
            cast.outputs[0].name, cast.outputs[0].type, cast.outputs[0].shape = (value.name, value.type, value.shape)
            value.replace_all_uses_with(cast.outputs[0])
            graph.insert_before(graph[0], cast)


def unpack(model: ir.Model) -> None:
    graph = model.graph
    for node in [node for node in graph if (node.name or "").startswith(_PACKED)]:
        stored, cast = node.inputs[0], node.outputs[0]
        assert stored is not None and stored.const_value is not None
        tensor = ir.tensor(stored.const_value.numpy().astype(np.float32), name=cast.name)
        value = ir.Value(name=cast.name, type=cast.type, shape=cast.shape, const_value=tensor)
        cast.replace_all_uses_with(value)
        graph.remove(node, safe=True)
        _swap(graph, stored, value)


def _swap(graph: ir.Graph, old: ir.Value, new: ir.Value) -> None:
    del graph.initializers[str(old.name)]
    graph.register_initializer(new)
