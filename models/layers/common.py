"""Small parts that several networks share."""

import math
from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .precision import to_half

Outputs = dict[str, Tensor]


def named(parts: Mapping[str, nn.Module] | None = None, **more: nn.Module) -> Any:
    """A sequence whose members have the names that the published checkpoints use."""
    return nn.Sequential(OrderedDict(parts or {}, **more))


def wrap(x: Tensor, columns: int, dim: int = -1) -> Tensor:
    """Pad across the seam."""
    if not columns:
        return x
    return torch.cat([x.narrow(dim, x.shape[dim] - columns, columns), x, x.narrow(dim, 0, columns)], dim)


class WrapConv(nn.Conv2d):
    """A convolution padded across the seam, and with zeros above and below."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 3, stride: Any = 1, **options: Any) -> None:
        self.halo = (kernel - 1) // 2
        super().__init__(inputs, outputs, kernel, stride, padding=(self.halo, 0), **options)

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(wrap(x, self.halo))


def layout_conv(inputs: int, outputs: int, kernel: int = 3, stride: Any = 1, bias: bool = True) -> nn.Module:
    """A `WrapConv` under the layout networks' keys, which gain a `.1` unless it is 1x1."""
    conv = WrapConv(inputs, outputs, kernel, stride, bias=bias)
    return conv if kernel == 1 else named({"1": conv})


def channels_first(x: Tensor) -> Tensor:
    return x.permute(0, 3, 1, 2)


def channels_last(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1)


def stretch_columns(x: Tensor, factor: int, rows: int = 1) -> Tensor:
    """Upsample [B, C, H, W] linearly, across the seam too: columns by `factor` and rows by `rows`."""
    if factor == rows == 1:
        return x
    wide = F.interpolate(wrap(x, 1), scale_factor=(rows, factor), mode="bilinear")
    return wide[..., factor:-factor]


def enlarge_and_convolve(conv: nn.Conv2d, x: Tensor) -> Tensor:
    """Nearest x2 and a zero-padded 3x3 convolution on [B, H, W, C], at 4/9 of the work.

    Each 2x2 window of the small map settles the four outputs around its centre, so one filter serves each of them.
    """

    def phases(weight: Tensor, dim: int) -> list[Tensor]:
        before, centre, after = weight.unbind(dim)
        return [torch.stack(taps, dim) for taps in ([before + centre, after], [before, centre + after])]

    assert conv.bias is not None
    filters = torch.cat([both for rows in phases(conv.weight, 2) for both in phases(rows, 3)])
    blocks = channels_last(F.conv2d(channels_first(x), filters, conv.bias.repeat(4), padding=1))
    batch, height, width, _ = blocks.shape
    return blocks.unflatten(3, (2, -1)).transpose(2, 3).reshape(batch, 2 * height, 2 * width, -1)[:, 1:-1, 1:-1]


def look_up(maps: Tensor, directions: Tensor, mode: str = "bilinear") -> Tensor:
    """Read [B, C, H, W] panoramas along [B, 3, h, w] directions: `sphere.look_up` in torch."""
    x, y, z = directions.unbind(1)
    width = maps.shape[-1]
    across = torch.atan2(y, x) * (-width / (width + 2) / math.pi)
    down = torch.atan(z / (x * x + y * y).sqrt().clamp(min=1e-9)) * (-2 / math.pi)
    grid = torch.stack([across, down], dim=-1)
    return F.grid_sample(wrap(maps, 1), grid, mode, padding_mode="border", align_corners=False)


def split_heads(x: Tensor, heads: int) -> Tensor:
    """[..., N, G*D] to [..., G, N, D]."""
    return x.unflatten(-1, (heads, -1)).transpose(-2, -3)


def join_heads(x: Tensor) -> Tensor:
    """[..., G, N, D] to [..., N, G*D]."""
    return x.transpose(-2, -3).flatten(-2)


def attention_weights(q: Tensor, k: Tensor, bias: Tensor | None = None) -> Tensor:
    """Scaled dot-product scores [..., N, N], in the form that TensorRT fuses into one kernel."""
    scores = (q @ k.transpose(-1, -2)) * q.shape[-1] ** -0.5
    return (scores if bias is None else scores + bias).softmax(dim=-1)


def feed_forward(dim: int) -> Any:
    """The layout transformers' pre-norm MLP, without its residual."""
    net = named({"0": nn.Linear(dim, 2 * dim), "1": nn.GELU(), "3": nn.Linear(2 * dim, dim)})
    return named(norm=nn.LayerNorm(dim), fn=named(net=net))


def start_as_a_room(horizon: nn.Linear, ratio: nn.Linear) -> None:
    """Initialise a layout network's heads near a typical room, and so away from negative distances."""
    with torch.no_grad():
        for head, typical in ((horizon, 1.5), (ratio, 0.8)):
            head.weight *= 0.1
            head.bias.fill_(typical)


class ImageNetNorm(nn.Module):
    """RGB in [0, 1] to what an ImageNet backbone expects, in the working precision."""

    mean: Tensor
    gain: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1), persistent=False)
        self.register_buffer("gain", 1 / torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1), persistent=False)

    def forward(self, rgb: Tensor) -> Tensor:
        return to_half((rgb - self.mean) * self.gain)
