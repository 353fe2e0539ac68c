"""Before: the networks' `ToFloat` and `ToHalf` marks, which no optimiser removes.
After: each is a Cast to FLOAT, and the `ToHalf` ones are named so that the FP16 conversion finds them.
"""

from collections.abc import Collection

import onnx_ir as ir

#: Prefixes of the Casts' names. Stored ONNX files hold them, so they are part of the format.
HALF_MARK, FLOAT_MARK = "narrow.", "widen."
_PREFIXES = {"ToHalf": HALF_MARK, "ToFloat": FLOAT_MARK}


class LowerMarks(ir.passes.InPlacePass):
    def call(self, model: ir.Model) -> ir.passes.PassResult:
        marks = [node for node in model.graph if node.domain and node.op_type in _PREFIXES]
        for n, node in enumerate(marks):
            node.name = f"{_PREFIXES[node.op_type]}{n}"
            node.domain, node.op_type = "", "Cast"
            node.attributes["to"] = ir.AttrInt64("to", ir.DataType.FLOAT)
        return ir.passes.PassResult(model, bool(marks))


def is_mark(node: ir.Node) -> bool:
    return node.op_type == "Cast" and (node.name or "").startswith((HALF_MARK, FLOAT_MARK))


def mark_half(model: ir.Model, names: Collection[str]) -> None:
    """Replace an FP32 graph's marks with those that put just the named nodes in FP16.

    Its values must have their types. A node that makes a graph output must not be named.
    """
    graph = model.graph
    for mark in [node for node in graph if is_mark(node)]:
        source, result = mark.inputs[0], mark.outputs[0]
        assert source is not None
        if result.is_graph_output():
            mark.op_type, mark.name = "Identity", result.name
            mark.attributes.clear()
        else:
            result.replace_all_uses_with(source)
            graph.remove(mark, safe=True)

    marked: dict[ir.Value, ir.Value] = {}
    for node in list(graph):
        to_half = node.name in names
        for index, value in enumerate(node.inputs):
            producer = None if value is None else value.producer()
            if value is None or producer is None or value.dtype != ir.DataType.FLOAT:
                continue  # weights take the type of the activations that they meet
            if (producer.name in names) != to_half:
                if value not in marked:
                    name = f"{HALF_MARK if to_half else FLOAT_MARK}{len(marked)}"
                    marked[value] = ir.Value(name=f"{value.name}.{name}", type=value.type, shape=value.shape)
                    cast = ir.node("Cast", [value], {"to": ir.DataType.FLOAT}, outputs=[marked[value]], name=name)
                    graph.insert_after(producer, cast)
                node.replace_input_with(index, marked[value])
