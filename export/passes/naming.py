"""Before: nodes called `node_Conv_992`, which carry the exporter's notes and this machine's paths.
After: nodes named for the module that they came from, as profiles and INT8 reports show them, and no notes.
"""

import ast

import onnx_ir as ir
from onnx_ir.passes import common


def name_by_module(model: ir.Model) -> None:
    for node in model.graph:
        scopes = ast.literal_eval(node.metadata_props.get("pkg.torch.onnx.name_scopes", "[]"))
        module = scopes[-2].removeprefix("network").lstrip(".") if len(scopes) > 1 else ""
        node.name = f"{module}/{node.op_type}" if module else node.op_type
    clear_notes(model)


def clear_notes(model: ir.Model) -> None:
    ir.passes.Sequential(common.ClearMetadataAndDocStringPass(), common.NameFixPass())(model)
    for value in (*model.graph.inputs, *model.graph.outputs, *model.graph.initializers.values()):
        value.metadata_props.clear()
    model.metadata_props.clear()
