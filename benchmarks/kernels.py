"""The kernels that TensorRT-RTX makes of a model in FP16, and the bytes that they read and write.

python benchmarks/kernels.py MODEL [--list]

It needs no GPU, and so shows what a change to a graph does to fusion when it cannot be timed. It reads the
builder's log for an RTX 40 card, whose wording is not a stable interface.
"""

import math
import re
import sys
from typing import Any

import tensorrt_rtx as trt

from panoexport import export

_BYTES = {"Half": 2, "Float": 4, "Int32": 4, "Int64": 8}


class Recorder(trt.ILogger):
    def __init__(self) -> None:
        trt.ILogger.__init__(self)
        self.lines: list[str] = []

    def log(self, severity: Any, message: str) -> None:
        self.lines += message.splitlines()


def kernels(graph: export.Graph) -> list[tuple[str, str, float, str]]:
    """Each kernel's name, kind, megabytes and output shapes."""
    log = Recorder()
    builder = trt.Builder(log)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser, config = trt.OnnxParser(network, log), builder.create_builder_config()
    config.profiling_verbosity, config.num_compute_capabilities = trt.ProfilingVerbosity.DETAILED, 1
    config.set_compute_capability(trt.ComputeCapability.SM89, 0)
    if not (parser.parse(graph.to_bytes()) and builder.build_serialized_network(network, config)):
        raise SystemExit("the build failed")
    found = []
    for line in log.lines:
        if (layer := re.match(r"Name: (\S+), LayerType: (\w+)", line)) and layer[2] not in ("signal", "wait"):
            tensors = re.findall(r"Dimensions: \[([\d,]+)\].*?Datatype: (\w+)", line)
            size = sum(math.prod(map(int, shape.split(","))) * _BYTES.get(kind, 1) for shape, kind in tensors)
            shapes = re.findall(r"Dimensions: (\[[\d,]+\])", line.partition("Outputs:")[2])
            found.append((layer[1], layer[2], size / 1e6, " ".join(shapes)))
    return found


def main(model: str, *flags: str) -> None:
    graph = export.read_graph(model)
    if graph.card.precision == "fp32":
        graph.to_half()
    export.passes.flatten(graph.model)
    found = kernels(graph)
    for name, kind, megabytes, shapes in found if "--list" in flags else ():
        print(f"{megabytes:7.1f} {kind[:6]:6} {name.removeprefix('__myl_').partition('_myl')[0][-64:]} {shapes}")
    print(f"{len(found)} kernels, {sum(row[2] for row in found):.0f} MB")


if __name__ == "__main__":
    main(*sys.argv[1:])
