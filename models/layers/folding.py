"""LayerNorms folded into the linear layers that read them. The exporter does this arithmetic once."""

from typing import Any

from torch import Tensor
from torch.nn import functional as F

from .common import split_heads

#: A weight [outputs, inputs] and a bias [outputs].
Affine = tuple[Tensor, Tensor]
_MEAN = 0.5


def affine(linear: Any, norm: Any = None) -> Affine:
    """A linear layer, with the gain and shift of the LayerNorm before it folded in."""
    weight = linear.weight
    bias = weight.new_zeros(len(weight)) if linear.bias is None else linear.bias
    return (weight, bias) if norm is None else (weight * norm.weight, bias + (weight * norm.bias).sum(dim=1))


def standardise(x: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:])


def project_qkv(x: Tensor, norm: Any, linear: Any, heads: int) -> list[Tensor]:
    """The thirds of `linear(norm(x))`, each split into heads.

    TensorRT's attention reads three separate products where they lie, but copies each first if it has a bias.
    A standardised vector sums to zero, so moving it to a known mean lets the weights carry the bias.
    """
    weight, bias = affine(linear, norm)
    dim = weight.shape[1]
    weight = weight + (bias[:, None] / _MEAN - weight.sum(dim=1, keepdim=True)) / dim
    moved = standardise(x) + _MEAN
    return [split_heads(F.linear(moved, weight[start : start + dim]), heads) for start in range(0, 3 * dim, dim)]
