"""panobase: the DINOv2-S vision transformer (Oquab et al., 2023) under the room heads."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..layers.common import ImageNetNorm, Outputs, WrapConv, attention_weights, join_heads, split_heads
from .room_heads import RoomNetwork

DIM, HEADS, BLOCKS = 384, 6, 12
#: DINOv2's patches are 14 pixels wide. Ours are 16, so that its tokens fall on the decoder's grid.
PATCH, PUBLISHED_PATCH = 16, 14
#: The published position embedding is a square of this many patches a side.
_POSITIONS = 37
#: The blocks, counted from one, whose tokens the decoder reads.
_READ_AFTER = 3, 6, 9, 12


def _layer_norm() -> nn.LayerNorm:
    return nn.LayerNorm(DIM, eps=1e-6)


class _Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = _layer_norm(), _layer_norm()
        self.query, self.key, self.value, self.out = (nn.Linear(DIM, DIM) for _ in range(4))
        self.fc1, self.fc2 = nn.Linear(DIM, 4 * DIM), nn.Linear(4 * DIM, DIM)
        self.scale1, self.scale2 = nn.Parameter(torch.ones(DIM)), nn.Parameter(torch.ones(DIM))

    def forward(self, x: Tensor) -> Tensor:
        """[B, N, DIM] to the same."""
        normed = self.norm1(x)
        q, k, v = (split_heads(project(normed), HEADS) for project in (self.query, self.key, self.value))
        # The same function twice: the first stores no [N, N] map for the backward pass, and TensorRT fuses the second.
        attended = F.scaled_dot_product_attention(q, k, v) if self.training else attention_weights(q, k) @ v
        x = x + self.scale1 * self.out(join_heads(attended))
        return x + self.scale2 * self.fc2(F.gelu(self.fc1(self.norm2(x))))


class Dinov2(nn.Module):
    """Normalised RGB [B, 3, H, W] to one [B, DIM, H/16, W/16] map for each of `_READ_AFTER`."""

    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, DIM, PATCH, stride=PATCH)
        self.positions = nn.Parameter(0.02 * torch.randn(1, DIM, _POSITIONS, _POSITIONS))
        self.class_token = nn.Parameter(0.02 * torch.randn(1, 1, DIM))
        self.blocks, self.norm = nn.ModuleList(_Block() for _ in range(BLOCKS)), _layer_norm()

    def forward(self, image: Tensor) -> list[Tensor]:
        patches = self.patches(image)
        patches = patches + F.interpolate(self.positions, size=patches.shape[2:], mode="bicubic")
        tokens = patches.flatten(2).transpose(1, 2)
        tokens = torch.cat([self.class_token.expand(len(tokens), -1, -1), tokens], dim=1)  # [B, 1 + N, DIM]
        maps = []
        for number, block in enumerate(self.blocks, start=1):
            tokens = block(tokens)
            if number in _READ_AFTER:
                maps.append(self.norm(tokens[:, 1:]).transpose(1, 2).reshape(patches.shape))
        return maps

    def load_published(self, weights: Mapping[str, Tensor]) -> None:
        """Take the weights of `facebook/dinov2-small`, as Hugging Face names them."""
        # A filter that first shrinks each patch to the published size, by area, and then applies the published one.
        shrink = torch.eye(PATCH).repeat_interleave(PUBLISHED_PATCH, dim=0).view(PUBLISHED_PATCH, PATCH, PATCH).mean(1)
        class_position, positions = weights["embeddings.position_embeddings"].split([1, _POSITIONS**2], dim=1)
        state = {
            "patches.weight": shrink.T @ weights["embeddings.patch_embeddings.projection.weight"] @ shrink,
            "patches.bias": weights["embeddings.patch_embeddings.projection.bias"],
            "positions": positions.transpose(1, 2).reshape(self.positions.shape),
            "class_token": weights["embeddings.cls_token"] + class_position,
            "norm.weight": weights["layernorm.weight"],
            "norm.bias": weights["layernorm.bias"],
        }
        layers = {name: f"attention.attention.{name}" for name in ("query", "key", "value")}
        layers |= {"out": "attention.output.dense", "fc1": "mlp.fc1", "fc2": "mlp.fc2"}
        layers |= {"norm1": "norm1", "norm2": "norm2"}
        names = {f"{ours}.{part}": f"{theirs}.{part}" for ours, theirs in layers.items() for part in ("weight", "bias")}
        names |= {"scale1": "layer_scale1.lambda1", "scale2": "layer_scale2.lambda1"}
        for n in range(BLOCKS):
            state |= {f"blocks.{n}.{ours}": weights[f"encoder.layer.{n}.{theirs}"] for ours, theirs in names.items()}
        self.load_state_dict(state)


class PanoBase(RoomNetwork):
    def __init__(self, height: int = 384) -> None:
        super().__init__()
        self.normalise, self.encoder = ImageNetNorm(), Dinov2()
        self.to_coarse = nn.Conv2d(2 * DIM, 256, 1)
        self.to_eighth = nn.Sequential(nn.Conv2d(DIM, 128 * 2**2, 1), nn.PixelShuffle(2))
        self.to_quarter = nn.Sequential(nn.Conv2d(DIM, 64 * 4**2, 1), nn.PixelShuffle(4))
        # What a patch is too coarse to show, such as the legs of a stool, comes straight from the picture.
        self.detail = nn.Sequential(WrapConv(3, 32, stride=2), nn.ReLU(), WrapConv(32, 64, stride=2))
        self.add_heads(height, coarse_channels=256, error_head=True)

    def forward(self, rgb: Tensor) -> Outputs:
        image = self.normalise(rgb)
        earliest, early, late, last = self.encoder(image)
        coarse = self.to_coarse(torch.cat([late, last], dim=1))
        return self.decode(coarse, self.to_eighth(early), self.to_quarter(earliest) + self.detail(image))
