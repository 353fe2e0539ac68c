"""From a plain ONNX file to one of ours, and the automatic placement of FP16."""

import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
import pytest
import torch
import untidy_networks as untidy
from helpers import refused, run
from torch import nn

from panoexport import export
from panoexport.export import passes
from panoexport.runtime import Card, Engine
from panoexport.runtime.description import Description
from panoexport.runtime.evaluation import checks
from panoexport.runtime.inputs.resizing import resize

METRES = "--normalize", "none", "--depth", "metres"
FLOAT, HALF = ir.DataType.FLOAT, ir.DataType.FLOAT16


def plain(build, opset=17, shape=(1, 3, 64, 128), **options):
    """Write plain.onnx as its authors would, and return the network."""
    torch.manual_seed(0)
    network = build().eval()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(network, torch.rand(shape), "plain.onnx", opset_version=opset, **{"dynamo": False, **options})
    return network


def converted():
    return export.read_graph("plain.onnx", Description(normalize="none", depth="metres"))


def assert_same_depth(path, network, room, mean=0.0, std=1.0):
    frame = resize(room, Card.read(Path(path)).input_size)
    pixels = torch.tensor((frame / 255 - mean) / std, dtype=torch.float32)
    with torch.no_grad():
        expected = network(pixels.permute(2, 0, 1)[None])
    np.testing.assert_allclose(Engine(path, "cpu").raw(frame)["depth"], expected, rtol=1e-4)


def test_a_plain_file_with_open_axes_and_external_weights_needs_no_torch(room):
    axes = {"image": {0: "batch", 2: "rows", 3: "columns"}}
    network = plain(untidy.Plain, 11, input_names=["image"], output_names=["depth"], dynamic_axes=axes)
    onnx.save(onnx.load("plain.onnx"), "plain.onnx", save_as_external_data=True, location="plain.data")
    assert "dynamic height or width: pass --size" in refused("onnx", "plain.onnx", *METRES)
    assert "`panoexport onnx plain.onnx --normalize" in refused("predict", "plain.onnx", "room.jpg", "-o", "out")

    described = ["--size", "192x96", "--normalize", "[0.4, 0.5, 0.6], [0.2, 0.3, 0.4]", "--depth", "relative"]
    script = "import sys; sys.modules['torch'] = None; from panoexport.cli import main; main()"
    subprocess.run([sys.executable, "-c", script, "onnx", "plain.onnx", *described, "--batch", "2"], check=True)
    assert_same_depth("plain.panoexport.onnx", network, room, [0.4, 0.5, 0.6], [0.2, 0.3, 0.4])
    assert "PASS" in run("verify", "plain.panoexport.onnx", "--against", "plain.onnx", *described).stdout
    for precious in ("plain.onnx", "plain.data"):
        assert "will not be replaced" in refused("onnx", "plain.panoexport.onnx", "--fp16", "-o", precious)

    Path("plain.data").unlink()
    assert "plain.data, which is not there" in refused("onnx", "plain.onnx", *described)


class Recent(untidy.Plain):
    """Exports to operators that changed or appeared after opset 18."""

    def forward(self, image):
        features = nn.functional.pad(self.stem(image), (2, 2, 0, 0), "circular")
        features = nn.functional.grid_sample(features, untidy.turned_grid(64, 128), align_corners=True)
        features = nn.functional.avg_pool2d(nn.functional.gelu(8 * features, approximate="tanh"), 3, 1, 1)
        return self.depth(self.body(features))


def test_pytorchs_default_export_comes_down_to_our_opset(room):
    network = plain(Recent, 20, dynamo=True, verbose=False)
    assert {"Gelu", "Pad", "GridSample"} <= {node.op_type for node in ir.load("plain.onnx").graph}
    run("onnx", "plain.onnx", *METRES, "-o", "mine.onnx")
    assert ir.load("mine.onnx").opset_imports == {"": 18} and b".py" not in Path("mine.onnx").read_bytes()
    assert_same_depth("mine.onnx", network, room)


def test_a_channels_last_file_with_several_outputs(room):
    class FromKeras(untidy.Plain):
        def forward(self, image):
            depth = super().forward(image.permute(0, 3, 1, 2))
            return depth * 2, depth[:, 0, ::2, ::2, None]

    network = plain(FromKeras, shape=(1, 64, 128, 3), output_names=["depth", "small"])
    assert "depth [1, 1, 64, 128], small [1, 32, 64, 1]" in refused("onnx", "plain.onnx", *METRES)
    run("onnx", "plain.onnx", *METRES, "--output", "small", "-o", "mine.onnx")

    def doubled(image):
        small = network(image.permute(0, 2, 3, 1))[1].permute(0, 3, 1, 2)
        return nn.functional.interpolate(small, scale_factor=2, mode="bilinear")

    assert_same_depth("mine.onnx", doubled, room)


