"""Pieces of the networks at their real size, each with enough neighbours to fuse as it does in its network."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from panoexport import models
from panoexport.models.layers.common import Outputs, channels_first, channels_last
from panoexport.models.layers.deformable import ConvMlp, DeformableAttention, pano_layer
from panoexport.models.layers.precision import to_half
from panoexport.models.layers.resnet import ResNet
from panoexport.models.networks.egformer import StripeBlock
from panoexport.runtime import Card
from panoexport.runtime.card import DepthKind


class _OnFeatures(nn.Module):
    """A picture to `dim` channels, and then a block that works on [B, H, W, C]."""

    def __init__(self, dim: int, block: nn.Module) -> None:
        super().__init__()
        self.embed, self.block = nn.Conv2d(3, dim, 3, padding=1), block

    def forward(self, rgb: Tensor) -> Outputs:
        return {"depth": self.block(channels_last(self.embed(to_half(rgb))))}


class _FourMaps(nn.Module):
    """DOPNet's first attention, which reads four maps."""

    def __init__(self) -> None:
        super().__init__()
        self.maps = nn.ModuleList(nn.Conv2d(256, 256, 1) for _ in range(4))
        self.norm1, self.attention = nn.LayerNorm(256), DeformableAttention(256, 8, 32, [128, 64, 32, 16])
        self.norm2, self.mlp = nn.LayerNorm(256), ConvMlp(256, 512, depthwise=False)

    def forward(self, x: Tensor) -> Tensor:
        maps = torch.stack([channels_last(conv(channels_first(x)).relu()) for conv in self.maps], dim=1)
        x = self.attention(self.norm1(maps[:, 2]), maps)
        return x + self.mlp(x, self.norm2)


class _Stem(ResNet):
    def forward(self, rgb: Tensor) -> Outputs:  # type: ignore[override]
        return {"depth": super().forward(rgb)[0]}


#: Name -> the rows of its input, and its constructor.
BLOCKS: dict[str, tuple[int, Callable[[], nn.Module]]] = {
    "pano32": (256, lambda: _OnFeatures(32, pano_layer(32, 1, 256))),
    "pano64": (256, lambda: _OnFeatures(64, pano_layer(64, 2, 256))),
    "stripes": (256, lambda: _OnFeatures(32, StripeBlock(32, 256, vertical=True))),
    "four-maps": (32, lambda: _OnFeatures(256, _FourMaps())),
    "stem": (512, lambda: _Stem([1])),
}


def create(name: str) -> tuple[models.Model, Card]:
    """A block or a whole network, with the same random weights every time. A block's output is called `depth`."""
    torch.manual_seed(0)
    if name in BLOCKS:
        rows, build = BLOCKS[name]
        model = models.Model(name, {}, build().eval())
        card = Card(name, (2 * rows, rows), "area", {"depth": DepthKind.RELATIVE.value}, "random")
    else:
        model = models.create(name)
        card = model.card()
    for parameter in model.network.parameters():
        if not parameter.any():  # sampling offsets start at zero, which would flatter the caches
            nn.init.normal_(parameter, std=0.03)
    return model, card
