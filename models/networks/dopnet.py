"""DOPNet (Shen et al., CVPR 2023): room layout. This file is its image half; see `streams` for the rest."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..layers.common import Outputs, channels_first, channels_last, layout_conv, named, start_as_a_room, stretch_columns
from ..layers.deformable import ConvMlp, DeformableAttention
from ..layers.operators import TAPS, read_taps
from ..layers.precision import to_float, to_half
from ..layers.resnet import ResNet
from ..layers.streams import TwoStreams

DIM = 256


def _projection(inputs: int, *after: nn.Module) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, DIM, 1), nn.BatchNorm2d(DIM), *after)


class Pyramid(nn.Module):
    """The backbone's four stages at the size of the third, as [B, 4, H, W, C]."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder = ResNet([3, 4, 6, 3])
        for n, channels in enumerate(self.encoder.channels, start=1):
            self.add_module(f"horizon_{n}", _projection(channels, nn.ReLU()))

    def forward(self, rgb: Tensor) -> Tensor:
        stages = self.encoder(rgb)
        # Bilinear shrinking by four reads only the middle 2x2 of each 4x4 block, so the other pixels
        # need no projection. In training they still count in BatchNorm's statistics.
        if not self.training:
            stages[0] = _middles(stages[0])
        f1, f2, f3, f4 = (self.get_submodule(f"horizon_{n}")(x) for n, x in enumerate(stages, start=1))
        f1 = F.avg_pool2d(_middles(f1) if self.training else f1, 2)
        f4 = F.interpolate(f4, scale_factor=2.0, mode="bilinear")
        return torch.stack([channels_last(f) for f in (f1, F.avg_pool2d(f2, 2), f3, f4)], dim=1)


def _middles(x: Tensor) -> Tensor:
    batch, dim, height, width = x.shape
    blocks = x.reshape(batch, dim, height // 4, 4, width // 4, 4)
    return blocks[:, :, :, 1:3, :, 1:3].reshape(batch, dim, height // 2, width // 2)


class DeformConv(nn.Conv2d):
    """A modulated deformable 3x3 convolution, as one sampling call and a 1x1 convolution."""

    pattern: Tensor
    scale: Tensor

    def __init__(self, height: int) -> None:
        super().__init__(DIM, DIM, 3)
        self.conv_offset = layout_conv(2 * DIM, 3 * TAPS)
        for parameter in self.conv_offset.parameters():
            nn.init.zeros_(parameter)
        taps = torch.cartesian_prod(*[torch.arange(-1, 2)] * 2)
        centres = torch.cartesian_prod(torch.arange(height), torch.arange(2 * height)) + 0.5
        self.register_buffer("pattern", (taps[None, :, None] + centres).flip(-1), persistent=False)
        self.register_buffer("scale", torch.tensor([1 / height, 2 / height]), persistent=False)

    def deform(self, x: Tensor, guide: Tensor) -> Tensor:
        batch, _, height, width = x.shape
        offsets, gains = self.conv_offset(torch.cat([x, guide], dim=1)).flatten(2).split(2 * TAPS, dim=1)
        offsets = torch.stack([offsets[:, 1::2], offsets[:, 0::2]], dim=-1)  # (column, row)
        taps = to_half(read_taps(x, self.pattern, offsets, self.scale)) * gains.sigmoid()[:, None]
        return F.conv2d(taps.reshape(batch, -1, height, width), self.weight.reshape(DIM, -1, 1, 1), self.bias)


class FlipFusion(nn.Module):
    """Mixes in the map turned upside down, since ceiling and floor share a plan."""

    def __init__(self, height: int) -> None:
        super().__init__()
        self.proj1, self.proj2_conv, self.proj2_norm = (_projection(DIM), DeformConv(height), nn.BatchNorm2d(DIM))

    def forward(self, z: Tensor) -> Tensor:
        own = self.proj1(z)
        return F.relu(own + self.proj2_norm(self.proj2_conv.deform(z.flip(2), own)))


class ColumnHead(nn.Module):
    """[B, C, H, W] to a sequence [B, 4W, dim]."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        shapes = [(DIM, dim // 2), (dim // 2, dim)]
        self.hidden_layers = nn.ModuleList(nn.Conv1d(*shape, 3, padding=1) for shape in shapes)
        self.hidden_norms = nn.ModuleList(nn.BatchNorm1d(outputs) for _, outputs in shapes)

    def forward(self, x: Tensor) -> Tensor:
        x = x.mean(dim=2) + x.amax(dim=2)
        for conv, norm in zip(self.hidden_layers, self.hidden_norms):
            x = F.relu(norm(conv(stretch_columns(x[:, :, None], 2).flatten(2))))
        return x.transpose(1, 2)


class DOPNet(nn.Module):
    def __init__(self, height: int = 512, dim: int = 1024) -> None:
        super().__init__()
        rows = height // 16
        self.norm1, self.norm2, self.norm3, self.norm4 = (nn.LayerNorm(DIM) for _ in range(4))
        self.dattn1 = DeformableAttention(DIM, 8, rows, [4 * rows, 2 * rows, rows, rows // 2])
        self.dattn2 = DeformableAttention(DIM, 8, rows, [rows])
        self.mlp1, self.mlp2 = (ConvMlp(DIM, 2 * DIM, depthwise=False) for _ in range(2))
        self.feature_extractor = named(feature_extractor=Pyramid())
        hidden = named(conv=layout_conv(DIM, 64, bias=False), bn=nn.BatchNorm2d(64), act=nn.ReLU())
        self.seg_head = named(conv=hidden, conv_out=nn.Conv2d(64, 1, 1, bias=False))
        self.fusion = FlipFusion(rows)
        self.projection_head_d, self.projection_head_r = ColumnHead(dim), ColumnHead(dim)
        self.gnn = TwoStreams(dim)
        self.proj_depth, self.proj_ratio_dim = nn.Linear(dim, 1), nn.Linear(dim, 1)
        self.proj_ratio = nn.Linear(8 * rows, 1)
        start_as_a_room(self.proj_depth, self.proj_ratio)

    def forward(self, rgb: Tensor) -> Outputs:
        maps = self.feature_extractor(rgb)
        tokens = maps[:, 2]
        # As trained, neither attention has a residual of its own.
        a = self.dattn1(self.norm1(tokens), maps)
        a = a + self.mlp1(a, self.norm2)
        b = self.dattn2(self.norm3(a + tokens))
        z = channels_first(b + self.mlp2(b, self.norm4) + tokens)

        fused = self.fusion(z)
        logits = self.seg_head.conv_out(to_float(self.seg_head.conv(fused)))
        on_walls = fused * to_half((logits >= 0).float())
        streams = [self.projection_head_d(on_walls + z), self.projection_head_r(fused - on_walls + z)]
        horizon, heights = self.gnn(streams, [self.proj_depth, self.proj_ratio_dim])
        return {"horizon": horizon, "ratio": self.proj_ratio(heights), "segmentation": logits}
