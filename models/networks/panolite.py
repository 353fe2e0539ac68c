"""panolite, the small built-in model: three stages of a ResNet-18 and three attention layers under the room heads."""

import torch
from torch import Tensor, nn

from panoexport.runtime.geometry import sphere

from ..layers.common import Outputs, attention_weights, channels_last, feed_forward, join_heads
from ..layers.folding import project_qkv
from ..layers.resnet import ResNet
from .room_heads import RoomNetwork, float_table

DIM, HEADS = 256, 8


class _Layer(nn.Module):
    """Attention over the whole sphere, where each head learns how strongly to prefer its own longitude."""

    def __init__(self) -> None:
        super().__init__()
        self.norm, self.qkv, self.out = nn.LayerNorm(DIM), nn.Linear(DIM, 3 * DIM), nn.Linear(DIM, DIM)
        self.focus = nn.Parameter(torch.linspace(-2, 4, HEADS).view(HEADS, 1, 1))
        self.mlp = feed_forward(DIM)

    def forward(self, x: Tensor, nearness: Tensor) -> Tensor:
        """`x` is [B, N, DIM]. `nearness` is [N, N]: 0 for tokens of one longitude, down to -2 for opposite ones."""
        q, k, v = project_qkv(x, self.norm, self.qkv, HEADS)
        weights = attention_weights(q, k, self.focus.exp() * nearness)
        x = x + self.out(join_heads(weights @ v))
        return x + self.mlp(x)


class PanoLite(RoomNetwork):
    waves: Tensor
    heading: Tensor

    def __init__(self, height: int = 256, error_head: int = 0) -> None:
        super().__init__()
        self.encoder = ResNet([2, 2, 2])
        self.latitude = nn.Linear(8, DIM)
        self.layers, self.norm = nn.ModuleList(_Layer() for _ in range(3)), nn.LayerNorm(DIM)
        self.add_heads(height, DIM, bool(error_head))

        rows = height // 16
        phase = float_table(sphere.latitudes(rows))[:, None, None] * 2.0 ** torch.arange(4)
        heading = float_table(sphere.headings(sphere.longitudes(2 * rows)))
        self.register_buffer("waves", torch.cat([phase.sin(), phase.cos()], dim=-1), persistent=False)  # [H/16, 1, 8]
        self.register_buffer("heading", heading.repeat(rows, 1), persistent=False)  # [N, 2]

    def forward(self, rgb: Tensor) -> Outputs:
        quarter, eighth, coarse = self.encoder(rgb)
        tokens = (channels_last(coarse) + self.latitude(self.waves)).flatten(1, 2)  # [B, N, DIM]
        nearness = self.heading @ self.heading.T - 1
        for layer in self.layers:
            tokens = layer(tokens, nearness)
        coarse = self.norm(tokens).transpose(1, 2).reshape(coarse.shape)
        return self.decode(coarse, eighth, quarter)
