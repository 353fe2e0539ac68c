import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
import pytest
import torch
from helpers import ROOT, lean, refused, run, small_model

from panoexport import export, models
from panoexport.export import frontend, tracing
from panoexport.runtime import Card, Engine, files
from panoexport.runtime.backends import ort
from panoexport.runtime.evaluation import differences
from panoexport.runtime.geometry import sphere
from panoexport.runtime.inputs import resizing, simulation


def test_the_file_is_as_documented(exported):
    _, path = exported("egformer")
    model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    assert {entry.domain: entry.version for entry in model.opset_import} == {"": 18, "ai.panoexport": 1}
    assert {function.name for function in model.functions} == {"SphericalSample", "StripeAttention"}
    assert all(not node.domain for function in model.functions for node in function.node)
    (image,) = model.graph.input
    assert (image.name, image.type.tensor_type.elem_type) == ("image", onnx.TensorProto.UINT8)
    assert [axis.dim_value for axis in image.type.tensor_type.shape.dim] == [1, 64, 128, 3]
    assert json.loads(model.metadata_props[0].value)["architecture"] == "egformer"
    assert str(ROOT).encode() not in path.read_bytes()


@pytest.mark.parametrize("name", ["egformer", "dopnet"])
def test_fp16_keeps_the_fragile_steps_in_fp32(name, exported):
    graph = export.Graph.read(exported(name)[1])
    graph.to_half()
    export.passes.flatten(graph.model)
    typed = ir.from_proto(onnx.shape_inference.infer_shapes(ir.to_proto(graph.model), strict_mode=True))

    def types(*kinds):
        return {value.dtype for node in typed.graph if node.op_type in kinds for value in node.inputs[:2]}

    assert types("GridSample", "Sin", "GreaterOrEqual") == {ir.DataType.FLOAT}
    assert types("Erf", "LayerNormalization") == {ir.DataType.FLOAT16}
    assert {value.dtype for value in typed.graph.outputs} == {ir.DataType.FLOAT}


