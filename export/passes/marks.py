"""Before: the networks' `ToFloat` and `ToHalf` marks, which no optimiser removes.
After: each is a Cast to FLOAT, and the `ToHalf` ones are named so that the FP16 conversion finds them.
"""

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
