"""DOPNet's sequence half: a stream for the walls and one for the ceiling height.

The streams have the same layers with different weights, so they run as one batch [2, B*N, C] through
stacked weights: half as many kernels. The exporter folds the stacking, and the LayerNorm gains with it.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .layers import attention_weights, feed_forward, join_heads, named, split_heads
from .precision import narrow, widen

HEADS, NODES, LAYERS = 8, 256, 3
#: A weight [outputs, inputs] and a bias [outputs].
Affine = tuple[Tensor, Tensor]


def _affine(linear: Any, norm: Any = None) -> Affine:
    """A linear layer, with the gain and shift of the LayerNorm before it folded in."""
    weight = linear.weight
    bias = weight.new_zeros(len(weight)) if linear.bias is None else linear.bias
    return (weight, bias) if norm is None else (weight * norm.weight, bias + (weight * norm.bias).sum(dim=1))


def _apply(x: Tensor, layers: Iterable[Affine]) -> Tensor:
    """Project each stream of [2, T, C] by its own layer."""
    weight, bias = map(torch.stack, zip(*layers))
    return x @ weight.transpose(1, 2) + bias[:, None]


def _standardise(x: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:])


def _attention(dim: int) -> nn.Module:
    projections = {name: nn.Linear(dim, dim, bias=False) for name in ("to_q", "to_k", "to_v")}
    fn = named(projections, to_out=nn.Sequential(nn.Linear(dim, dim)))
    return named(norm1=nn.LayerNorm(dim), norm2=nn.LayerNorm(dim), fn=fn)


def _attend(x: Tensor, pair: Sequence[Any], batch: int, cross: bool) -> Tensor:
    """Attention within each stream or, if `cross`, from each stream to the other."""
    # Three products, because TensorRT-RTX 1.7 cannot build one batched product that is then split.
    normal = _standardise(x)
    readers = pair[::-1] if cross else pair  # across streams, each makes what the other one reads
    q = _apply(normal, (_affine(one.fn.to_q, one.norm1) for one in pair))
    k = _apply(normal, (_affine(one.fn.to_k, one.norm2) for one in readers))
    v = _apply(normal, (_affine(one.fn.to_v, one.norm2) for one in readers))
    if cross:
        k, v = k.flip(0), v.flip(0)
    q, k, v = (split_heads(part.reshape(2 * batch, -1, x.shape[-1]), HEADS) for part in (q, k, v))
    mixed = join_heads(attention_weights(q, k) @ v).reshape(x.shape)
    return x + _apply(mixed, (_affine(one.fn.to_out[0]) for one in pair))


def _hidden(x: Tensor, pair: Sequence[Any]) -> Tensor:
    return F.gelu(_apply(_standardise(x), (_affine(one.fn.net[0], one.norm) for one in pair)))


def _feed(x: Tensor, pair: Sequence[Any]) -> Tensor:
    return x + _apply(_hidden(x, pair), (_affine(one.fn.net[-1]) for one in pair))


class GraphStep(nn.Module):
    """One graph convolution whose nodes are the columns of [B, N, C]."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.fc = nn.Linear(dim, NODES)
        self.ca_diag = named(
            {name: nn.Sequential(nn.Linear(dim, NODES, bias=False), nn.ReLU()) for name in ("avg_fc", "max_fc")}
        )
        self.GCN = nn.Linear(dim, dim, bias=False)  # as trained, its weight is [inputs, outputs]

    def forward(self, x: Tensor) -> Tensor:
        gate = self.ca_diag.avg_fc(x.mean(dim=1, keepdim=True)) + self.ca_diag.max_fc(x.amax(dim=1, keepdim=True))
        q = widen(self.fc(x))
        similarity = (q * widen(gate).sigmoid()) @ q.transpose(1, 2)
        scale = similarity.sigmoid().sum(dim=-1, keepdim=True).rsqrt()
        return x + (x - narrow(scale * similarity * scale.transpose(1, 2)) @ x) @ self.GCN.weight


class TwoStreams(nn.Module):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.layers: Any = nn.ModuleList(
            nn.ModuleList([*(_attention(dim) for _ in range(4)), *(feed_forward(dim) for _ in range(4))])
            for _ in range(LAYERS)
        )
        self.gr_d, self.gr_r = GraphStep(dim), GraphStep(dim)

    def forward(self, streams: Sequence[Tensor], heads: Sequence[nn.Linear]) -> Tensor:
        """Two sequences [B, N, C] to the [2, B, N] float32 values that each one's head reads from it."""
        batch = streams[0].shape[0]
        x = torch.stack([self.gr_d(streams[0]), self.gr_r(streams[1])]).flatten(1, 2)
        for n, layer in enumerate(self.layers):
            x = _feed(_attend(x, [layer[0], layer[1]], batch, cross=False), [layer[4], layer[6]])
            x = _attend(x, [layer[2], layer[3]], batch, cross=True)
            last = [layer[5], layer[7]]
            if n < LAYERS - 1:
                x = _feed(x, last)
        # The heads are linear, so the last MLP's output layer folds into them.
        folded = []
        for head, mlp in zip(heads, last):
            out = mlp.fn.net[-1]
            weight = torch.cat([head.weight, head.weight @ out.weight], dim=1)
            folded.append((weight, head.bias + (head.weight * out.bias).sum(dim=1)))
        return _apply(widen(torch.cat([x, _hidden(x, last)], dim=-1)), folded).reshape(2, batch, -1)
