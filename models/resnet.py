"""The ResNet backbone, with convolutions that wrap at the seam."""

from collections.abc import Sequence

from torch import Tensor, nn
from torch.nn import functional as F

from .layers import ImageNetNorm, layout_conv


class Block(nn.Module):
    def __init__(self, inputs: int, dim: int, stride: int, bottleneck: bool) -> None:
        super().__init__()
        if bottleneck:
            shapes = [(inputs, dim, 1, 1), (dim, dim, 3, stride), (dim, 4 * dim, 1, 1)]
        else:
            shapes = [(inputs, dim, 3, stride), (dim, dim, 3, 1)]
        self.count, self.outputs = len(shapes), shapes[-1][1]
        for n, shape in enumerate(shapes, start=1):
            self.add_module(f"conv{n}", layout_conv(*shape, bias=False))
            self.add_module(f"bn{n}", nn.BatchNorm2d(shape[1]))
        self.downsample = nn.Sequential()
        if inputs != self.outputs:
            self.downsample.append(nn.Conv2d(inputs, self.outputs, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(self.outputs))

    def forward(self, x: Tensor) -> Tensor:
        y = x
        for n in range(1, self.count + 1):
            y = self.get_submodule(f"bn{n}")(self.get_submodule(f"conv{n}")(y))
            y = F.relu(y if n < self.count else y + self.downsample(x), inplace=True)
        return y


class ResNet(nn.Module):
    """RGB in [0, 1] to one map per stage, from a quarter of the size downwards."""

    def __init__(self, blocks: Sequence[int], bottleneck: bool = False) -> None:
        super().__init__()
        self.normalise = ImageNetNorm()
        self.conv1, self.bn1 = layout_conv(3, 64, 7, 2, bias=False), nn.BatchNorm2d(64)
        self.channels: list[int] = []
        inputs = 64
        for stage, count in enumerate(blocks):
            layer = nn.Sequential()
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
