"""From a PyTorch model to an ONNX graph. This is the only part of the folder that needs torch."""

import logging
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import onnx_ir as ir
import torch
from onnxscript import opset18 as op
from torch import Tensor, nn

from panoexport import models
from panoexport.models.layers import operators, precision
from panoexport.runtime import Card

from . import passes


class _Call(nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, inputs: Sequence[Tensor]) -> Any:
        return self.function(*inputs)


def _gelu(x: Any, approximate: str = "none") -> Any:
    """Exact GELU, in the order of operations that ONNX Runtime and TensorRT recognise and fuse."""
    constants: list[Any] = [op.Constant(value_float=number) for number in (0.5, 1.0, math.sqrt(2))]
    half, one, root_two = constants
    return op.Mul(op.Mul(x, op.Add(op.Erf(op.Div(x, root_two)), one)), half)


def _trace(module: nn.Module, inputs: tuple[Any, ...], **options: Any) -> ir.Model:
    options["custom_translation_table"] = {torch.ops.aten.gelu.default: _gelu}
    chatter = logging.getLogger("torch.onnx")
    level = chatter.level
    chatter.setLevel(logging.ERROR)  # it lists every optional package that is absent
    try:
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            program = torch.onnx.export(
                module.eval(), inputs, dynamo=True, opset_version=passes.OPSET, optimize=False, verbose=False, **options
            )
    finally:
        chatter.setLevel(level)
    assert program is not None
    model = program.model
    ir.passes.common.InlinePass()(model)
    passes.simplify(model)
    passes.name_by_module(model)
    passes.LowerMarks()(model)
    return model


def _define(name: str) -> ir.Function:
    """An operator's ONNX function, traced from the maths that PyTorch runs, for inputs of any size."""
    maths, axes = operators.DEFINITIONS[name]
    letters = sorted({axis for shape in axes.values() for axis in shape if isinstance(axis, str)})
    sizes: dict[Any, int] = {letter: 10 + n for n, letter in enumerate(letters)}
    inputs = [torch.ones([sizes.get(axis) or int(axis) for axis in shape]) for shape in axes.values()]
    free = [{n: torch.export.Dim.DYNAMIC for n, axis in enumerate(shape) if axis in sizes} for shape in axes.values()]
    graph = _trace(_Call(maths), (inputs,), dynamic_shapes=(free,), input_names=list(axes)).graph

    for value in list(graph.initializers.values()):  # a function has no initializers
        constant = ir.node("Constant", [], {"value": value.const_value}, name=f"constant.{value.name}")
        graph.insert_before(graph[0], constant)
        value.replace_all_uses_with(constant.outputs[0])
        constant.outputs[0].name = graph.initializers.pop(value.name or "").name
    for value in (*graph.inputs, *(value for node in graph for value in node.outputs)):
        value.shape = value.type = None  # it serves every size, and both precisions
    graph.opset_imports.clear()
    graph.opset_imports[""] = passes.OPSET
    return ir.Function(precision.DOMAIN, name, graph=graph, attributes=[])


def trace(model: models.Model, card: Card) -> ir.Model:
    """The FP32 graph that `card` describes, without a front end."""
    width, height = card.input_size
    image = torch.zeros(card.batch, height, width, 3, dtype=torch.uint8)
    wrapper = models.ServingWrapper(model.network, card)
    traced = _trace(wrapper, (image,), input_names=["image"], output_names=list(card.outputs))
    for name in sorted({node.op_type for node in traced.graph if node.domain == precision.DOMAIN}):
        function = _define(name)
        traced.functions[function.identifier()] = function
    ir.passes.common.RemoveUnusedOpsetsPass()(traced)
    traced.ir_version, traced.graph.name = passes.IR_VERSION, card.architecture
    return traced
