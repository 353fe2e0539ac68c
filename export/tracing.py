"""From a PyTorch model to an ONNX graph. Only this file and `own_tracing` need torch."""

import logging
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import onnx_ir as ir
import torch
from onnxscript import opset18 as op
from torch import Tensor, nn

from panoexport import models
from panoexport.models.layers import operators, precision
from panoexport.runtime import Card, read_picture
from panoexport.runtime.evaluation import checks

from . import passes
from .foreign.opset import gelu


class _Call(nn.Module):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__()
        self.function = function

    def forward(self, inputs: Sequence[Tensor]) -> Any:
        return self.function(*inputs)


@contextmanager
def quietly() -> Iterator[None]:
    """The exporters list every optional package that is absent."""
    level = logging.root.manager.disable
    logging.disable(logging.CRITICAL)
    try:
        with warnings.catch_warnings(), torch.no_grad():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)


def _gelu(x: Any, approximate: str = "none") -> Any:
    return gelu(op, x, approximate)


def torch_export(module: nn.Module, inputs: tuple[Any, ...], **options: Any) -> ir.Model:
    options["custom_translation_table"] = {torch.ops.aten.gelu.default: _gelu}
    with quietly():
        program = torch.onnx.export(
            module.eval(), inputs, dynamo=True, opset_version=passes.OPSET, optimize=False, verbose=False, **options
        )
    assert program is not None
    ir.passes.common.InlinePass()(program.model)
    return program.model


def _trace(module: nn.Module, inputs: tuple[Any, ...], **options: Any) -> ir.Model:
    model = torch_export(module, inputs, **options)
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


def add_our_operators(model: ir.Model) -> None:
    for name in sorted({node.op_type for node in model.graph if node.domain == precision.DOMAIN}):
        function = _define(name)
        model.functions[function.identifier()] = function


def example_image(card: Card) -> Tensor:
    """[B, H, W, 3] uint8: a room."""
    return torch.tensor(read_picture(checks.ROOMS[0]).at(card.input_size)).repeat(card.batch, 1, 1, 1)


def trace(model: models.Model, card: Card) -> ir.Model:
    """The FP32 graph of a built-in network, without a front end."""
    wrapper = models.ServingWrapper(model.network, card)
    traced = _trace(wrapper, (example_image(card),), input_names=["image"], output_names=list(card.outputs))
    add_our_operators(traced)
    ir.passes.common.RemoveUnusedOpsetsPass()(traced)
    traced.ir_version, traced.graph.name = passes.IR_VERSION, card.architecture
    return traced
