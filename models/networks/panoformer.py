"""PanoFormer (Shen et al., ECCV 2022), as first published and as EGformer's authors retrained it."""

import torch
from torch import Tensor, nn

from ..layers.common import ImageNetNorm, Outputs, WrapConv, channels_first, channels_last, enlarge_and_convolve, named
from ..layers.deformable import pano_layer
from ..layers.precision import to_float, to_half


class PanoFormer(nn.Module):
    """`original` normalises its input and gives metres; the retrained form ends in a sigmoid."""

    def __init__(self, height: int = 512, original: bool = False) -> None:
        super().__init__()
        self.original = original
        self.normalise = ImageNetNorm() if original else to_half
        self.input_proj = named(proj=nn.Sequential(WrapConv(3, 32, stride=2), nn.GELU()))
        self.output_proj = named(proj=nn.Sequential(nn.Conv2d(64, 1, 3, padding=1)))
        for level in range(4):
            dim, rows = 32 << level, height >> (level + 1)
            up = nn.ConvTranspose2d(min(4 * dim, 512), dim, 2, stride=2)
            # Start as a plain enlargement. A random one draws a chequerboard, and the loss then stalls.
            up.weight.data = up.weight.data[..., :1, :1].repeat(1, 1, 2, 2)
            self.add_module(f"encoderlayer_{level}", pano_layer(dim, dim // 32, rows))
            self.add_module(f"dowsample_{level}", named(conv=nn.Sequential(WrapConv(dim, 2 * dim, 4, 2))))
            self.add_module(f"upsample_{3 - level}", named(deconv=nn.Sequential(up)))
            self.add_module(f"decoderlayer_{3 - level}", pano_layer(2 * dim, dim // 16, rows))
        self.conv = pano_layer(512, 16, height // 32)

    def forward(self, rgb: Tensor) -> Outputs:
        part = self.get_submodule
        x, skips = channels_last(self.input_proj(self.normalise(rgb))), []
        for n in range(4):
            skips.append(part(f"encoderlayer_{n}")(x))
            x = channels_last(part(f"dowsample_{n}")(channels_first(skips[-1])))
        x = self.conv(x)
        for n in range(4):
            x = channels_last(part(f"upsample_{n}")(channels_first(x)))
            x = part(f"decoderlayer_{n}")(torch.cat([x, skips.pop()], dim=-1))
        depth = to_float(channels_first(enlarge_and_convolve(self.output_proj.proj[0], x)))
        return {"depth": depth if self.original else depth.sigmoid()}
