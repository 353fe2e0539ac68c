"""Small networks of our own, each untidy in a way that published research code is. `--arch` imports this file."""

import itertools
import math
from collections import namedtuple

import torch
from torch import nn
from torch.nn import functional as F

_GAINS = itertools.count(1.0, 0.5)


class Plain(nn.Module):
    """Depth as [B, 1, H, W]."""

    def __init__(self, width=16):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU())
        self.body = nn.Sequential(nn.Conv2d(width, width, 3, padding=1), nn.GELU(), nn.Conv2d(width, width, 3, 1, 1))
        self.head = nn.Conv2d(width, 1, 1)

    def depth(self, features):
        return 0.5 + 4 * torch.sigmoid(8 * self.head(features))

    def forward(self, image):
        return self.depth(self.body(self.stem(image)))


def turned_grid(rows, columns):
    """[1, rows, columns, 2] for `grid_sample`: each row is moved sideways by its latitude."""
    y, x = torch.meshgrid(torch.linspace(-1, 1, rows), torch.linspace(-1, 1, columns), indexing="ij")
    return torch.stack([x + 0.1 * torch.sin(y * math.pi), y], dim=-1)[None]


class Research(Plain):
    """Asks for a GPU in every way, builds a grid on its first call, prints, and returns rank-3 depth among others."""

    def __init__(self):
        super().__init__()
        print("building the network")
        self.gain = torch.linspace(0.5, 1.5, 16).view(1, 16, 1, 1).cuda()
        self.shift = torch.full((1,), 0.1, device="cuda:0").type(torch.cuda.FloatTensor)
        self.grid = None
        self.to("cuda")

    def forward(self, image):
        print("forward")
        if self.grid is None:
            self.grid = turned_grid(*image.shape[2:]).to(torch.device("cuda"))
        image.view(-1)
        features = F.grid_sample(self.stem(image.cuda()), self.grid.cuda().repeat(len(image), 1, 1, 1), "bilinear")
        features = self.body(F.pad(features, (2, 2, 0, 0), "circular"))[..., 2:-2] * self.gain + self.shift
        depth = self.depth(features)
        depth[depth > 4] = 4
        return features, {"coarse": F.avg_pool2d(depth, 2), "fine": depth[:, 0]}


class OnlyTorchScript(Plain):
    """Reads its tensors in Python, which `torch.export` cannot follow."""

    def forward(self, image):
        assert not image.isnan().any()
        edge = torch.zeros(1, 16, *image.shape[2:], dtype=torch.bool)
        edge[:, :, : int(torch.tensor(3.0).numpy())] = True
        features = self.stem(image).clone()
        features[edge] = features.flip(2)[edge]  # a fixed mask, so a fixed shape
        return self.depth(self.body(features))


class Hooked(Plain):
    """Takes its features from a hook, through a dict that `torch.export` replaces with a copy."""

    def __init__(self):
        super().__init__()
        self.features = features = {}
        self.stem.register_forward_hook(lambda module, inputs, output: features.update(stem=output))

    def forward(self, image):
        return self.depth(self.body(self.stem(image)) + self.features["stem"])


class WrongWhenExported(Plain):
    def forward(self, image):
        return super().forward(image) + float(torch.compiler.is_exporting())


class Drifting(Plain):
    def forward(self, image):
        return super().forward(image) * next(_GAINS)


class Untraceable(Plain):
    def forward(self, image):
        return super().forward(torch.fft.irfft2(torch.linalg.pinv(torch.fft.rfft2(image)).mT))


class Selecting(Plain):
    def forward(self, image):
        depth = super().forward(image)
        far = depth > depth.mean()
        depth[far] = depth[far].sqrt()
        return depth


class Branching(Plain):
    def forward(self, image):
        if image.mean() < 0.2:
            image = image * 3
        return super().forward(image)


class Deformable(Plain):
    """Nine learned taps for each pixel, written as Deformable DETR and its descendants write them."""

    def __init__(self):
        super().__init__()
        self.offsets, self.weights = nn.Linear(16, 18), nn.Linear(16, 9)

    def forward(self, image):
        features = self.stem(image)
        batch, channels, rows, columns = features.shape
        tokens = features.flatten(2).transpose(1, 2)
        centres = turned_grid(rows, columns).view(1, -1, 1, 2)
        grid = centres + 0.1 * self.offsets(tokens).view(batch, -1, 9, 2)
        weights = self.weights(tokens).softmax(-1)[:, None]
        taps = torch.stack([F.grid_sample(features, grid, align_corners=False)], dim=-2).flatten(-2)
        features = (taps * weights).sum(-1).view(batch, channels, rows, columns)
        features = F.grid_sample(features, turned_grid(rows, columns).expand(batch, -1, -1, -1), align_corners=False)
        centred = features - features.mean(1, keepdim=True)
        features = centred / (centred.pow(2).mean(1, keepdim=True) + 1e-8).sqrt()
        return self.depth(self.body(features))


class Fragile(Plain):
    """One of its layers works on values near `offset`, where FP16 has little precision left, or none."""

    def __init__(self, offset):
        super().__init__()
        self.offset, self.tail = offset, nn.Sequential(nn.ReLU(), nn.Conv2d(16, 16, 3, padding=1))
        self.delicate = nn.Conv2d(16, 16, 1)
        with torch.no_grad():
            self.delicate.bias += offset

    def forward(self, image):
        features = self.delicate(self.body(self.stem(image))).relu() - self.offset
        return self.depth(8 * self.tail(features))


Room = namedtuple("Room", "walls ceiling")


class Layout(Plain):
    """Our `horizon` at half our resolution, and our `ratio`."""

    def forward(self, image):
        depth = super().forward(image)
        return Room(depth.mean(dim=(1, 2)), depth.mean(dim=(1, 2, 3)) / 3)


class Everything(Layout):
    def forward(self, image):
        walls, ceiling = super().forward(image)
        return {"horizon": walls, "ratio": ceiling, "depth": Plain.forward(self, image)}


def not_a_network():
    return 3
