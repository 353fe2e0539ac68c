"""Before: a GridSample of a few taps for each pixel, multiplied by weights, and a ReduceSum over the taps.
After: the taps lie along the GridSample's rows, and its slices are multiplied and added.

That is how our own spherical operator is written, since TensorRT makes a far slower kernel of the ReduceSum.
"""

import math
from functools import reduce

import onnx_ir as ir

from ..flow import replace_node, shape_of
from ..ops import Ops

_MOST_TAPS = 16
_VIEWS = {"Flatten", "Reshape", "Squeeze", "Unsqueeze"}


def unroll_taps(model: ir.Model) -> None:
    """Every value must have its shape."""
    for node in [node for node in model.graph if node.op_type == "ReduceSum"]:
        op = Ops(f"{node.name}.taps")
        if (result := _unrolled(op, node)) is not None:
            replace_node(node, op.nodes, result)


def _private_producer(value: ir.Value | None) -> ir.Node | None:
    """The node that makes `value`, if only one node reads it."""
    return value.producer() if value is not None and len(value.uses()) == 1 else None


def _sampler(value: ir.Value | None) -> ir.Node | None:
    """The GridSample whose result `value` is, in whatever shape."""
    node = _private_producer(value)
    while node is not None and (node.op_type in _VIEWS or (node.op_type == "Concat" and len(node.inputs) == 1)):
        node = _private_producer(node.inputs[0])
    return node if node is not None and node.op_type == "GridSample" else None


def _unrolled(op: Ops, total: ir.Node) -> ir.Value | None:
    """None for a ReduceSum that is not over sampled taps."""
    product, axes = _private_producer(total.inputs[0]), total.inputs[-1]
    if product is None or product.op_type != "Mul" or axes is None or axes.const_value is None:
        return None
    taps, weights = product.inputs if _sampler(product.inputs[0]) else product.inputs[::-1]
    sampler, shape = _sampler(taps), shape_of(product.outputs[0])
    if sampler is None or axes.const_value.size != 1 or shape_of(taps) != shape:
        return None

    axis = axes.const_value.numpy().item() % len(shape)
    count, after = shape[axis], math.prod(shape[axis + 1 :])
    maps, _, *positions = shape_of(sampler.outputs[0])
    weight_axis = axis - len(shape)  # counted from the end, as broadcasting does
    taps_are_positions = len(positions) == 2 and math.prod(positions) % (count * after) == 0
    weights_differ = len(shape_of(weights)) >= -weight_axis and shape_of(weights)[weight_axis] == count
    if not (2 <= count <= _MOST_TAPS and taps_are_positions and weights_differ):
        return None

    values, grid = sampler.inputs
    by_tap = op.Transpose(op.Reshape(grid, [maps, -1, count, after, 2]), perm=[0, 2, 1, 3, 4])
    attributes = {name: attribute.value for name, attribute in sampler.attributes.items()}
    sampled = op.GridSample(values, op.Reshape(by_tap, [maps, count, -1, 2]), **attributes)  # [N, D, K, P]
    one_tap = [*shape[:axis], *shape[axis + 1 :]]
    products = [
        op.Mul(op.Reshape(op.slice(sampled, 2, tap, tap + 1), one_tap), op.Gather(weights, tap, axis=weight_axis))
        for tap in range(count)
    ]
    return op.Reshape(reduce(op.Add, products), list(shape_of(total.outputs[0])))