def test_what_cannot_be_converted_says_why():
    plain(untidy.Plain)
    assert "pass --size 128x64" in refused("onnx", "plain.onnx", *METRES, "--size", "1024x512")
    assert "fixed batch of 1" in refused("onnx", "plain.onnx", *METRES, "--batch", 2)
    assert "pass --depth" in refused("trt", "plain.onnx", "--normalize", "none")
    assert "leave out --arch" in refused("onnx", "plain.onnx", *METRES, "--arch", "egformer")
    plain(untidy.Plain, shape=(1, 3, 64, 64))
    assert "2:1" in refused("onnx", "plain.onnx", *METRES)
    plain(lambda: nn.Conv2d(4, 1, 1), shape=(1, 4, 64, 128))
    assert "float32 [B, 3, H, W]" in refused("onnx", "plain.onnx", *METRES)
    plain(untidy.Plain, 9)
    assert "opset_version=18" in refused("onnx", "plain.onnx", *METRES)
    plain(untidy.Selecting, 18, dynamo=True, verbose=False)
    line = refused("onnx", "plain.onnx", *METRES)
    assert "NonZero" in line and "untidy_networks.py:" in line


def test_sampling_is_recognised_and_the_fragile_steps_stay_in_fp32(room):
    network = plain(untidy.Deformable)
    graph = converted()
    Path("mine.onnx").write_bytes(graph.to_bytes())
    assert_same_depth("mine.onnx", network, room)
    assert not {"ReduceSum", "Sin"} & {node.op_type for node in graph.model.graph}
    learned, fixed = (node.inputs[1] for node in graph.model.graph if node.op_type == "GridSample")
    assert list(learned.shape) == [1, 9, 64 * 128, 2] and fixed.is_initializer()

    log = run("trt", "mine.onnx", "--fp16").stderr
    assert "99.7% of the multiply-adds are in FP16" in log
    graph.to_half()

    def types(*kinds):
        return [node.inputs[0].dtype for node in graph.model.graph if node.op_type in kinds]

    assert set(types("GridSample", "ReduceMean", "Pow", "Sqrt", "Sigmoid")) == {FLOAT}
    assert types("Conv") == [HALF, HALF, HALF, FLOAT] and types("MatMul") == [HALF, HALF]
    coordinates = export.flow.upstream([learned], lambda node: node.op_type == "Cast")
    assert {node.outputs[0].dtype for node in coordinates} == {FLOAT} and "Mul" in {n.op_type for n in coordinates}


@pytest.mark.parametrize("offset", [2000, 60000])
def test_a_layer_that_fp16_spoils_is_found_and_the_rest_stay_in_fp16(offset):
    plain(lambda: untidy.Fragile(offset))
    full = converted()
    naive, placed = full.copy(), full.copy()
    passes.mark_half(naive.model, {node.name for node in list(naive.model.graph)[1:-1]})
    naive.to_half_as_marked()
    assert not checks.compare(naive.run_like_gpu(), full.run()).passed
    placed.to_half()
    assert checks.compare(placed.run_like_gpu(), full.run()).passed
    in_fp32 = [node.name for node in placed.model.graph if node.op_type == "Conv" and node.inputs[0].dtype == FLOAT]
    assert in_fp32 == ["/delicate/Conv", "/head/Conv"]


def test_a_cameras_front_end_stays_in_fp32(samples, rooms):
    plain(untidy.Plain)
    camera = "--lenses", samples / "fisheye/insta360.camchain.yaml", "--input-size", "512x256"
    run("onnx", "plain.onnx", *METRES, *camera, "-o", "camera.onnx")
    assert "99.7% of the multiply-adds" in run("onnx", "camera.onnx", "--fp16").stderr
    nodes = list(ir.load("camera.fp16.onnx").graph)
    first_half = next(node for node in nodes if node.outputs[0].dtype == HALF)
    assert [node.op_type for node in first_half.successors()] == ["Conv"]
    assert "add --lenses to the result" in refused("calibrate", "camera.onnx", rooms)


def test_says_so_when_little_can_be_fp16():
    plain(lambda: nn.Conv2d(3, 1, 3, padding=1))
    assert "only 0.0% of the multiply-adds" in run("onnx", "plain.onnx", *METRES, "--fp16").stderr


def test_a_plain_file_becomes_an_int8_engine(rooms):
    plain(untidy.Deformable)
    assert run("trt", "plain.onnx", *METRES, "--int8", "--images", rooms).stdout == "plain.int8.engine\n"
    quantised = [node.name for node in ir.load("plain.int8.onnx").graph if node.op_type == "DequantizeLinear"]
    assert any("body" in name for name in quantised) and not any("offsets" in name for name in quantised)
    assert "PASS" in run("verify", "plain.int8.onnx", "--against", "plain.onnx", *METRES).stdout
