"""Before: standard operators of any opset.
After: the same computation in ours.

ONNX's converter goes up. It cannot come down, which PyTorch's default exports need, so that is done here.
"""

import math
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from panoexport.runtime import InputError
from panoexport.runtime.errors import first_line

from ..flow import replace_node
from ..ops import Ops
from ..passes import OPSET

_ADVICE = f"export it again with opset_version={OPSET}"
#: Before this, Resize did not say where its pixels' centres are.
_OLDEST = 11
_SAMPLING_MODES = {"linear": "bilinear", "cubic": "bicubic"}


def raise_opset(model: onnx.ModelProto) -> onnx.ModelProto:
    version = max((entry.version for entry in model.opset_import if entry.domain in ("", "ai.onnx")), default=0)
    if version < _OLDEST:
        raise InputError(f"the graph's opset is {version}, and {_OLDEST} is the oldest that is read: {_ADVICE}")
    try:
        return onnx.version_converter.convert_version(model, OPSET) if version < OPSET else model
    except (RuntimeError, onnx.version_converter.ConvertError) as error:
        raise InputError(f"the graph's opset {version} cannot be raised ({first_line(error)}): {_ADVICE}") from error


def lower_opset(model: ir.Model) -> None:
    """Constants must have been folded, so that a Pad's widths are known."""
    graph = model.graph
    for node in [node for node in graph if not node.domain]:
        op, mode = Ops(str(node.name)), node.attributes.get("mode")
        if node.op_type == "Gelu":
            result = gelu(op, node.inputs[0], node.attributes.get_string("approximate", "none"))
            replace_node(node, op.nodes, result)
        elif node.op_type == "Pad" and mode and mode.value == "wrap":
            replace_node(node, op.nodes, _wrap(op, node))
        else:
            if node.op_type == "GridSample" and mode:
                node.attributes["mode"] = ir.AttrString("mode", _SAMPLING_MODES.get(mode.value, mode.value))
            _drop_newer_attributes(node, graph.opset_imports[""])
    graph.opset_imports[""] = OPSET


def _drop_newer_attributes(node: ir.Node, version: int) -> None:
    """An attribute that our opset lacks can go if it has its default value."""
    try:
        ours, theirs = (onnx.defs.get_schema(node.op_type, each).attributes for each in (OPSET, version))
    except onnx.defs.SchemaError:
        raise InputError(f"{node.op_type} ({node.name}) is not an operator of opset {OPSET}: {_ADVICE}") from None
    for name in [name for name in node.attributes if name not in ours]:
        value = node.attributes.pop(name).value
        if name == "dilations":
            is_default = set(value) == {1}
        else:
            is_default = name in theirs and value == ir.serde.deserialize_attribute(theirs[name].default_value).value
        if not is_default:
            raise InputError(f"{node.op_type} ({node.name}) has a {name}, which opset {OPSET} lacks: {_ADVICE}")


def gelu(op: Any, x: Any, approximate: str) -> Any:
    """In the order of operations that ONNX Runtime and TensorRT recognise and fuse. `op` makes the nodes."""

    def number(value: float) -> Any:
        return op.Constant(value_float=value)

    if approximate == "tanh":
        bent = op.Mul(x, op.Add(op.Mul(op.Mul(x, number(0.044715)), x), number(1.0)))
        gate = op.Tanh(op.Mul(bent, number(math.sqrt(2 / math.pi))))
    else:
        gate = op.Erf(op.Div(x, number(math.sqrt(2))))
    return op.Mul(op.Mul(x, op.Add(gate, number(1.0))), number(0.5))


def _wrap(op: Ops, pad: ir.Node) -> ir.Value:
    """Circular padding, as slices that are joined on."""
    x, widths, _, axes = (*pad.inputs, None, None)[:4]
    assert x is not None and widths is not None
    if widths.const_value is None or (axes is not None and axes.const_value is None):
        raise InputError(f"the widths of the circular padding {pad.name} are not fixed: {_ADVICE}")
    before, after = np.split(widths.const_value.numpy(), 2)
    numbers = range(len(before)) if axes is None or axes.const_value is None else axes.const_value.numpy()
    for axis, first, last in zip(numbers, before, after):
        left = [op.slice(x, axis, -first, 2**31 - 1)] if first else []
        right = [op.slice(x, axis, 0, last)] if last else []
        if left or right:
            x = op.Concat(*left, x, *right, axis=int(axis))
    return op.Identity(x)
