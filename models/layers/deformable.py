"""Deformable attention on tangent patches: the core of PanoFormer, EGformer and DOPNet."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .common import channels_first, channels_last, named, wrap
from .operators import TAPS, TangentPattern, spherical_sample


class DeformableAttention(nn.Module):
    """Each query reads nine learned positions per head from each of L maps.

    Args:
        height: rows of the query map.
        source_heights: rows that each of the L maps had before it was resized to the query's size.
            The published networks normalise positions by those sizes, minus one.
    """

    scale: Tensor

    def __init__(self, dim: int, heads: int, height: int, source_heights: Sequence[int]) -> None:
        super().__init__()
        self.heads, self.levels = heads, len(source_heights)
        taps = heads * self.levels * TAPS
        self.q_proj, self.k_proj = nn.Linear(dim, dim), nn.Linear(dim, dim)
        self.offset_proj, self.A_proj = nn.Linear(dim, 2 * taps), nn.Linear(dim, taps)
        self.wm_proj = nn.Linear(dim, dim)
        for parameter in (*self.offset_proj.parameters(), *self.A_proj.parameters()):
            nn.init.zeros_(parameter)
        self.pattern = TangentPattern(height)
        scale = torch.tensor([[2 / (2 * rows - 1), 2 / (rows - 1)] for rows in source_heights])
        self.register_buffer("scale", scale.view(-1, 1, 1, 2), persistent=False)

    def _offsets_and_logits(self) -> tuple[Tensor, Tensor]:
        """`q_proj` folded into the layers it feeds: offsets as (column, row), then the taps' logits."""
        own = torch.cat([self.offset_proj.weight, self.offset_proj.bias[:, None]], dim=1)
        row, column = own.unflatten(0, (-1, 2)).unbind(1)
        logits = torch.cat([self.A_proj.weight, self.A_proj.bias[:, None]], dim=1)
        if len(logits) % 8:
            # Tensor cores want a rounder width, and TensorRT drops plain padding: add logits that softmax ignores.
            idle = F.pad(logits.new_zeros(self.heads, 1, logits.shape[1] - 1), (0, 1), value=-1e4)
            logits = torch.cat([logits.unflatten(0, (self.heads, -1)), idle], dim=1).flatten(0, 1)
        both = torch.cat([torch.stack([column, row], dim=1).flatten(0, 1), logits])
        weight, bias = both[:, :-1], both[:, -1]
        return weight @ self.q_proj.weight, bias + (weight * self.q_proj.bias).sum(dim=1)

    def forward(self, query: Tensor, maps: Tensor | None = None) -> Tensor:
        """Attend from `query` [B, H, W, C] to `maps` [B, L, H, W, C], or else to itself."""
        batch, height, width, dim = query.shape
        heads, levels, taps = self.heads, self.levels, self.heads * self.levels * TAPS
        weight, bias = self._offsets_and_logits()
        offsets, logits = F.linear(query, weight, bias).split([2 * taps, len(bias) - 2 * taps], dim=-1)
        values = self.k_proj(query if maps is None else maps)

        count, pixels = batch * heads * levels, height * width
        values = values.reshape(batch, levels, pixels, heads, -1).permute(0, 3, 1, 4, 2)
        offsets = offsets.reshape(batch, pixels, taps, 2).transpose(1, 2)
        weights = logits.reshape(batch, pixels, heads, -1).permute(0, 2, 3, 1).softmax(dim=2)[:, :, : levels * TAPS]
        mixed = spherical_sample(
            values.reshape(count, -1, height, width),
            self.pattern(),
            offsets.reshape(count, TAPS, pixels, 2),
            self.scale.repeat(batch * heads, 1, 1, 1) if levels > 1 else self.scale,
            weights.reshape(count, TAPS, pixels),
        )  # [B*G*L, D, H*W]
        if levels > 1:
            mixed = mixed.unflatten(0, (-1, levels)).sum(dim=1)
        # Keep this shape: with a three-axis transpose, TensorRT-RTX no longer fuses sampling into one kernel.
        return self.wm_proj(channels_last(mixed.reshape(batch, dim, height, width)))


class ConvMlp(nn.Module):
    """A norm, linear, 3x3 convolution across the seam, linear; on [B, H, W, C]."""

    def __init__(self, dim: int, hidden: int, depthwise: bool) -> None:
        super().__init__()
        conv = nn.Conv2d(hidden, hidden, 3, padding=(1, 0), groups=hidden if depthwise else 1)
        self.linear1 = named({"0": nn.Linear(dim, hidden)})
        self.dwconv = nn.Sequential(conv if depthwise else named({"1": conv}), nn.GELU())
        self.linear2 = nn.Sequential(nn.Linear(hidden, dim))

    def forward(self, x: Tensor, norm: nn.Module) -> Tensor:
        # Wrapping commutes with the norm and the first layer, so it copies the narrow map and not the wide one.
        # As a 1x1 convolution, that layer also leaves TensorRT no change of layout to make on the wide map.
        first = self.linear1[0]
        hidden = F.gelu(F.conv2d(channels_first(norm(wrap(x, 1, dim=2))), first.weight[..., None, None], first.bias))
        return self.linear2(channels_last(self.dwconv(hidden)))


class PanoBlock(nn.Module):
    def __init__(self, dim: int, heads: int, height: int) -> None:
        super().__init__()
        self.norm1, self.dattn = nn.LayerNorm(dim), DeformableAttention(dim, heads, height, [height])
        self.norm2, self.mlp = nn.LayerNorm(dim), ConvMlp(dim, 4 * dim, depthwise=True)

    def forward(self, x: Tensor) -> Tensor:
        x = x + self.dattn(self.norm1(x))
        return x + self.mlp(x, self.norm2)


def pano_layer(dim: int, heads: int, height: int) -> nn.Module:
    """Two PanoFormer blocks on [B, H, W, C]."""
    return named(blocks=nn.Sequential(PanoBlock(dim, heads, height), PanoBlock(dim, heads, height)))
