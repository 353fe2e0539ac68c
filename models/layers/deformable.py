"""Deformable attention on tangent patches: the core of PanoFormer, EGformer and DOPNet."""

from collections.abc import Sequence
from functools import reduce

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

    def _offsets_and_logits(self, query: Tensor) -> list[Tensor]:
        """For [B, H, W, C] queries, each tap's (column, row) offset and its logit, on the last axis.

        `q_proj` feeds only those two linear layers, so all three fold into one.
        """
        offset_layer = _with_bias_column(self.offset_proj)
        offset_layer = offset_layer.unflatten(0, (-1, 2)).flip(1).flatten(0, 1)  # as trained, rows come first
        logit_layer = _with_bias_column(self.A_proj)
        if len(logit_layer) % 8:
            # Tensor cores want a rounder width, so each head gets one more logit, which is cut off afterwards.
            by_head = logit_layer.unflatten(0, (self.heads, -1))
            spare = by_head.new_zeros(self.heads, 1, by_head.shape[-1])  # not F.pad, which the exporter would not fold
            logit_layer = torch.cat([by_head, spare], dim=1).flatten(0, 1)
        both = torch.cat([offset_layer, logit_layer])
        weight, bias = both[:, :-1], both[:, -1]
        folded_weight = weight @ self.q_proj.weight
        folded_bias = bias + (weight * self.q_proj.bias).sum(dim=1)
        return F.linear(query, folded_weight, folded_bias).split([len(offset_layer), len(logit_layer)], dim=-1)

    def sampling_inputs(self, query: Tensor, maps: Tensor | None) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor]:
        """The arguments of `spherical_sample`, in which each head reads each map by itself: N is B*G*L."""
        batch, height, width, _ = query.shape
        heads, levels, pixels = self.heads, self.levels, height * width
        count = batch * heads * levels
        offsets, logits = self._offsets_and_logits(query)

        values = self.k_proj(query if maps is None else maps)
        values = values.reshape(batch, levels, pixels, heads, -1).permute(0, 3, 1, 4, 2)  # [B, G, L, D, H*W]
        offsets = offsets.reshape(batch, pixels, -1, 2).transpose(1, 2)  # [B, G*L*K, H*W, 2]
        logits = logits.reshape(batch, pixels, heads, -1)[..., : levels * TAPS]
        # On the last axis, and then straight to the transpose. Otherwise TensorRT-RTX 1.6 moves the softmax's
        # division into the sum of the taps, where it takes half of the network's time.
        weights = logits.softmax(dim=-1).permute(0, 2, 3, 1)  # [B, G, L*K, H*W]

        return (
            values.reshape(count, -1, height, width),
            self.pattern(),
            offsets.reshape(count, TAPS, pixels, 2),
            self.scale.repeat(batch * heads, 1, 1, 1) if levels > 1 else self.scale,
            weights.reshape(count, TAPS, pixels),
        )

    def forward(self, query: Tensor, maps: Tensor | None = None) -> Tensor:
        """Attend from `query` [B, H, W, C] to `maps` [B, L, H, W, C], or else to itself."""
        batch, height, width, dim = query.shape
        mixed = spherical_sample(*self.sampling_inputs(query, maps))  # [B*G*L, D, H*W]
        if self.levels > 1:  # one by one: with a ReduceSum, the softmax's division joins the sum of the taps again
            by_level = mixed.unflatten(0, (-1, self.levels)).unbind(1)
            mixed = reduce(torch.add, by_level)
        # Keep this shape: with a three-axis transpose, TensorRT-RTX 1.7 no longer fuses sampling into one kernel.
        mixed = mixed.reshape(batch, dim, height, width)
        return self.wm_proj(channels_last(mixed))


def _with_bias_column(linear: nn.Linear) -> Tensor:
    """[outputs, inputs + 1], so that rearranging its rows rearranges the weights and the bias alike."""
    return torch.cat([linear.weight, linear.bias[:, None]], dim=1)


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
        wrapped = channels_first(norm(wrap(x, 1, dim=2)))  # [B, C, H, W + 2]
        hidden = F.gelu(F.conv2d(wrapped, first.weight[..., None, None], first.bias))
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
