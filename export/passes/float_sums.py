"""Before: an FP16 convolution, whose thousands of products TensorRT may add up in FP16.
After: its FP16 inputs are cast to FP32 and its result back, which is how a graph asks TensorRT for FP32 sums.

TensorRT-RTX 1.7 folds the Casts into an FP16 kernel. Version 1.6 keeps them and computes in TF32, which holds every
FP16 value exactly.
"""

import re

import onnx_ir as ir

from ..flow import replace_node
from ..ops import Ops

FLOAT, HALF = ir.DataType.FLOAT, ir.DataType.FLOAT16
#: By architecture, a pattern for the names of the convolutions that need it. benchmarks/sensitivity.py found them.
SENSITIVE = {
    "lgtnet": r"ghc_lst\.[123]|encoder\.layer[34]",
    "horizonnet": r"ghc_lst|encoder",
    "led2net": r"ghc_lst|encoder",
}


def is_int8(node: ir.Node) -> bool:
    """Whether TensorRT runs this product on integers, whose sums are exact."""
    producer = None if node.inputs[0] is None else node.inputs[0].producer()
    return producer is not None and producer.op_type == "DequantizeLinear"


def sum_in_float(model: ir.Model, architecture: str) -> None:
    if architecture not in SENSITIVE:
        return
    for node in list(model.graph):
        if node.op_type != "Conv" or node.outputs[0].dtype != HALF or is_int8(node):
            continue
        if re.search(SENSITIVE[architecture], node.name or ""):
            op = Ops(f"{node.name}.float_sums")
            conv = op.node("Conv", [op.Cast(value, to=FLOAT) for value in node.inputs], dict(node.attributes))
            result = op.Cast(conv.outputs[0], to=HALF)
            replace_node(node, op.nodes, result)
