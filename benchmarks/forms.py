"""Other ways to write parts of the graphs, for `variants.py` to time. Each computes the same function.

A form is a patch that is in force while a block is traced. None of these has been timed yet, except `float-taps`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial, reduce
from unittest.mock import patch

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from panoexport.models.layers import deformable, operators
from panoexport.models.layers.common import WrapConv, channels_first, channels_last, wrap
from panoexport.models.layers.deformable import ConvMlp, DeformableAttention, PanoBlock
from panoexport.models.layers.operators import TAPS, read_taps
from panoexport.models.layers.precision import to_float, to_half
from panoexport.models.networks import egformer

_conv_mlp, _wrap_conv = ConvMlp.forward, WrapConv.forward
_attention, _offsets_and_logits = DeformableAttention.forward, DeformableAttention._offsets_and_logits


def _float_taps(values: Tensor, pattern: Tensor, offsets: Tensor, scale: Tensor, weights: Tensor) -> Tensor:
    """Release 0.2.0's sum of the taps, in FP32, which was half of EGformer's time."""
    taps = read_taps(values, pattern, offsets, scale).unbind(2)
    products = [tap * weight for tap, weight in zip(taps, to_float(weights).split(1, dim=1))]
    return to_half(reduce(torch.add, products))


def _depthwise_slices(self: ConvMlp, x: Tensor, norm: nn.Module) -> Tensor:
    """The depthwise convolution as nine shifted slices, channels last."""
    conv = self.dwconv[0]
    if not isinstance(conv, nn.Conv2d):
        return _conv_mlp(self, x, norm)
    _, height, width, _ = x.shape
    hidden = F.gelu(self.linear1(norm(wrap(x, 1, dim=2))))
    padded = F.pad(hidden, (0, 0, 0, 0, 1, 1))
    products = [
        padded[:, row : row + height, column : column + width] * conv.weight[:, 0, row, column]
        for row in range(3)
        for column in range(3)
    ]
    return self.linear2(F.gelu(reduce(torch.add, products) + conv.bias))


def _flat_residuals(self: PanoBlock, x: Tensor) -> Tensor:
    """Residuals added on two axes, where they can join the product before them."""

    def add(a: Tensor, b: Tensor) -> Tensor:
        return (a.flatten(0, 2) + b.flatten(0, 2)).reshape(a.shape)

    x = add(x, self.dattn(self.norm1(x)))
    return add(x, self.mlp(x, self.norm2))


def _projected_taps(self: DeformableAttention, query: Tensor, maps: Tensor | None = None) -> Tensor:
    """The output projection adds up the taps, as a 1x1 convolution over nine times the channels."""
    if self.levels > 1:
        return _attention(self, query, maps)
    batch, height, width, _ = query.shape
    *positions, weights = self.sampling_inputs(query, maps)
    weighted = to_half(read_taps(*positions)) * weights[:, None]  # [B*G, D, K, H*W]
    filters = self.wm_proj.weight.repeat_interleave(TAPS, dim=1)[..., None, None]
    return channels_last(F.conv2d(weighted.reshape(batch, -1, height, width), filters, self.wm_proj.bias))


def _channels_first_offsets(self: DeformableAttention, query: Tensor) -> list[Tensor]:
    """Offsets and logits from a 1x1 convolution, so that TensorRT may write them channels first."""

    def as_convolution(x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        return channels_last(F.conv2d(channels_first(x), weight[..., None, None], bias))

    with patch.object(F, "linear", as_convolution):
        return _offsets_and_logits(self, query)


def _stem_on_blocks(self: WrapConv, x: Tensor, channels: int) -> Tensor:
    """The 7x7 stem at stride 2 as a 4x4 convolution on 2x2 blocks of pixels that have `channels` each."""
    if self.kernel_size != (7, 7):
        return _wrap_conv(self, x)
    extra = 0, channels - 3
    blocks = F.pixel_unshuffle(F.pad(wrap(x, 4)[..., :-2], (0, 0, 4, 2, *extra)), 2)
    filters = F.pixel_unshuffle(F.pad(self.weight, (1, 0, 1, 0, *extra)), 2)
    return F.conv2d(blocks, filters, self.bias)


def _stem_on_8_channels(self: WrapConv, x: Tensor) -> Tensor:
    if self.kernel_size != (7, 7):
        return _wrap_conv(self, x)
    padding = 0, 0, 0, 0, 0, 5
    return self._conv_forward(F.pad(wrap(x, self.halo), padding), F.pad(self.weight, padding), self.bias)


def _polynomial_sine(angle_rad: Tensor) -> Tensor:
    """Three terms of the series, in FP16. The angle is at most pi/4, where they are 1e-3 off, relatively."""
    square = to_half(angle_rad) ** 2
    return square * (1 + square * (-1 / 3 + square * (2 / 45)))


@contextmanager
def _with_polynomial_sine() -> Iterator[None]:
    # Traced in line, since the FP16 conversion leaves the constants inside an ONNX function as they are.
    in_line = patch.object(egformer, "stripe_attention", operators._stripe_attention)
    with in_line, patch.object(operators, "_sine_squared", _polynomial_sine):
        yield


#: Name -> the blocks that it changes, and the function that makes its patch.
FORMS = {
    "float-taps": (
        ["pano32", "pano64", "four-maps"],
        partial(patch.object, deformable, "spherical_sample", _float_taps),
    ),
    "depthwise-slices": (["pano32", "pano64"], partial(patch.object, ConvMlp, "forward", _depthwise_slices)),
    "flat-residuals": (["pano32", "pano64"], partial(patch.object, PanoBlock, "forward", _flat_residuals)),
    "projected-taps": (["pano32", "pano64"], partial(patch.object, DeformableAttention, "forward", _projected_taps)),
    "channels-first-offsets": (
        ["pano32", "pano64"],
        partial(patch.object, DeformableAttention, "_offsets_and_logits", _channels_first_offsets),
    ),
    "stem-12": (["stem"], partial(patch.object, WrapConv, "forward", lambda conv, x: _stem_on_blocks(conv, x, 3))),
    "stem-16": (["stem"], partial(patch.object, WrapConv, "forward", lambda conv, x: _stem_on_blocks(conv, x, 4))),
    "stem-8": (["stem"], partial(patch.object, WrapConv, "forward", _stem_on_8_channels)),
    "polynomial-sine": (["stripes"], _with_polynomial_sine),
}
