"""Marks for the steps that must not run in half precision.

A network is FP32 until it calls `narrow`, and again from each `widen`. In PyTorch, autocast does the
narrowing. In an export each mark becomes a Cast, which the FP16 conversion follows.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

DOMAIN = "ai.panoexport"


def emit(name: str, inputs: Sequence[Tensor], shapes: Sequence[Sequence[int]]) -> Sequence[Tensor]:
    """Put one of our ONNX operators in the graph that is being exported."""
    dtypes = [torch.float32] * len(shapes)
    return torch.onnx.ops.symbolic_multi_out(f"{DOMAIN}::{name}", inputs, dtypes=dtypes, shapes=shapes, version=1)


def widen(x: Tensor) -> Tensor:
    """From here on, compute in FP32."""
    if torch.onnx.is_in_onnx_export():
        return emit("Widen", [x], [x.shape])[0]
    return x.to(torch.promote_types(x.dtype, torch.float32))


def narrow(x: Tensor) -> Tensor:
    """From here on, the model's working precision is enough."""
    return emit("Narrow", [x], [x.shape])[0] if torch.onnx.is_in_onnx_export() else x
