"""The kernels that TensorRT-RTX makes of models in FP16, and the bytes that each reads and writes.

python benchmarks/list_kernels.py MODEL... [--json]

It needs no GPU, and so shows whether a graph still has a form that was timed. It says nothing of speed. It reads the
builder's log for an RTX 40 card, whose wording is not a stable interface. For TensorRT-RTX 1.6.1, which fuses
differently, run it with PYTHONPATH=.venv-rtx-1.6 after `.ci/setup-tensorrt-rtx`.
"""

import argparse
import json
import math
import re
from functools import cache
from typing import Any, NamedTuple

import tensorrt_rtx as trt

from panoexport import export

_BYTES = {"Half": 2, "Float": 4, "Int32": 4, "Int64": 8}


class Recorder(trt.ILogger):
    def __init__(self) -> None:
        trt.ILogger.__init__(self)
        self.lines: list[str] = []

    def log(self, severity: Any, message: str) -> None:
        self.lines += message.splitlines()


class Kernel(NamedTuple):
    """A generated kernel's name lists the operators in it, cut short with "Etc"; others are named for their layer."""

    name: str
    kind: str
    megabytes: float
    outputs: str


@cache
def _logger() -> Recorder:
    return Recorder()  # TensorRT allows a process only one


def kernels(graph: export.Graph) -> list[Kernel]:
    log = _logger()
    log.lines.clear()
    builder = trt.Builder(log)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser, config = trt.OnnxParser(network, log), builder.create_builder_config()
    config.profiling_verbosity, config.num_compute_capabilities = trt.ProfilingVerbosity.DETAILED, 1
    config.set_compute_capability(trt.ComputeCapability.SM89, 0)
    if not (parser.parse(graph.for_tensorrt().to_bytes()) and builder.build_serialized_network(network, config)):
        errors = [line for line in log.lines if "Error" in line]
        raise SystemExit(f"the build failed: {' '.join(errors[:1])}")
    found = []
    for line in log.lines:
        if (layer := re.match(r"Name: (\S+), LayerType: (\w+)", line)) and layer[2] not in ("signal", "wait"):
            tensors = re.findall(r"Dimensions: \[([\d,]+)\].*?Datatype: (\w+)", line)
            size = sum(math.prod(map(int, shape.split(","))) * _BYTES.get(kind, 1) for shape, kind in tensors)
            shapes = re.findall(r"Dimensions: (\[[\d,]+\])", line.partition("Outputs:")[2])
            name = layer[1].removeprefix("__myl_").partition("_myl")[0]
            found.append(Kernel(name, layer[2], size / 1e6, " ".join(shapes)))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--json", action="store_true", help="print the version, and each model's kernel names")
    arguments, found = parser.parse_args(), {}
    for model in arguments.models:
        graph = export.read_graph(model)
        if graph.card.precision == "fp32":
            graph.to_half()
        found[model] = kernels(graph)
    if arguments.json:
        names = {model: [kernel.name for kernel in each] for model, each in found.items()}
        print(json.dumps({"version": trt.__version__, "kernels": names}))
        return
    for model, each in found.items():
        print(f"{model}, TensorRT-RTX {trt.__version__}")
        for kernel in each:
            print(f"{kernel.megabytes:7.1f} MB {kernel.kind[:6]:6} {kernel.name} {kernel.outputs}")


if __name__ == "__main__":
    main()
