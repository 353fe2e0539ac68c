"""EGformer (Yun et al., ICCV 2023): depth up to a scale and a shift. Maps are [B, H, W, C]."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..layers.common import Outputs, channels_first, channels_last, enlarge_and_convolve, join_heads, named
from ..layers.deformable import pano_layer
from ..layers.folding import project_qkv
from ..layers.operators import stripe_attention
from ..layers.precision import to_float, to_half

HEAD_DIM = 32


class StripeBlock(nn.Module):
    """Attention along each row, or along each column if `vertical`, then an MLP."""

    sine: Tensor
    cosine: Tensor
    gain: Tensor

    def __init__(self, dim: int, height: int, vertical: bool) -> None:
        super().__init__()
        self.vertical = vertical
        self.qkv, self.norm1, self.proj = nn.Linear(dim, 3 * dim), nn.LayerNorm(dim), nn.Linear(dim, dim)
        self.mlp = named(fc1=nn.Linear(dim, 4 * dim), act=nn.GELU(), fc2=nn.Linear(4 * dim, dim))
        self.norm2 = nn.LayerNorm(dim)
        # As trained: angles include both ends, and rows are weighted without a half-pixel shift.
        half = torch.linspace(0, math.pi / 2, height) if vertical else torch.linspace(0, math.pi, 2 * height)
        gain = torch.ones(1) if vertical else torch.sin(torch.arange(height) * math.pi / height)
        self.register_buffer("sine", half.sin(), persistent=False)
        self.register_buffer("cosine", half.cos(), persistent=False)
        self.register_buffer("gain", 0.2 * gain.view(-1, 1, 1, 1), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        batch, height, width, dim = x.shape
        q, k, v = project_qkv(x.transpose(1, 2) if self.vertical else x, self.norm1, self.qkv, dim // HEAD_DIM)
        position = self.cosine[:, None] * self.sine - self.sine[:, None] * self.cosine
        y, weight = stripe_attention(q, k, v, position, self.gain)
        y = join_heads(y).transpose(1, 2) if self.vertical else join_heads(y)
        # As trained, the stripes' weights fall on consecutive runs of row-major pixels, even when
        # the stripes are columns.
        runs = batch, weight.shape[1], -1, dim
        mixed = y.reshape(runs) + (1 - weight.reshape(batch, -1, 1, 1)) * x.reshape(runs)
        x = x + self.proj(mixed.reshape(batch, height, width, dim))
        return x + self.mlp(self.norm2(x))


class ConvNorm(nn.Module):
    """Convolution, GELU, LayerNorm; halving or doubling the size if `step` is -1 or 1."""

    def __init__(self, inputs: int, outputs: int, step: int = 0) -> None:
        super().__init__()
        self.enlarge = step > 0
        self.conv = nn.Conv2d(inputs, outputs, 3, stride=2 if step < 0 else 1, padding=1)
        self.norm = nn.LayerNorm(outputs)

    def forward(self, x: Tensor) -> Tensor:
        x = enlarge_and_convolve(self.conv, x) if self.enlarge else channels_last(self.conv(channels_first(x)))
        return self.norm(F.gelu(x))


def _stage(dim: int, height: int, pano_heads: int = 0) -> nn.Module:
    first = pano_layer(dim, pano_heads, height) if pano_heads else StripeBlock(dim, height, vertical=False)
    return nn.Sequential(first, StripeBlock(dim, height, vertical=True))


class EGformer(nn.Module):
    def __init__(self, height: int = 512) -> None:
        super().__init__()
        self.patch_embed = named({"0": nn.Conv2d(3, 32, 3, stride=2, padding=1), "2": nn.LayerNorm(32)})
        for level, (heads, decoder_heads) in enumerate([(1, 2), (2, 4), (0, 0), (0, 0)]):
            dim, rows = 32 << level, height >> (level + 1)
            self.add_module(f"stage{level + 1}", _stage(dim, rows, heads))
            self.add_module(f"downsample{level + 1}", ConvNorm(dim, 2 * dim, step=-1))
            self.add_module(f"upsample{8 - level}", ConvNorm(2 * dim, dim, step=1))
            self.add_module(f"dec_stage{8 - level}", _stage(dim, rows, decoder_heads))
            self.add_module(f"tune{8 - level}", ConvNorm(2 * dim, dim))
        self.bottleneck = _stage(512, height // 32)
        self.tune_final = ConvNorm(32, 32)
        self.output_conv = nn.Sequential(
            nn.Conv2d(32, 32, 3, padding=1),
            nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True),
            nn.Conv2d(32, 32, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(32, 1, 1),
        )

    def forward(self, rgb: Tensor) -> Outputs:
        part = self.get_submodule
        conv, norm = self.patch_embed
        x, skips = norm(channels_last(conv(to_half(rgb)))), []
        for n in range(1, 5):
            skips.append(part(f"stage{n}")(x))
            x = part(f"downsample{n}")(skips[-1])
        x = self.bottleneck(x)
        for n in range(5, 9):
            x = part(f"dec_stage{n}")(part(f"upsample{n}")(x))
            x = part(f"tune{n}")(torch.cat([skips.pop(), x], dim=-1))
        return {"depth": to_float(self.output_conv(channels_first(self.tune_final(x)))).sigmoid()}
