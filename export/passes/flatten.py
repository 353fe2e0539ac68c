"""Before: our operators as calls to ONNX functions.
After: standard operators only, for tools that look inside them.
"""

import onnx_ir as ir
from onnx_ir.passes import common

from .norm_bias import AddNormBias


def flatten(model: ir.Model) -> None:
    ir.passes.Sequential(
        common.InlinePass(),
        common.RemoveUnusedOpsetsPass(),
        common.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0),
        AddNormBias(),  # for files that were exported without it
        common.NameFixPass(),
    )(model)
