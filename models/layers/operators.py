"""The two spherical operators. Each is one node in an exported graph.

`DEFINITIONS` holds their maths. PyTorch runs it as it stands, and the exporter turns the same code
into the ONNX function that defines the node.
"""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .precision import emit, to_float, to_half

TAPS = 9


def read_taps(values: Tensor, pattern: Tensor, offsets: Tensor, scale: Tensor) -> Tensor:
    """Sample maps bilinearly at `pattern + offsets`, with zeros outside.

    Args:
        values: [N, D, H, W].
        pattern: [1, K, H*W, 2] float32 (column, row) in pixels.
        offsets: [N, K, H*W, 2] likewise.
        scale: [N or 1, 1, 1, 2] float32, from pixels to the range 0 to 2.

    Returns:
        [N, D, K, H*W] float32.
    """
    grid = (pattern + to_float(offsets)) * scale - 1
    return F.grid_sample(to_float(values), grid, align_corners=False)


def _spherical_sample(values: Tensor, pattern: Tensor, offsets: Tensor, scale: Tensor, weights: Tensor) -> Tensor:
    # This form was timed on a GPU, and tests/test_kernels.py holds it: FP16 straight after the sampling, then nine
    # slices multiplied and added. Summing FP32 taps, or with a ReduceSum, was far slower.
    taps = to_half(read_taps(values, pattern, offsets, scale))  # [N, D, K, H*W]
    products = [tap * weight for tap, weight in zip(taps.unbind(2), weights.split(1, dim=1))]
    return reduce(torch.add, products)


def _sine_squared(angle_rad: Tensor) -> Tensor:
    sine = torch.sin(angle_rad)
    return to_half(sine * sine)


def _stripe_attention(q: Tensor, k: Tensor, v: Tensor, position: Tensor, gain: Tensor) -> tuple[Tensor, Tensor]:
    products = to_float(q @ k.transpose(-1, -2))  # [B, S, G, N, N]
    scores = torch.addcmul(products, gain, position)
    norm = torch.linalg.vector_norm(scores, dim=-1, keepdim=True).clamp(min=1e-12)
    # 1 - cos z is written 2 sin(z/2)^2, which does not cancel; the 2 joins the stripe's weight.
    attention = _sine_squared(scores * (math.pi / 4 / norm))

    row_sizes = torch.linalg.vector_norm(scores, ord=1, dim=-1, keepdim=True)
    stripe_sizes = row_sizes.mean(dim=(2, 3), keepdim=True)  # [B, S, 1, 1, 1]
    weight = (stripe_sizes / stripe_sizes.amax(dim=1, keepdim=True)).clamp(min=0.5)
    return (attention @ v) * to_half(2 * weight), to_half(weight)


def spherical_sample(values: Tensor, pattern: Tensor, offsets: Tensor, scale: Tensor, weights: Tensor) -> Tensor:
    """The sum of `read_taps` under [N, 9, H*W] weights, as [N, D, H*W]."""
    inputs = values, pattern, offsets, scale, weights
    if not torch.onnx.is_in_onnx_export():
        return _spherical_sample(*inputs)
    shape = *values.shape[:2], weights.shape[2]
    return emit("SphericalSample", inputs, [shape])[0]


def stripe_attention(q: Tensor, k: Tensor, v: Tensor, position: Tensor, gain: Tensor) -> tuple[Tensor, Tensor]:
    """EGformer's attention inside each of S rows or columns.

    Args:
        q, k, v: [B, S, G, N, D].
        position: [N, N] float32, added to the scores.
        gain: [S or 1, 1, 1, 1] float32 factor on `position`.

    Returns:
        The attended values [B, S, G, N, D] and each stripe's weight [B, S, 1, 1, 1].
    """
    inputs = q, k, v, position, gain
    if not torch.onnx.is_in_onnx_export():
        return _stripe_attention(*inputs)
    attended, weight = emit("StripeAttention", inputs, [v.shape, (*v.shape[:2], 1, 1, 1)])
    return attended, weight


#: Operator name -> its maths, and each input's axes (a letter may take any size).
DEFINITIONS: dict[str, tuple[Callable[..., Any], dict[str, tuple[int | str, ...]]]] = {
    "SphericalSample": (
        _spherical_sample,
        {
            "values": ("N", "D", "H", "W"),
            "pattern": (1, TAPS, "P", 2),
            "offsets": ("N", TAPS, "P", 2),
            "scale": (1, 1, 1, 2),
            "weights": ("N", TAPS, "P"),
        },
    ),
    "StripeAttention": (
        _stripe_attention,
        {
            "q": ("B", "S", "G", "N", "D"),
            "k": ("B", "S", "G", "N", "D"),
            "v": ("B", "S", "G", "N", "D"),
            "position": ("N", "N"),
            "gain": (1, 1, 1, 1),
        },
    ),
}


class TangentPattern(nn.Module):
    """Each pixel's 3x3 neighbours on the plane tangent to the sphere, as the published networks have them.

    Only a table per row is stored, which keeps exported files small. Trained weights depend on three
    quirks: row 0 is the pole itself, taps that cross a pole stay on the near side, and one tap that
    lands exactly on the seam is not wrapped.
    """

    shift: Tensor
    rows: Tensor
    first: Tensor
    last: Tensor
    columns: Tensor

    def __init__(self, height: int) -> None:
        super().__init__()
        width, step = 2 * height, np.pi / height
        down, right = (np.indices((3, 3)).reshape(2, TAPS, 1, 1) - 1) * step  # [K, 1, 1] radians
        lat = (np.arange(height)[:, None] / height - 0.5) * np.pi  # [H, 1]
        # The inverse gnomonic projection, from (u, v) on each row's tangent plane back to the sphere.
        u = np.tan(right)
        v = np.tan(down) / np.cos(down)
        sin_lat = (np.sin(lat) + v * np.cos(lat)) / np.sqrt(1 + u * u + v * v)
        lon_shift = np.arctan(u / (np.cos(lat) - v * np.sin(lat)))
        rows = height * (0.5 + np.arcsin(sin_lat.clip(-1, 1)) / np.pi)  # [K, H, 1] pixels
        shift = (lon_shift / step).round(9)  # [K, H, 1] columns
        # The first and last columns whose tap stays on this side of the seam. Whole numbers settle that here, so
        # that no runtime's rounding can move it.
        first = np.ceil(-shift)
        last = np.ceil(width - shift) - 1
        last[5, 0] += height >= 32  # the tap that is not wrapped
        tables = {"shift": shift, "rows": rows, "first": first, "last": last, "columns": np.arange(width)}
        for name, table in tables.items():
            self.register_buffer(name, torch.tensor(table, dtype=torch.float32), persistent=False)

    def forward(self) -> Tensor:
        """[1, 9, H*W, 2] float32 (column, row) in pixels."""
        turns = (self.columns < self.first).float() - (self.columns > self.last).float()
        column = self.columns + turns * len(self.columns) + self.shift
        return torch.stack([column, self.rows.expand_as(column)], dim=-1).reshape(1, TAPS, -1, 2)
