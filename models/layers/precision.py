"""Marks for the steps that must not run in half precision.

A network is FP32 until it calls `to_half`, and again from each `to_float`. In PyTorch, autocast does the
casting. In an export each mark becomes a Cast, which the FP16 conversion follows.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

DOMAIN = "ai.panoexport"


def emit(name: str, inputs: Sequence[Tensor], shapes: Sequence[Sequence[int]]) -> Sequence[Tensor]:
    """Put one of our ONNX operators in the graph that is being exported."""
    dtypes = [torch.float32] * len(shapes)
    return torch.onnx.ops.symbolic_multi_out(f"{DOMAIN}::{name}", inputs, dtypes=dtypes, shapes=shapes, version=1)


def to_float(x: Tensor) -> Tensor:
    """From here on, compute in FP32."""
    if torch.onnx.is_in_onnx_export():
        return emit("ToFloat", [x], [x.shape])[0]
    return x.to(torch.promote_types(x.dtype, torch.float32))


def to_half(x: Tensor) -> Tensor:
    """From here on, the model's working precision is enough."""
    return emit("ToHalf", [x], [x.shape])[0] if torch.onnx.is_in_onnx_export() else x
