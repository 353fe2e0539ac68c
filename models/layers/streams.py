"""DOPNet's sequence half: a stream for the walls and one for the ceiling height.

The streams have the same layers with different weights, so they run as one batch [2, B*N, C] through
stacked weights: half as many kernels. The exporter folds the stacking, and the LayerNorm gains with it.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .common import attention_weights, feed_forward, join_heads, named, split_heads
from .folding import Affine, affine, standardise
from .precision import to_float, to_half

HEADS, NODES, LAYERS = 8, 256, 3


def _apply(x: Tensor, layers: Iterable[Affine]) -> Tensor:
    """Project each stream of [2, T, C] by its own layer."""
    weight, bias = map(torch.stack, zip(*layers))
    return x @ weight.transpose(1, 2) + bias[:, None]


def _attention(dim: int) -> nn.Module:
    projections = {name: nn.Linear(dim, dim, bias=False) for name in ("to_q", "to_k", "to_v")}
    fn = named(projections, to_out=nn.Sequential(nn.Linear(dim, dim)))
    return named(norm1=nn.LayerNorm(dim), norm2=nn.LayerNorm(dim), fn=fn)


def _attend(x: Tensor, pair: Sequence[Any], batch: int, cross: bool) -> Tensor:
    """Attention within each stream or, if `cross`, from each stream to the other."""
    readers = pair[::-1] if cross else pair  # across streams, each makes what the other one reads
    layers = []
    for own, reader in zip(pair, readers):
        parts = (
            affine(own.fn.to_q, own.norm1),
            affine(reader.fn.to_k, reader.norm2),
            affine(reader.fn.to_v, reader.norm2),
        )
        weight, bias = map(torch.cat, zip(*parts))
        layers.append((weight, bias))
    # Heads first and thirds second: the other way round, TensorRT-RTX 1.7 cannot build it.
    qkv = _apply(standardise(x), layers).reshape(2 * batch, -1, 3 * x.shape[-1])
    q, k, v = split_heads(qkv, 3 * HEADS).chunk(3, dim=1)
    if cross:
        k, v = k.roll(batch, dims=0), v.roll(batch, dims=0)
    mixed = join_heads(attention_weights(q, k) @ v).reshape(x.shape)
    return x + _apply(mixed, (affine(one.fn.to_out[0]) for one in pair))


def _hidden(x: Tensor, pair: Sequence[Any]) -> Tensor:
    return F.gelu(_apply(standardise(x), (affine(one.fn.net[0], one.norm) for one in pair)))


def _feed(x: Tensor, pair: Sequence[Any]) -> Tensor:
    return x + _apply(_hidden(x, pair), (affine(one.fn.net[-1]) for one in pair))


class GraphStep(nn.Module):
    """The weights of one graph convolution whose nodes are the columns of [B, N, C]."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.fc = nn.Linear(dim, NODES)
        self.ca_diag = named({name: nn.Sequential(nn.Linear(dim, NODES, bias=False)) for name in ("avg_fc", "max_fc")})
        self.GCN = nn.Linear(dim, dim, bias=False)  # as trained, its weight is [inputs, outputs]


def _graph_step(x: Tensor, pair: Sequence[Any], batch: int) -> Tensor:
    columns = x.reshape(2 * batch, -1, x.shape[-1])

    def gate(pooled: Tensor, name: str) -> Tensor:
        # A sum of products: TensorRT-RTX can build a matrix-vector product and then fail to load it.
        weight = torch.stack([one.ca_diag.get_parameter(f"{name}.0.weight") for one in pair])
        return F.relu((pooled.reshape(2, batch, 1, -1) * weight[:, None]).sum(dim=-1)).reshape(-1, 1, NODES)

    gates = to_float(gate(columns.mean(dim=1), "avg_fc") + gate(columns.amax(dim=1), "max_fc")).sigmoid()
    q = to_float(_apply(x, (affine(one.fc) for one in pair))).reshape(2 * batch, -1, NODES)
    similarity = (q * gates) @ q.transpose(1, 2)
    scale = similarity.sigmoid().sum(dim=-1, keepdim=True).rsqrt()
    spread = (to_half(scale * similarity * scale.transpose(1, 2)) @ columns).reshape(x.shape)
    return x + (x - spread) @ torch.stack([one.GCN.weight for one in pair])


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
        x = _graph_step(torch.stack(list(streams)).flatten(1, 2), [self.gr_d, self.gr_r], batch)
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
        return _apply(to_float(torch.cat([x, _hidden(x, last)], dim=-1)), folded).reshape(2, batch, -1)
