"""How the files beside this one were made: `python make.py`, with release 0.2.0 installed. Never make them again.

The weights repeat every 61 numbers, so that xz makes megabytes into kilobytes.
"""

import lzma
import os
import tempfile
from pathlib import Path

import numpy as np
import torch

from panoexport import export, models
from panoexport.runtime import Engine

HERE = Path(__file__).resolve().parent


def save_periodic(name, height):
    torch.manual_seed(0)
    model = models.create(name, height=height)
    with torch.no_grad():
        for weights in model.network.parameters():
            if weights.ndim > 1:
                period = torch.randn(61)
                repeated = (period - period.mean()).repeat(weights.numel() // 61 + 1)[: weights.numel()]
                weights.copy_(0.3 * repeated.view_as(weights) / weights[0].numel() ** 0.5)
            else:
                weights.fill_(weights.mean())
    models.save(model, f"{name}.pt")


def frame(rows):
    """Waves of colour, which need no file and no decoder."""
    y, x = np.mgrid[:rows, : 2 * rows] / rows
    return (127 + 120 * np.sin([np.pi * x + 5 * y, 2 * np.pi * x - 3 * y, 9 * y])).transpose(1, 2, 0).astype(np.uint8)


def main():
    os.chdir(tempfile.mkdtemp())
    save_periodic("panolite", 128)
    save_periodic("egformer", 64)
    export.export_onnx("panolite.pt", "panolite.onnx")
    export.export_onnx("panolite.pt", "camera.onnx", frame_size=(512, 256), level=True)
    export.export_onnx("egformer.pt", "egformer.onnx")
    export.build_engine("panolite.onnx", "panolite.fp16.engine", precision="fp16")

    outputs = {}
    for name, rows, up in (("panolite", 128, None), ("camera", 256, (0.2, 0, 1)), ("egformer", 64, None)):
        for key, value in Engine(f"{name}.onnx", "cpu").raw(frame(rows), up=up).items():
            outputs[f"{name}.{key}"] = value[..., ::4, ::4] if key == "depth" else value
    np.savez_compressed(HERE / "outputs.npz", **outputs)
    for name in ("panolite.pt", "panolite.onnx", "camera.onnx", "egformer.onnx", "panolite.fp16.engine"):
        (HERE / f"{name}.xz").write_bytes(lzma.compress(Path(name).read_bytes()))


if __name__ == "__main__":
    main()
