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
    weights, biases = zip(*layers)
    return x @ torch.stack(weights).transpose(1, 2) + torch.stack(biases)[:, None]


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
        weights, biases = zip(*parts)
        layers.append((torch.cat(weights), torch.cat(biases)))
    qkv = _apply(standardise(x), layers).reshape(2 * batch, -1, 3 * x.shape[-1])  # [2B, N, 3C]
    # Heads first and thirds second: the other way round, TensorRT-RTX 1.7 cannot build it.
    q, k, v = split_heads(qkv, 3 * HEADS).chunk(3, dim=1)  # [2B, G, N, D] each
    if cross:
        k = k.roll(batch, dims=0)
        v = v.roll(batch, dims=0)
    mixed = join_heads(attention_weights(q, k) @ v).reshape(x.shape)
    return x + _apply(mixed, [affine(block.fn.to_out[0]) for block in pair])


def _mlp_hidden(x: Tensor, pair: Sequence[Any]) -> Tensor:
    """The hidden layer [2, B*N, 2C] of each stream's MLP."""
    first_layers = [affine(mlp.fn.net[0], mlp.norm) for mlp in pair]
    return F.gelu(_apply(standardise(x), first_layers))


def _mlp(x: Tensor, pair: Sequence[Any]) -> Tensor:
    last_layers = [affine(mlp.fn.net[-1]) for mlp in pair]
    return x + _apply(_mlp_hidden(x, pair), last_layers)


class GraphStep(nn.Module):
    """The weights of one graph convolution whose nodes are the columns of [B, N, C]."""

    def __init__(self, dim: int) -> None:
        super().__init__()
        self.fc = nn.Linear(dim, NODES)
        self.ca_diag = named({name: nn.Sequential(nn.Linear(dim, NODES, bias=False)) for name in ("avg_fc", "max_fc")})
        self.GCN = nn.Linear(dim, dim, bias=False)  # as trained, its weight is [inputs, outputs]


def _graph_step(x: Tensor, pair: Sequence[Any], batch: int) -> Tensor:
    """Each stream's graph convolution, on [2, B*N, C]. K is `NODES`."""
    columns = x.reshape(2 * batch, -1, x.shape[-1])  # [2B, N, C]

    def gate(pooled: Tensor, name: str) -> Tensor:
        """[2B, C] to [2B, 1, K]."""
        weight = torch.stack([step.ca_diag.get_parameter(f"{name}.0.weight") for step in pair])  # [2, K, C]
        # A sum of products: TensorRT-RTX can build a matrix-vector product and then fail to load it.
        products = pooled.reshape(2, batch, 1, -1) * weight[:, None]
        return F.relu(products.sum(dim=-1)).reshape(-1, 1, NODES)

    gate_logits = gate(columns.mean(dim=1), "avg_fc") + gate(columns.amax(dim=1), "max_fc")
    gates = to_float(gate_logits).sigmoid()
    embedded = _apply(x, [affine(step.fc) for step in pair])
    embedded = to_float(embedded).reshape(2 * batch, -1, NODES)  # [2B, N, K]
    similarity = (embedded * gates) @ embedded.transpose(1, 2)  # [2B, N, N]
    scale = similarity.sigmoid().sum(dim=-1, keepdim=True).rsqrt()  # one over the root of each column's degree
    adjacency = to_half(scale * similarity * scale.transpose(1, 2))
    neighbours = (adjacency @ columns).reshape(x.shape)
    return x + (x - neighbours) @ torch.stack([step.GCN.weight for step in pair])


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
        x = torch.stack(list(streams)).flatten(1, 2)  # [2, B*N, C]
        x = _graph_step(x, [self.gr_d, self.gr_r], batch)
        for n, layer in enumerate(self.layers):
            # The published order of a layer's parts, as (walls, ceiling) pairs.
            own_attention, cross_attention = (layer[0], layer[1]), (layer[2], layer[3])
            first_mlp, second_mlp = (layer[4], layer[6]), (layer[5], layer[7])
            x = _attend(x, own_attention, batch, cross=False)
            x = _mlp(x, first_mlp)
            x = _attend(x, cross_attention, batch, cross=True)
            if n < LAYERS - 1:
                x = _mlp(x, second_mlp)

        # The heads are linear, so the last MLP's output layer folds into them.
        folded = []
        for head, mlp in zip(heads, second_mlp):
            output_layer = mlp.fn.net[-1]
            weight = torch.cat([head.weight, head.weight @ output_layer.weight], dim=1)
            bias = head.bias + (head.weight * output_layer.bias).sum(dim=1)
            folded.append((weight, bias))
        features = torch.cat([x, _mlp_hidden(x, second_mlp)], dim=-1)  # [2, B*N, 3C]
        return _apply(to_float(features), folded).reshape(2, batch, -1)
