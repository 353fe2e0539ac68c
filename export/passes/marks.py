"""Before: the networks' `Widen` and `Narrow` marks, which no optimiser removes.
After: each is a Cast to FLOAT, and the narrowing ones are named so that `ToHalf` finds them.
"""

import onnx_ir as ir

NARROW = "narrow."


class LowerMarks(ir.passes.InPlacePass):
    def call(self, model: ir.Model) -> ir.passes.PassResult:
        marks = [node for node in model.graph if node.domain and node.op_type in ("Widen", "Narrow")]
        for n, node in enumerate(marks):
            node.name = f"{NARROW if node.op_type == 'Narrow' else 'widen.'}{n}"
            node.domain, node.op_type = "", "Cast"
            node.attributes["to"] = ir.AttrInt64("to", ir.DataType.FLOAT)
        return ir.passes.PassResult(model, bool(marks))
