"""The decoder and heads that the built-in models share. Depth and layout are both in camera heights.

The layout comes from where the walls meet floor and ceiling. Depth is that empty room times a learned
correction, so the floor lies one camera height down by construction and the two outputs agree.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from panoexport.runtime.geometry import sphere

from ..layers.common import Outputs, WrapConv, stretch_columns
from ..layers.precision import to_float, to_half


def float_table(values: object) -> Tensor:
    return torch.tensor(values, dtype=torch.float32)


def _zero_conv(inputs: int, outputs: int) -> nn.Conv2d:
    """A 1x1 convolution that starts by giving zero."""
    conv = nn.Conv2d(inputs, outputs, 1)
    for parameter in conv.parameters():
        nn.init.zeros_(parameter)
    return conv


def _full_size(blocks: Tensor) -> Tensor:
    """[B, 4, H/4, W/4], each pixel a 2x2 block, to [B, 1, H, W] float32."""
    return stretch_columns(F.pixel_shuffle(to_float(blocks), 2), 2, rows=2)


class Merge(nn.Module):
    """Double a coarse map's size and blend it with the backbone's map of that size."""

    def __init__(self, coarse: int, fine: int, outputs: int) -> None:
        super().__init__()
        self.coarse, self.fine = nn.Conv2d(coarse, outputs, 1), nn.Conv2d(fine, outputs, 1)
        self.blend = WrapConv(outputs, outputs)

    def forward(self, coarse: Tensor, fine: Tensor) -> Tensor:
        x = stretch_columns(self.coarse(coarse), 2, rows=2) + self.fine(fine)
        return x + F.relu(self.blend(F.relu(x)))


class _Layout(NamedTuple):
    angles: Tensor  # [B, 2, columns] radians up to the ceiling line and down to the floor line
    log_horizon: Tensor  # [B, columns] log distance to the wall
    log_ratio: Tensor  # [B, 1] log height of the ceiling above the camera
    disagreement: Tensor  # [B, columns] between the log distances that the two lines give


class _ErrorHead(nn.Module):
    """The expected absolute error of log depth. It starts at 0.05 everywhere."""

    def __init__(self) -> None:
        super().__init__()
        self.features, self.hidden, self.doubt = nn.Conv2d(64, 32, 1), WrapConv(32, 32), nn.Conv2d(1, 32, 1)
        self.out = _zero_conv(32, 4)

    def forward(self, features: Tensor, hidden: Tensor, disagreement: Tensor) -> Tensor:
        """[B, 1, H, W], from the maps that depth is read from and the layout's disagreement with itself."""
        doubt = 4 * disagreement.detach().abs().clamp(max=0.5)
        doubt = F.avg_pool2d(doubt[:, None, None], (1, doubt.shape[-1] // features.shape[-1]))  # [B, 1, 1, W/4]
        x = F.relu(self.features(features) + self.hidden(hidden) + self.doubt(to_half(doubt)))
        log_error = _full_size(self.out(x)) - 3
        return log_error.clamp(-6, 1).exp()


class RoomNetwork(nn.Module):
    """A network that ends in these heads. A subclass makes its encoder, and then calls `add_heads`."""

    steepness: Tensor
    log_cos: Tensor
    log_sin: Tensor
    above: Tensor

    def add_heads(self, height: int, coarse_channels: int, error_head: bool) -> None:
        #: How many wall distances it gives: 256 where that divides the picture's width evenly into the heads' maps.
        self.columns = 256 if 256 % (height // 2) == 0 else height
        self.merge8, self.merge4 = Merge(coarse_channels, 128, 128), Merge(128, 64, 64)
        self.boundary = _zero_conv(64, 3)
        self.room, self.refine, self.correction = nn.Conv2d(1, 64, 1), WrapConv(64, 32), _zero_conv(32, 4)
        self.error = _ErrorHead() if error_head else None

        lat = float_table(sphere.latitudes(height))[:, None]
        tables = {
            "steepness": float_table(sphere.latitudes(height // 4)).abs().view(2, -1, 1),
            "log_cos": lat.cos().log(),
            "log_sin": lat.sin().abs().log(),
            "above": (lat > 0).float(),
        }
        for name, table in tables.items():
            self.register_buffer(name, table, persistent=False)

    def decode(self, coarse: Tensor, eighth: Tensor, quarter: Tensor) -> Outputs:
        """The outputs, from maps [B, coarse_channels, H/16, W/16], [B, 128, H/8, W/8] and [B, 64, H/4, W/4]."""
        features = self.merge4(self.merge8(coarse, eighth), quarter)
        layout = self._layout(features)
        log_room = self._empty_room(layout).detach()
        hidden = F.relu(self.refine(features + self.room(to_half(F.avg_pool2d(log_room, 4)))))
        outputs = {
            "depth": (log_room + _full_size(self.correction(hidden))).exp(),
            "horizon": layout.log_horizon.exp(),
            "ratio": layout.log_ratio.exp(),
            "boundary_angles": layout.angles,
        }
        if self.error is not None:
            outputs["depth_error"] = self.error(features, hidden, layout.disagreement)
        return outputs

    def _layout(self, features: Tensor) -> _Layout:
        maps = stretch_columns(to_float(self.boundary(features)), self.columns // features.shape[-1])
        # The upper half of each map is about the ceiling line, and the lower half about the floor line.
        logits, nudge, trust = maps.unflatten(2, (2, -1)).unbind(1)  # each [B, 2, H/8, columns]
        row_weights = (4 * logits).softmax(dim=2)
        angles = (row_weights * (self.steepness + 0.1 * nudge)).sum(dim=2).clamp(0.01, math.pi / 2 - 0.01)
        trust = (row_weights * trust).sum(dim=2)  # [B, 2, columns]

        log_tan_ceiling, log_tan_floor = (angles.sin() / angles.cos()).log().unbind(1)
        column_weights = trust.sum(dim=1).softmax(dim=1)
        log_ratio = (column_weights * (log_tan_ceiling - log_tan_floor)).sum(dim=1, keepdim=True)

        # Furniture hides the floor line, so each column leans on the line that it trusts more.
        by_floor = -log_tan_floor
        disagreement = log_ratio - log_tan_ceiling - by_floor
        ceiling_share = (trust[:, 0] - trust[:, 1]).sigmoid()
        return _Layout(angles, by_floor + ceiling_share * disagreement, log_ratio, disagreement)

    def _empty_room(self, layout: _Layout) -> Tensor:
        """[B, 1, H, W] log depth of the layout alone."""
        width = 2 * len(self.above)
        to_wall = stretch_columns(layout.log_horizon[:, None, None], width // self.columns) - self.log_cos
        to_floor_or_ceiling = layout.log_ratio[..., None, None] * self.above - self.log_sin
        return torch.minimum(to_wall, to_floor_or_ceiling)
