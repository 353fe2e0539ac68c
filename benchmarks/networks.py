"""Each network's size, export time and latency on every back end that this machine can run.

python benchmarks/networks.py [--chart FILE] [ARCH ...]

Weights are freshly initialised, with random sampling offsets, except for the built-in panolite's.
"""

import argparse
import json
import tempfile
from pathlib import Path
from typing import Any

from common import HAS_GPU, bench, command, python, table

NAMES = "panolite egformer dopnet panoformer panoformer-original lgtnet led2net horizonnet"
_MAKE = """
import sys, torch
from panoexport import models
name, path = sys.argv[1:]
torch.manual_seed(0)
model = models.load(name) if name == "panolite" else models.create(name)
for parameter in model.network.parameters():
    if not parameter.any():
        torch.nn.init.normal_(parameter, std=0.03)
models.save(model, path)
print(sum(parameter.numel() for parameter in model.network.parameters()))
"""
_COUNT = """
import sys
from panoexport import export
print(sum(map(export.multiply_adds, export.read_graph(sys.argv[1]).model.graph)))
"""


def measure(name: str, folder: Path) -> dict[str, Any]:
    checkpoint, source, engine = (folder / f"net.{ending}" for ending in ("pt", "onnx", "engine"))
    row: dict[str, Any] = {"Network": name, "Parameters, M": int(python("-c", _MAKE, name, checkpoint).stdout) / 1e6}
    exported = command("onnx", checkpoint, "-o", source)
    row["Multiply-adds, G"] = int(python("-c", _COUNT, source).stdout) / 1e9
    row |= {"ONNX, MB": source.stat().st_size / 1e6, "Export, s": exported.seconds}
    row["FP16 build, s"] = command("trt", source, "--fp16", "-o", engine).seconds
    if not HAS_GPU:
        ours, eager = bench(source), bench(checkpoint)
        return row | {
            "PyTorch, ms": eager["p50_ms"],
            "ONNX Runtime, ms": ours["p50_ms"],
            "Its peak, MB": ours["peak_host_mb"],
        }
    fast = bench(engine, "--profile")
    Path(f"out/{name}.profile.json").parent.mkdir(exist_ok=True)
    Path(f"out/{name}.profile.json").write_text(json.dumps(fast, indent=2))
    return row | {
        "Second start, s": fast["load_s"],
        "ONNX Runtime, ms": bench(source, "--device", "cuda")["network_ms"],
        "FP16 engine, ms": fast["network_ms"],
        "Engine call, ms": fast["p50_ms"],
    }


def chart(rows: list[dict[str, Any]], path: str) -> None:
    import matplotlib.pyplot as plt

    series = [key for key in rows[0] if key.endswith(", ms")]
    figure, axes = plt.subplots(figsize=(7.5, 0.5 * len(rows) + 1), layout="constrained")
    for n, key in enumerate(series):
        at = [index + 0.8 * n / len(series) for index in range(len(rows))]
        bars = axes.barh(at, [row[key] for row in rows], 0.8 / len(series), align="edge", label=key[:-4])
        axes.bar_label(bars, fmt="%.2f" if HAS_GPU else "%.0f", padding=3, fontsize=8)
    axes.set_yticks([index + 0.4 for index in range(len(rows))], [row["Network"] for row in rows])
    axes.set_xlabel(f"Median milliseconds per picture on the {'GPU' if HAS_GPU else 'CPU'}")
    axes.invert_yaxis()
    axes.margins(x=0.08)
    axes.legend(frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES.split())
    parser.add_argument("--chart")
    arguments, rows = parser.parse_args(), []
    for name in arguments.names:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(measure(name, Path(folder)))
    table(list(rows[0]), [list(row.values()) for row in rows])
    if arguments.chart:
        chart(rows, arguments.chart)


if __name__ == "__main__":
    main()