@pytest.mark.parametrize("name", ["egformer", "dopnet"])
def test_any_number_of_frames_goes_through_a_batched_file(name, exported, room):
    frames = [np.roll(room, 200 * n, axis=1) // (n + 1) for n in range(3)]
    batched, single = (
        Engine(exported(name, batch=2)[1], "cpu").raw(frames),
        Engine(exported(name)[1], "cpu").raw(frames),
    )
    for key, value in single.items():
        np.testing.assert_allclose(batched[key], value, atol=1e-4)


@pytest.mark.parametrize("filter_name", resizing.FILTERS)
@pytest.mark.parametrize("rows", [1920, 1024, 700, 300])
def test_the_graphs_resize_is_within_one_grey_level(filter_name, rows):
    frame = np.random.default_rng(rows).integers(0, 256, (rows, 2 * rows, 3), np.uint8)
    card = Card("", (1024, 512), filter_name, {}, "", frame_size=(2 * rows, rows))
    resized = frontend.run_alone(card, frame, np.eye(3))
    assert np.abs(resized - resizing.resize(frame, (1024, 512), filter_name)).max() <= 1


def test_a_whole_ratio_is_the_plain_average_that_was_timed():
    indices, weights = resizing.filter_taps(3840, 256, "area")
    assert indices.shape == (15, 256)
    np.testing.assert_allclose(weights, 1 / 15, rtol=1e-6)


def test_resizing_and_levelling_in_the_graph_match_the_host(exported, lite, room):
    rotation = lean(np.random.default_rng(0), 25)
    tilted, up = sphere.rotate(room, rotation), rotation[2]
    with Engine(exported("panolite", frame_size=(1024, 512), level=True)[1], "cpu") as engine:
        for frame, options in ((room, {}), (tilted, {"up": up})):
            depth, iou = differences.measure(engine(frame, **options).outputs, lite(frame, **options).outputs)
            assert depth < 0.003 and iou > 0.99


@pytest.mark.parametrize("seed", range(4))
def test_the_graph_levels_any_tilt_as_the_host_does(seed, room):
    rotation = lean(np.random.default_rng(seed), 60 * seed)
    card = Card("", (1024, 512), "area", {}, "", level=True, bgr=True)
    errors = np.abs(frontend.run_alone(card, room[..., ::-1], rotation) - sphere.rotate(room, rotation))
    assert errors.mean() < 0.3 and errors.max() < 6


def test_an_export_is_fitted_to_a_camera_without_torch(lite, room):
    shutil.copy(files.BUILTIN_ONNX, "net.onnx")
    options = ["--input-size", "1024x512", "--level", "--bgr"]
    script = "import sys; sys.modules['torch'] = None; from panoexport.cli import main; main()"
    for command in (["onnx", "net.onnx"], ["trt", "net.onnx", "--fp16"]):
        subprocess.run([sys.executable, "-c", script, *command, *options], check=True)
    for path in ("net.camera.onnx", "net.fp16.engine"):
        card = Card.read(Path(path))
        assert (card.frame_size, card.level, card.bgr, card.weights) == ((1024, 512), True, True, lite.card.weights)
    with Engine("net.camera.onnx", "cpu") as engine:
        for frame, bgr in ((room, False), (room[..., ::-1], True)):
            depth = engine.raw(frame, bgr=bgr, up=(0.2, 0, 1))["depth"]
            assert np.abs(depth / lite.raw(room, up=(0.2, 0, 1))["depth"] - 1).mean() < 0.003
    assert "plain export" in refused("onnx", "net.camera.onnx", "--input-size", "2048x1024", "-o", "other.onnx")
    assert "is the input" in refused("onnx", "net.onnx")


@pytest.mark.parametrize("batch", [1, 2])
def test_a_graph_with_lenses_stitches_as_the_host_does(batch, exported, room):
    lenses = simulation.camera(size=(1280, 720), turns=(90, 270), lean_deg=(1, -2, 1))
    Path("lenses.yaml").write_text(json.dumps(lenses.to_dict()))
    source = exported("panolite", batch=2)[1] if batch == 2 else "panolite"
    run("onnx", source, "--lenses", "lenses.yaml", "--bgr", "-o", "raw.onnx")
    frame = simulation.photograph(room, lenses, gains=(1, 0.8))
    with Engine("raw.onnx", "cpu") as graph, Engine("panolite", "cpu", lenses=lenses) as host:
        assert graph.card.graph_size == (1280, 720)
        for up in ("level", (0.1, 0.2, 1)):
            assert np.abs(graph(frame, up=up).depth / host(frame, up=up).depth - 1).mean() < 0.02
    assert run("trt", "raw.onnx", "--fp16").stdout.strip() == "raw.fp16.engine"
    assert "shaped like" in refused("onnx", "panolite", "--lenses", "lenses.yaml", "--input-size", "1280x640")


def test_arctangents_become_operators_that_cuda_has():
    class Angles(torch.nn.Module):
        def forward(self, y, x):
            return torch.atan2(y, x)

    y, x = torch.cartesian_prod(*[torch.tensor([0, 1e-7, 1e5, *np.linspace(-3, 3, 60)], dtype=torch.float32)] * 2)[1:].T
    model = tracing._trace(Angles(), (y, x), input_names=["y", "x"])
    assert "Atan" not in {node.op_type for node in model.graph}
    (angles,) = ort.session(ir.to_proto(model).SerializeToString()).run(None, {"y": y.numpy(), "x": x.numpy()})
    apart = np.angle(np.exp(1j * (angles - torch.atan2(y.double(), x.double()).numpy())))  # -pi is pi
    assert np.abs(apart).max() < 1e-6


def test_a_wrong_graph_is_caught_and_not_written(monkeypatch):
    def sample_nearest(name):
        function = define(name)
        next(node for node in function if node.op_type == "GridSample").attributes["mode"] = ir.AttrString(
            "mode", "nearest"
        )
        return function

    define = tracing._define
    monkeypatch.setattr(tracing, "_define", sample_nearest)
    models.save(small_model("panoformer-original"), "net.pt")
    assert "does not match" in refused("onnx", "net.pt")


def test_default_names_never_replace_other_work(exported):
    checkpoint, path = exported("dopnet")
    shutil.copy(checkpoint, "net.pth.tar")
    shutil.copy(path, "net.onnx")
    card = Card.read(path)
    assert export.names.target("net.pth.tar", None, card, "onnx") == Path("net.onnx")
    assert (
        export.names.target("net.fp16.onnx", None, replace(card, precision="fp16"), "engine").name == "net.fp16.engine"
    )
    assert "other weights or options" in refused("onnx", "net.pth.tar", "--batch", 2)
    models.save(small_model("dopnet", seed=1), "net.pt")
    assert "other weights or options" in refused("onnx", "net.pt")
    assert "is the input" in refused("onnx", "net.pt", "-o", "net.pt")
    assert "is a checkpoint" in refused("onnx", "net.pt", "-o", "net.pth.tar")
    assert Path("net.onnx").read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    "option", [("--batch", 0), ("--batch", 999), ("--input-size", "1920x1080"), ("--input-size", "big")]
)
def test_refuses_impossible_options(option):
    assert str(option[1]) in refused("onnx", "panolite", *option)


def test_verify_reports_the_error_beside_the_limit(exported):
    checkpoint, path = exported("panolite")
    assert run("onnx", "panolite", "--fp16").stdout.strip() == "panolite.fp16.onnx"
    report = json.loads(run("verify", "panolite.fp16.onnx", "--against", checkpoint, "--json").stdout)
    assert 0 < report["depth_difference"] < report["depth_limit"] == 0.01
    assert report["layout_iou"] > report["layout_iou_limit"]
    assert "PASS" in run("verify", "panolite", "--against", path).stdout

    models.save(models.create("panolite", **Card.read(path).options), "other.pt")
    assert "FAIL" in run("verify", path, "--against", "other.pt", code=1).stdout
    assert "not two forms" in refused("verify", path, "--against", exported("dopnet")[1])
