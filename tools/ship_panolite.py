"""Make a trained panolite checkpoint the built-in model, with its large weights rounded to 8 bits and stored once.

python tools/ship_panolite.py runs/panolite/last.pt

The exporter folds each normalisation into the weights beside it, which only scales and shifts their output channels.
So the graph and the checkpoint can share one set of 8-bit steps, each with its own scales.
"""

import sys
from typing import Any, NamedTuple

import numpy as np
import onnx_ir as ir
import torch
from numpy.typing import NDArray

from panoexport import export, models
from panoexport.models import builtin
from panoexport.runtime import Engine, files
from panoexport.runtime import card as cards
from panoexport.runtime.evaluation import checks

#: Smaller weights stay in FP32. They are few, and they are the heads, where rounding costs most.
_LEAST_ELEMENTS = 2**14


class Rounded(NamedTuple):
    steps: NDArray  # [outputs, inputs] int8
    scale: torch.Tensor  # [outputs, 1]


def _fold_attention_norms(network: Any) -> None:
    """Move each gain into `qkv` now. The exporter would do it later, and it scales inputs rather than outputs."""
    for layer in network.layers:
        layer.qkv.weight *= layer.norm.weight
        layer.norm.bias /= layer.norm.weight
        layer.norm.weight.fill_(1)


def _round_weights(network: torch.nn.Module) -> dict[str, Rounded]:
    """Round the large weights in place, with a scale for each output channel."""
    rounded = {}
    for key, weight in network.named_parameters():
        if weight.numel() >= _LEAST_ELEMENTS:
            rows = weight.flatten(1)
            scale = rows.abs().amax(dim=1, keepdim=True) / 127
            steps = (rows / scale).round().to(torch.int8)
            weight.copy_((steps * scale).view_as(weight))
            rounded[key] = Rounded(steps.numpy(), scale)
    return rounded


def _fit(steps: NDArray, rows: NDArray) -> tuple[NDArray, NDArray] | None:
    """The [outputs, 1] scale and offset that turn `steps` into `rows`; None if there are none."""
    if steps.shape != rows.shape:
        return None
    centred = steps - steps.mean(axis=1, keepdims=True)
    scale = (centred * rows).sum(axis=1, keepdims=True) / (centred**2).sum(axis=1, keepdims=True)
    offset = (rows - scale * steps).mean(axis=1, keepdims=True)
    if np.abs(scale * steps + offset - rows).max() > 1e-5 * np.abs(rows).max():
        return None
    return scale.astype(np.float32), offset.astype(np.float32)


def _pack_piece(graph: ir.Graph, key: str, steps: NDArray) -> bool:
    """Store the initializer that is made of these steps as them, and return whether it lies transposed."""
    for value in graph.initializers.values():
        assert value.const_value is not None
        stored = value.const_value.numpy()
        if stored.size != steps.size or stored.dtype != np.float32:
            continue
        if fit := _fit(steps, stored.reshape(len(stored), -1)):
            per_output = (-1, *[1] * (stored.ndim - 1))
            export.passes.pack(graph, value, steps.reshape(stored.shape), *(part.reshape(per_output) for part in fit))
            return False
        if fit := _fit(steps, stored.T):
            export.passes.pack(graph, value, steps.T, *(part.T for part in fit))
            return True
    raise SystemExit(f"no weight of the graph is {key} with its output channels scaled")


def _pieces(key: str, steps: NDArray) -> list[NDArray]:
    """The graph holds `qkv` as three weights."""
    return np.split(steps, 3 if ".qkv." in key else 1)


def main(checkpoint: str) -> None:
    model = models.load(checkpoint, "panolite")
    with torch.no_grad():
        _fold_attention_norms(model.network)
        rounded = _round_weights(model.network)
    graph, _ = export.checked_graph(model, model.card())
    placed = {
        key: [(piece, _pack_piece(graph.model.graph, key, piece)) for piece in _pieces(key, weight.steps)]
        for key, weight in rounded.items()
    }
    eager = Engine(models.TorchBackend(model.network, graph.card, models.choose_device("cpu")))
    print(checks.require_match(graph.run(), eager))

    data, state, packed = graph.to_bytes(), model.network.state_dict(), {}
    for key, pieces in placed.items():
        places = []
        for steps, transposed in pieces:
            offset = data.index((steps.T if transposed else steps).tobytes())
            places.append(tuple(builtin.Piece(offset, len(steps), steps.shape[1], transposed)))
        packed[key] = {"pieces": places, "scale": rounded[key].scale, "shape": tuple(state.pop(key).shape)}
    files.write_bytes(files.BUILTIN_ONNX, data)
    with files.atomic(builtin.REMAINDER) as scratch:
        torch.save({cards.KEY: model.card().to_json(), "state_dict": state, "packed": packed}, scratch)


if __name__ == "__main__":
    main(*sys.argv[1:])
