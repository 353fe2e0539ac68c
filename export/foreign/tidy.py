"""From the graph that someone else's code exported to one that an engine can be built from."""

import re

import onnx_ir as ir
from onnx_ir.passes import common

from panoexport.runtime import InputError

from .. import passes
from ..flow import varying_values
from .grids import fold_grids
from .opset import lower_opset
from .sampling import unroll_taps

_CONTROL_FLOW = {"If", "Loop", "Scan"}


def tidy(model: ir.Model) -> ir.Model:
    """Give every value a fixed shape, in our opset, or name the node that prevents it. Returns `model`."""
    common.InlinePass()(model)
    for node in model.graph:
        node.name = node.name or node.op_type
        if node.domain:
            raise InputError(f"{node.domain}.{node.op_type}{_origin(node)} is not a standard ONNX operator")
    _simplify(model)
    while fold_grids(model):
        _simplify(model)
    if varying_values(model.graph).isdisjoint(model.graph.outputs):
        raise InputError("the graph's output does not depend on the picture: choose another with --output")
    _require_fixed_shapes(model.graph)
    unroll_taps(model)
    lower_opset(model)
    _simplify(model)
    passes.clear_notes(model)
    common.RemoveUnusedOpsetsPass()(model)
    model.ir_version = passes.IR_VERSION
    return model


def _simplify(model: ir.Model) -> None:
    ir.passes.Sequential(common.RemoveUnusedNodesPass(), common.NameFixPass())(model)
    passes.simplify(model)
    common.NameFixPass()(model)


def _require_fixed_shapes(graph: ir.Graph) -> None:
    for node in graph:
        results = [value for value in node.outputs if value.uses() or value.is_graph_output()]
        if node.op_type in _CONTROL_FLOW:
            raise InputError(
                f"the picture decides what {node.op_type}{_origin(node)} runs: compute both sides, and use torch.where"
            )
        if any(value.shape is None or not value.shape.is_static() for value in results):
            raise InputError(
                f"the shape that {node.op_type}{_origin(node)} gives depends on the picture, and an engine needs "
                "fixed shapes: keep the whole tensor, as torch.where(mask, a, b) does"
            )


def _origin(node: ir.Node) -> str:
    """The node's name, and its source line if the exporter left one in the file."""
    trace = node.metadata_props.get("pkg.torch.onnx.stack_trace", "")
    newest_first = re.findall(r'File "(.+)", line (\d+)', trace)[::-1]
    newest_first += re.findall(r"(?m)^(.+\.py)\((\d+)\):", node.doc_string or "")  # the TorchScript exporter's form
    lines = [f"{file}:{number}" for file, number in newest_first if not re.search(r"[\\/]torch[\\/]", file)]
    return f" ({node.name}, from {lines[0]})" if lines else f" ({node.name})"
