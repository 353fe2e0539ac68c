"""panolite, the built-in model: depth and layout in one pass, both in camera heights.

Three stages of a ResNet-18 feed three attention layers and a light decoder. The layout comes from
where the walls meet floor and ceiling. Depth is that empty room times a learned correction, so the
floor lies one camera height down by construction and the two outputs agree.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from panoexport.runtime.geometry import sphere

from ..layers.common import (
    Outputs,
    WrapConv,
    attention_weights,
    channels_last,
    feed_forward,
    join_heads,
    stretch_columns,
)
from ..layers.folding import project_qkv
from ..layers.precision import to_float, to_half
from ..layers.resnet import ResNet

COLUMNS, DIM, HEADS = 256, 256, 8


def _table(values: object) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)


class _Layer(nn.Module):
    """Attention over the whole sphere, where each head learns how strongly to prefer its own longitude."""

    def __init__(self) -> None:
        super().__init__()
        self.norm, self.qkv, self.out = nn.LayerNorm(DIM), nn.Linear(DIM, 3 * DIM), nn.Linear(DIM, DIM)
        self.focus = nn.Parameter(torch.linspace(-2, 4, HEADS).view(HEADS, 1, 1))
        self.mlp = feed_forward(DIM)

    def forward(self, x: Tensor, nearness: Tensor) -> Tensor:
        q, k, v = project_qkv(x, self.norm, self.qkv, HEADS)
        x = x + self.out(join_heads(attention_weights(q, k, self.focus.exp() * nearness) @ v))
        return x + self.mlp(x)


class _Merge(nn.Module):
    """Double a coarse map's size and blend it with the backbone's map of that size."""

    def __init__(self, coarse: int, fine: int, outputs: int) -> None:
        super().__init__()
        self.coarse, self.fine = nn.Conv2d(coarse, outputs, 1), nn.Conv2d(fine, outputs, 1)
        self.blend = WrapConv(outputs, outputs)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        x = stretch_columns(self.coarse(coarse), 2, rows=2) + self.fine(fine)
        return x + F.relu(self.blend(F.relu(x)))


class PanoLite(nn.Module):
    waves: Tensor
    heading: Tensor
    steepness: Tensor
    log_cos: Tensor
    log_sin: Tensor
    above: Tensor

    def __init__(self, height: int = 256) -> None:
        super().__init__()
        self.encoder = ResNet([2, 2, 2])
        self.latitude = nn.Linear(8, DIM)
        self.layers, self.norm = nn.ModuleList(_Layer() for _ in range(3)), nn.LayerNorm(DIM)
        self.merge8, self.merge4 = _Merge(DIM, 128, 128), _Merge(128, 64, 64)
        self.boundary = nn.Conv2d(64, 3, 1)
        self.room, self.refine, self.correction = nn.Conv2d(1, 64, 1), WrapConv(64, 32), nn.Conv2d(32, 4, 1)
        for parameter in (*self.boundary.parameters(), *self.correction.parameters()):
            nn.init.zeros_(parameter)

        phase = _table(sphere.latitudes(height // 16))[:, None, None] * 2.0 ** torch.arange(4)
        lat = _table(sphere.latitudes(height))[:, None]
        tables = {
            "waves": torch.cat([phase.sin(), phase.cos()], dim=-1),
            "heading": _table(sphere.headings(sphere.longitudes(height // 8))).repeat(height // 16, 1),
            "steepness": _table(sphere.latitudes(height // 4)).abs().view(2, -1, 1),
            "log_cos": lat.cos().log(),
            "log_sin": lat.sin().abs().log(),
            "above": (lat > 0).float(),
        }
        for name, table in tables.items():
            self.register_buffer(name, table, persistent=False)

    def _layout(self, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Boundary angles [B, 2, 256] (ceiling, floor), log wall distance [B, 256] and log ratio [B, 1]."""
        maps = stretch_columns(to_float(self.boundary(x)), COLUMNS // x.shape[-1])
        logits, nudge, trust = maps.unflatten(2, (2, -1)).unbind(1)  # each [B, 2, H/8, 256]
        where = (4 * logits).softmax(dim=2)
        angles = (where * (self.steepness + 0.1 * nudge)).sum(dim=2).clamp(0.01, math.pi / 2 - 0.01)
        trust = (where * trust).sum(dim=2)
        log_ceiling, log_floor = (angles.sin() / angles.cos()).log().unbind(1)
        log_ratio = (trust.sum(dim=1).softmax(dim=1) * (log_ceiling - log_floor)).sum(dim=1, keepdim=True)
        # Furniture hides the floor line, so each column leans on the boundary it trusts more.
        by_ceiling = (trust[:, 0] - trust[:, 1]).sigmoid()
        return angles, by_ceiling * (log_ratio - log_ceiling) - (1 - by_ceiling) * log_floor, log_ratio

    def forward(self, rgb: Tensor) -> Outputs:
        quarter, eighth, coarse = self.encoder(rgb)
        x = (channels_last(coarse) + self.latitude(self.waves)).flatten(1, 2)
        nearness = self.heading @ self.heading.T - 1
        for layer in self.layers:
            x = layer(x, nearness)
        x = self.merge4(self.merge8(self.norm(x).transpose(1, 2).reshape(coarse.shape), eighth), quarter)

        angles, log_horizon, log_ratio = self._layout(x)
        to_wall = stretch_columns(log_horizon[:, None, None], rgb.shape[-1] // COLUMNS) - self.log_cos
        log_room = torch.minimum(to_wall, log_ratio[..., None, None] * self.above - self.log_sin).detach()
        hidden = F.relu(self.refine(x + self.room(to_half(F.avg_pool2d(log_room, 4)))))
        correction = stretch_columns(F.pixel_shuffle(to_float(self.correction(hidden)), 2), 2, rows=2)
        return {
            "depth": (log_room + correction).exp(),
            "horizon": log_horizon.exp(),
            "ratio": log_ratio.exp(),
            "boundary_angles": angles,
        }
