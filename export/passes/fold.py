"""Before: arithmetic on weights, and tables built from small ones, as the networks write them.
After: the weights are folded, while a table that would grow the file is left for load time.
"""

import math

import onnx_ir as ir
from onnx_ir.passes import common
from onnxscript import optimizer, rewriter
from onnxscript.rewriter.rules import common as rules

from .arctangent import EXPAND_ATAN
from .norm_bias import AddNormBias

_SMALL = 4096


def _size(value: ir.Value | None) -> int:
    if value is None or value.shape is None or not value.shape.is_static():
        return 0
    return math.prod(value.shape.numpy())


def _keeps_size(node: ir.Node) -> bool:
    return sum(map(_size, node.outputs)) <= max(_SMALL, sum(map(_size, node.inputs)))


def simplify(model: ir.Model) -> None:
    optimizer.fold_constants(
        model, onnx_shape_inference=True, input_size_limit=2**31, output_size_limit=2**31, should_fold=_keeps_size
    )
    common.RemoveUnusedNodesPass()(model)
    fusions = [rules.fuse_batchnorm_into_conv_rule, rules.reshape_reshape_rule, rules.transpose_transpose_rule]
    rewriter.rewrite(model, [*fusions, EXPAND_ATAN, rules.no_op_transpose_rule, rules.collapse_slice_rule])
    tidy = ir.passes.Sequential(
        AddNormBias(),
        common.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0),
        common.DeduplicateInitializersPass(size_limit=2 * _SMALL),
        common.IdentityEliminationPass(),
        common.CommonSubexpressionEliminationPass(),
        common.RemoveUnusedNodesPass(),
    )
    tidy(model)


def tidy_frontend(model: ir.Model) -> None:
    """The part of `simplify` that a new front end needs. Folding would undo a file's Q/DQ pairs."""
    rewriter.rewrite(model, [EXPAND_ATAN, rules.transpose_transpose_rule, rules.no_op_transpose_rule])
    tidy = ir.passes.Sequential(
        common.LiftConstantsToInitializersPass(lift_all_constants=True, size_limit=0),
        common.IdentityEliminationPass(),
        common.NameFixPass(),
        common.ShapeInferencePass(),
    )
    tidy(model)
