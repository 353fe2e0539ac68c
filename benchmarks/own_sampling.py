"""A deformable block of someone else's network in FP16, with its sum over nine taps as written and as rewritten.

python benchmarks/own_sampling.py

With a GPU it times both engines. Without one it only lists the kernels that TensorRT-RTX makes of the sampling.
"""

import tempfile
from importlib import import_module
from pathlib import Path
from unittest import mock

import torch
from common import HAS_GPU, median_ms, table
from list_kernels import kernels
from torch import Tensor, nn
from torch.nn import functional as F

from panoexport import export, models
from panoexport.runtime import Engine

ROWS = 512 if HAS_GPU else 128
CHANNELS, TAPS = 32, 9


class Deformable(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Conv2d(3, CHANNELS, 3, padding=1)
        self.offsets, self.weights = nn.Linear(CHANNELS, 2 * TAPS), nn.Linear(CHANNELS, TAPS)
        self.head = nn.Sequential(nn.Conv2d(CHANNELS, CHANNELS, 1), nn.ReLU(), nn.Conv2d(CHANNELS, 1, 1), nn.Softplus())
        self.centres = F.affine_grid(torch.eye(2, 3)[None], [1, 1, ROWS, 2 * ROWS], False).view(1, -1, 1, 2)

    def forward(self, image: Tensor) -> Tensor:
        maps = self.stem(image)
        tokens = maps.flatten(2).transpose(1, 2)  # [1, N, C]
        grid = self.centres + self.offsets(tokens).view(1, -1, TAPS, 2) / ROWS
        taps = F.grid_sample(maps, grid, align_corners=False)  # [1, C, N, K]
        weights = self.weights(tokens).softmax(dim=-1)
        return self.head((taps * weights[:, None]).sum(dim=-1).view_as(maps))


def row(label: str, model: models.Model) -> list[object]:
    graph, _ = export.checked_graph(model, model.card())
    graph.to_half()
    milliseconds = None
    if HAS_GPU:
        with tempfile.TemporaryDirectory() as folder:
            export.write_engine(graph, path := Path(folder) / "timed.engine")
            with Engine(path) as engine:
                milliseconds = median_ms(engine.backend.replay)
    names = [kernel.name for kernel in kernels(graph) if kernel.kind == "kgen"]
    return [label, milliseconds, ", ".join(names)]


def main() -> None:
    models.register("deformable", Deformable, size=(2 * ROWS, ROWS), normalize="none", depth="metres")
    model = models.create("deformable")
    with mock.patch.object(import_module("panoexport.export.foreign.tidy"), "unroll_taps"):
        written = row("As written", model)
    table(["Sum", "Engine, ms", "Generated kernels"], [written, row("As slices", model)])


if __name__ == "__main__":
    main()
