"""LGT-Net (Jiang et al., CVPR 2022): columns through alternating window and global attention."""

import torch
from torch import Tensor, nn

from ..layers.columns import ColumnFeatures
from ..layers.common import Outputs, attention_weights, feed_forward, join_heads, named, split_heads, start_as_a_room
from ..layers.precision import to_float

HEADS, WINDOW = 8, 16


class _Attention(nn.Module):
    """Attention with a learned term for each pair's `distance` [N, N], added after the softmax."""

    distance: Tensor

    def __init__(self, dim: int, distance: Tensor) -> None:
        super().__init__()
        table = nn.Parameter(0.02 * torch.randn(int(distance.max()) + 1, HEADS))
        self.relative_pos_embed = nn.ParameterDict({"rpe_table": table})
        self.to_qkv, self.to_out = nn.Linear(dim, 3 * dim, bias=False), nn.Sequential(nn.Linear(dim, dim))
        self.register_buffer("distance", distance, persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        q, k, v = (split_heads(part, HEADS) for part in self.to_qkv(x).chunk(3, dim=-1))
        position = self.relative_pos_embed["rpe_table"].T[:, self.distance]
        return self.to_out(join_heads((attention_weights(q, k) + position) @ v))


class _Windows(nn.Module):
    def __init__(self, dim: int, shift: int) -> None:
        super().__init__()
        index = torch.arange(WINDOW)
        self.shift, self.attend = shift, _Attention(dim, index - index[:, None] + WINDOW - 1)

    def forward(self, x: Tensor) -> Tensor:
        if self.shift:
            x = x.roll(self.shift, dims=1)
        x = self.attend(x.reshape(-1, WINDOW, x.shape[-1])).reshape(x.shape)
        return x.roll(-self.shift, dims=1) if self.shift else x


class LGTNet(nn.Module):
    def __init__(self, height: int = 512, layers: int = 8) -> None:
        super().__init__()
        self.feature_extractor = ColumnFeatures(height)
        dim, columns = self.feature_extractor.dim, height // 2
        apart = (torch.arange(columns) - torch.arange(columns)[:, None]).abs()
        around = torch.minimum(apart, columns - apart)
        self.transformer = named(layers=nn.ModuleList())
        for n in range(layers):
            fn = _Attention(dim, around) if n % 2 else _Windows(dim, WINDOW // 2 if n % 3 else 0)
            self.transformer.layers.append(nn.ModuleList([named(norm=nn.LayerNorm(dim), fn=fn), feed_forward(dim)]))
        self.linear_depth_output, self.linear_ratio = nn.Linear(dim, 1), nn.Linear(dim, 1)
        self.linear_ratio_output = nn.Linear(columns, 1)
        start_as_a_room(self.linear_depth_output, self.linear_ratio_output)

    def forward(self, rgb: Tensor) -> Outputs:
        x = self.feature_extractor.columns(rgb)
        for attention, mlp in self.transformer.layers:
            x = x + attention(x)
            x = x + mlp(x)
        x = to_float(x)
        ratio = self.linear_ratio_output(self.linear_ratio(x).flatten(1))
        return {"horizon": self.linear_depth_output(x).flatten(1), "ratio": ratio}
