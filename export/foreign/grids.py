"""Before: sampling grids, and the positions in a mask, worked out in every run from constants alone.
After: they are stored. That removes their trigonometry, and gives a fixed shape to whatever a fixed mask selects.
"""

import math

import onnx_ir as ir
from onnx_ir.passes import common

from panoexport.runtime.backends import ort

from ..flow import inputs_of, upstream, varying_values

_LAYERS = {"Conv", "Gemm", "MatMul"}
#: A larger part of a learned grid is left for load time, as it is usually a small table that is repeated.
_MOST_NUMBERS = 2**22


def _is_small(value: ir.Value) -> bool:
    return value.shape is not None and value.shape.is_static() and math.prod(value.shape.numpy()) <= _MOST_NUMBERS


def fold_grids(model: ir.Model) -> bool:
    """Returns whether there was anything to fold."""
    graph = model.graph
    varying = varying_values(graph)
    wanted = [node.inputs[1] for node in graph if node.op_type == "GridSample"]
    # A learned grid is a constant one plus offsets.
    steps = upstream(wanted, stop_at=lambda node: node.op_type in _LAYERS or varying.isdisjoint(node.inputs))
    learned = [node for node in graph if node in steps and not varying.isdisjoint(node.inputs)]
    wanted += [value for node in learned for value in inputs_of(node) if _is_small(value)]
    # The usual folding stops at these: one may grow its input, and the other has several results.
    wanted += [value for node in graph if node.op_type in ("NonZero", "Split") for value in node.outputs]
    fixed = [value for value in dict.fromkeys(wanted) if value is not None and value not in varying]
    values = [value for value in fixed if value.producer() is not None and value.uses()]
    if not values:
        return False

    alone = model.clone()
    by_name = ir.convenience.create_value_mapping(alone.graph)
    alone.graph.outputs[:] = [by_name[str(value.name)] for value in values]
    common.RemoveUnusedNodesPass()(alone)
    alone.graph.inputs.clear()
    arrays = ort.session(ir.to_proto(alone).SerializeToString()).run(None, {})
    for value, array in zip(values, arrays):
        tensor = ir.tensor(array, name=f"{value.name}.folded")
        stored = ir.val(tensor.name, tensor.dtype, array.shape, const_value=tensor)
        graph.register_initializer(stored)
        value.replace_all_uses_with(stored)
    common.RemoveUnusedNodesPass()(model)
    return True
