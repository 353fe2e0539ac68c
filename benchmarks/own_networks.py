"""Three research networks, from their authors' code to an FP16 engine, with random weights. Each takes minutes.

    python benchmarks/own_networks.py CLONES OUTPUT [--only NAME] [--images FOLDER]

CLONES holds BiFuse, SliceNet and Joint_360depth. With --images, FP16 is also judged on those panoramas, which the
placement of precision never saw.
"""

import argparse
import logging
from dataclasses import replace
from pathlib import Path

import onnx_ir as ir
import torch
from common import table
from torch import nn

from panoexport import export, models
from panoexport.export import passes
from panoexport.runtime import read_picture
from panoexport.runtime.evaluation import checks
from panoexport.runtime.inputs.folders import require_pictures

WRAPPERS = Path(__file__).parents[1] / "examples" / "own_network"
#: The clone's folder, the rest of the description, and the last layer.
NETWORKS = {
    "bifuse": ("BiFuse", {"depth": "metres", "outputs": ["2"]}, "refine_model.refine_3.3"),
    "slicenet": ("SliceNet", {"depth": "metres", "resize": "pillow-bicubic"}, "decoder.8.layers.1"),
    "joint360": ("Joint_360depth", {"depth": "relative"}, "scratch.output_conv.4"),
}


def save_random_weights(description: models.Description, last_layer: str, path: Path) -> None:
    """As initialised, a network's depth is all but constant, or is negative, and would say little about an export.

    So SliceNet's BatchNorms take their statistics from a room, BiFuse's residual branches get a gain of 0.2, as
    does any branch with a gain of zero, and the last layer is scaled to give a mean of 3.
    """
    torch.manual_seed(0)
    model = models.create_own(description)
    for name, module in model.network.named_modules():
        if model.name == "slicenet" and isinstance(module, nn.BatchNorm2d):
            module.train().momentum = 1.0
        is_off = isinstance(module, nn.BatchNorm2d | nn.GroupNorm) and not module.weight.any()
        if is_off or (model.name == "bifuse" and name.endswith(".bn3")):
            nn.init.constant_(module.weight, 0.2)

    def rescale(layer: nn.Module, inputs: tuple[torch.Tensor], output: torch.Tensor) -> None:
        if layer.bias is None:  # it follows a ReLU, so positive weights give positive depth
            layer.weight.abs_()
            layer.weight.mul_(3 / layer.forward(*inputs).mean())
        else:
            gain = 0.7 / output.std()
            layer.weight.mul_(gain)
            layer.bias.copy_((layer.bias - output.mean()) * gain + 3)

    model.bare_network.get_submodule(last_layer).register_forward_hook(rescale)
    room = torch.tensor(read_picture(checks.ROOMS[0]).at(description.size))
    with torch.no_grad():
        model.network(room.permute(2, 0, 1)[None] / 255)
    torch.save(model.bare_network.state_dict(), path)


def naive_half(graph: export.Graph) -> export.Graph:
    """Every node in FP16, as a plain cast would have it. Pads, which round nothing, may hold an infinity."""
    naive = graph.copy()
    nodes = [node for node in naive.model.graph if node.op_type not in ("Cast", "Pad")]
    passes.mark_half(naive.model, {node.name for node in nodes if not node.outputs[0].is_graph_output()})
    naive.to_half_as_marked()
    return naive


def half_share(graph: export.Graph) -> float:
    work = {node: export.multiply_adds(node) for node in graph.model.graph}
    return sum(work[node] for node in work if node.outputs[0].dtype == ir.DataType.FLOAT16) / sum(work.values())


def measure(name: str, clones: Path, output: Path, images: list[Path]) -> list[str | None]:
    folder, facts, last_layer = NETWORKS[name]
    description = models.Description(f"{WRAPPERS / name}.py:{name}", {"clone": str(clones / folder)}, (1024, 512))
    description = replace(description, normalize="none", **facts)
    checkpoint = output / f"{name}.pt"
    save_random_weights(description, last_layer, checkpoint)
    full_path, parity = export.export_onnx(checkpoint, output / f"{name}.onnx", arch=description)
    half_path, placed = export.export_onnx(full_path, output / f"{name}.fp16.onnx", fp16=True)
    engine, _ = export.build_engine(half_path, output / f"{name}.fp16.engine")

    full, half = export.Graph.read(full_path), export.Graph.read(half_path)
    naive = checks.compare(naive_half(full).run_like_gpu(), full.run(), checks.ROOMS[:1])
    unseen = f"{checks.compare(half.run_like_gpu(), full.run(), images).depth:.2%}" if images else None
    errors = f"{parity.depth:.4%}", f"{naive.depth:.2%}", f"{placed.depth:.2%}", unseen
    return [name, *errors, f"{half_share(half):.1%}", f"{engine.stat().st_size / 1e6:.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clones", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--only", choices=NETWORKS)
    parser.add_argument("--images", type=Path)
    arguments = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("panoexport").setLevel(logging.INFO)
    arguments.output.mkdir(parents=True, exist_ok=True)
    images = require_pictures(arguments.images) if arguments.images else []
    names = [arguments.only] if arguments.only else NETWORKS
    table(
        ["Network", "FP32", "Naive FP16", "FP16", "FP16, other pictures", "Share in FP16", "Engine, MB"],
        (measure(name, arguments.clones, arguments.output, images) for name in names),
    )


if __name__ == "__main__":
    main()
