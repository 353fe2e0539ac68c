"""The column features that HorizonNet, LED2-Net and LGT-Net share."""

import math

import torch
from torch import Tensor, nn

from .common import layout_conv, named, stretch_columns
from .resnet import ResNet


def _squeeze_height(channels: int) -> nn.Module:
    widths = [channels // n for n in (1, 2, 2, 4, 8)]
    steps = (
        named(layers=nn.Sequential(layout_conv(inputs, outputs, 3, (2, 1)), nn.BatchNorm2d(outputs), nn.ReLU()))
        for inputs, outputs in zip(widths, widths[1:])
    )
    return named(layer=nn.Sequential(*steps))


class ColumnFeatures(nn.Module):
    """RGB in [0, 1] to [B, W/4, dim]."""

    def __init__(self, height: int) -> None:
        super().__init__()
        encoder = ResNet([3, 4, 6, 3], bottleneck=True)
        self.feature_extractor = named(encoder=encoder)
        self.reduce_height_module = named(ghc_lst=nn.ModuleList(map(_squeeze_height, encoder.channels)))
        self.dim = sum(c // 8 * math.ceil(height / (64 << n)) for n, c in enumerate(encoder.channels))

    def columns(self, rgb: Tensor) -> Tensor:
        stages = zip(self.reduce_height_module.ghc_lst, self.feature_extractor(rgb))
        parts = [stretch_columns(squeeze(x), 1 << n).flatten(1, 2) for n, (squeeze, x) in enumerate(stages)]
        return torch.cat(parts, dim=1).transpose(1, 2)
