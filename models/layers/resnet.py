"""The ResNet backbone, with convolutions that wrap at the seam."""

from collections.abc import Callable, Sequence
from functools import reduce

from torch import Tensor, nn
from torch.nn import functional as F

from .common import ImageNetNorm, layout_conv, named, wrap


def _across_seam(layers: Callable[[Tensor], Tensor], x: Tensor, halo: int, stride: int) -> Tensor:
    """Run up to `halo` zero-padded 3x3 convolutions as if each one wrapped.

    Each spoils one more column at the sides, and those columns are cut off afterwards.
    """
    return layers(wrap(x, halo * stride))[..., halo:-halo]


class Block(nn.Module):
    """In eval mode it does not wrap by itself: `Stage` pads once for several blocks, which saves the copies."""

    def __init__(self, inputs: int, dim: int, stride: int, bottleneck: bool) -> None:
        super().__init__()
        if bottleneck:
            self.shapes = [(inputs, dim, 1, 1), (dim, dim, 3, stride), (dim, 4 * dim, 1, 1)]
        else:
            self.shapes = [(inputs, dim, 3, stride), (dim, dim, 3, 1)]
        self.stride, self.halo, self.outputs = stride, 1 if bottleneck else 2, self.shapes[-1][1]
        for n, (before, after, kernel, step) in enumerate(self.shapes, start=1):
            conv = nn.Conv2d(before, after, kernel, step, kernel // 2, bias=False)
            self.add_module(f"conv{n}", conv if kernel == 1 else named({"1": conv}))
            self.add_module(f"bn{n}", nn.BatchNorm2d(after))
        self.downsample = nn.Sequential()
        if inputs != self.outputs:
            self.downsample.append(nn.Conv2d(inputs, self.outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(self.outputs))

    def forward(self, x: Tensor) -> Tensor:
        y = x
        for n, (_, _, kernel, step) in enumerate(self.shapes, start=1):
            conv = self.get_submodule(f"conv{n}")
            # BatchNorm's statistics must not count the extra columns.
            y = _across_seam(conv, y, 1, step) if self.training and kernel > 1 else conv(y)
            y = self.get_submodule(f"bn{n}")(y)
            y = F.relu(y if n < len(self.shapes) else y + self.downsample(x), inplace=True)
        return y


class Stage(nn.ModuleList):
    def forward(self, x: Tensor) -> Tensor:
        blocks: list[Block] = list(self)  # type: ignore[arg-type]
        if self.training:
            return _chain(blocks)(x)
        # As many blocks at a time as widens the map by an eighth at most.
        count = max(1, x.shape[-1] // blocks[0].stride // 16 // blocks[0].halo)
        for start in range(0, len(blocks), count):
            some = blocks[start : start + count]
            x = _across_seam(_chain(some), x, sum(block.halo for block in some), some[0].stride)
        return x


def _chain(blocks: Sequence[Block]) -> Callable[[Tensor], Tensor]:
    return lambda x: reduce(lambda y, block: block(y), blocks, x)


class ResNet(nn.Module):
    """RGB in [0, 1] to one map per stage, from a quarter of the size downwards."""

    def __init__(self, blocks: Sequence[int], bottleneck: bool = False) -> None:
        super().__init__()
        self.normalise = ImageNetNorm()
        self.conv1, self.bn1 = layout_conv(3, 64, 7, 2, bias=False), nn.BatchNorm2d(64)
        self.channels: list[int] = []
        inputs = 64
        for stage, count in enumerate(blocks):
            layer = Stage()
            for n in range(count):
                block = Block(inputs, 64 << stage, 2 if stage and not n else 1, bottleneck)
                layer.append(block)
                inputs = block.outputs
            self.add_module(f"layer{stage + 1}", layer)
            self.channels.append(inputs)

    def forward(self, rgb: Tensor) -> list[Tensor]:
        x = F.max_pool2d(F.relu(self.bn1(self.conv1(self.normalise(rgb))), inplace=True), 3, 2, 1)
        maps = []
        for stage in range(len(self.channels)):
            x = self.get_submodule(f"layer{stage + 1}")(x)
            maps.append(x)
        return maps
