import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnx_ir as ir
import pytest
from helpers import refused, run, save_picture, save_video

from panoexport import calibration, export, models
from panoexport.calibration import budget, report
from panoexport.calibration.dataset import CalibrationSet
from panoexport.calibration.layers import Layer, find_layers
from panoexport.calibration.ranges import METHODS, measure_ranges
from panoexport.runtime import Card, Engine, PanoexportError, files, read_picture
from panoexport.runtime.evaluation import differences


@pytest.fixture(scope="module")
def photographs(rooms, tmp_path_factory):
    folder = tmp_path_factory.mktemp("photographs")
    for path in rooms.glob("room-???.png"):
        (folder / path.name).symlink_to(path)
    return folder


def test_panolite_holds_the_budget_on_real_pictures(samples):
    shutil.copytree(samples, "panoramas", ignore=shutil.ignore_patterns("fisheye"), copy_function=os.symlink)
    result = json.loads(run("calibrate", "panolite", "panoramas", "--json", "--device", "cpu").stdout)
    assert result["int8_share"] >= 0.8 and result["depth_difference"] < 0.02 and result["layout_iou"] > 0.97
    assert result["int8_mb"] < 0.7 * result["fp16_mb"] and "not measured" in result["speed"]
    assert "PASS" in run("verify", result["path"], "--against", "panolite").stdout


def test_qdq_is_as_tensorrt_wants_it_and_builds(photographs):
    assert run("trt", "panolite", "--int8", "--images", photographs).stdout.strip() == "panolite.int8.engine"
    assert Card.read(Path("panolite.int8.engine")).precision == "int8"
    onnx.checker.check_model("panolite.int8.onnx", full_check=True)
    graph = ir.load("panolite.int8.onnx").graph
    pairs = [node for node in graph if node.op_type == "DequantizeLinear"]
    assert len(pairs) > 40
    for node in pairs:
        source, scale, zero = node.inputs
        assert (
            scale.dtype == ir.DataType.FLOAT16 and zero.dtype == ir.DataType.INT8 and not zero.const_value.numpy().any()
        )
        assert len(scale.shape) == source.is_initializer()  # per channel for weights only
    residual = next(node for node in graph if node.name == "encoder.layer3.1/Add")
    assert sorted(value.producer().op_type for value in residual.inputs) == ["Conv", "DequantizeLinear"]

    assert "already quantised" in refused("calibrate", "panolite.int8.onnx", photographs)
    assert "other weights or options" in refused("calibrate", "panolite", photographs, "--method", "max")
    assert "cannot become a fp16" in refused("trt", "panolite.int8.onnx", "--fp16")


#: These take long, and each is made of the layers of another that is calibrated in every run.
SLOW_TO_CALIBRATE = ("panoformer", "led2net")


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] if name in SLOW_TO_CALIBRATE else [])
        for name in models.ARCHITECTURES
        if name not in ("panolite", "panoformer-original")
    ],
)
def test_every_architecture_calibrates_and_builds(name, exported, photographs):
    options = {"batch": 2} if name == "dopnet" else {}
    wide = differences.Limits(depth=0.2, iou=0.8)  # untrained weights say nothing about accuracy
    result = calibration.calibrate(exported(name, **options)[1], photographs, method="max", budget=wide)
    assert result.int8_share > 0.3
    assert Card.read(export.build_engine(result.path)[0]).precision == "int8"


@pytest.mark.parametrize(("name", "count"), [("egformer", 8), ("dopnet", 3)])
def test_coordinates_and_the_mask_logit_are_never_candidates(name, count, exported):
    graph = export.Graph.read(exported(name)[1])
    graph.to_half()
    chosen = {layer.node for layer in find_layers(graph.model.graph)}
    offset_layers = [
        node.name
        for node in graph.model.graph
        if node.op_type in ("Conv", "MatMul")
        and node.name.split("/")[0].endswith(("dattn", "dattn1", "dattn2", "conv_offset.1"))
    ]
    assert len(offset_layers) == count and chosen.isdisjoint([*offset_layers, "seg_head.conv_out/Conv"])


def test_a_tight_budget_returns_layers_to_fp16_and_an_impossible_one_fails(photographs):
    loose = calibration.calibrate("panolite", photographs, "loose.onnx", budget=differences.Limits(0.5, 0.5))
    limit = 0.7 * loose.difference.depth
    tight = calibration.calibrate("panolite", photographs, "tight.onnx", budget=differences.Limits(limit, 0.5))
    assert not loose.left_out and tight.left_out and 0.3 <= tight.int8_share < loose.int8_share
    assert tight.difference.depth <= limit
    assert "cannot hold the budget" in refused("calibrate", "panolite", photographs, "--max-depth-difference", 1e-6)


def test_the_search_drops_only_the_harmful_layers():
    layers = [Layer(str(n), "", None, 10) for n in range(10)]

    def trial(some):
        return differences.Difference(
            sum(0.03 if layer.node in "27" else 0.001 for layer in some), None, differences.LIMITS["int8"], 1
        )

    chosen, _ = budget.fit(
        layers, 100, trial, lambda: budget.worst_first(layers, lambda some: trial(some).share_of_limit)
    )
    assert {layer.node for layer in layers if layer not in chosen} == {"2", "7"}
    with pytest.raises(PanoexportError, match="only 10%"):
        budget.fit(layers, 1000, trial, list)


def test_held_out_pictures_are_never_calibrated_on(photographs):
    frames = [read_picture(path).pixels for path in sorted(photographs.iterdir())[:5]]
    for n, frame in enumerate(frames * 2):
        save_picture(f"twice/{n}.png", frame)
    card = Card.read(files.BUILTIN_ONNX)
    first, from_bgr = (
        next(CalibrationSet(Path("twice"), replace(card, bgr=bgr)).for_ranges()) for bgr in (False, True)
    )
    np.testing.assert_array_equal(from_bgr, first)  # the engine that runs them swaps the channels itself
    for source in (Path("twice"), save_video("walk.mp4", frames)):
        views = CalibrationSet(source, card)
        used, held = ({int(frame.sum()) for frame in some} for some in (views.for_ranges(), views.for_judging()))
        assert (len(used), len(held), views.count) == (4, 1, 32) and used.isdisjoint(held)


def test_useless_pictures_get_a_clear_error(room):
    Path("empty").mkdir()
    for n in range(3):
        save_picture(f"blank/{n}.png", np.full((64, 128, 3), 40 * n, np.uint8))
        save_picture(f"same/{n}.{'png' if n else 'jpg'}", room)
        save_picture(f"broken/{n}.png", np.roll(room, 99 * n, axis=1))
    Path("broken/9.jpg").write_text("junk")
    causes = {
        "empty": "no pictures",
        "blank": "is blank",
        "same": "identical",
        "broken": "9.jpg",
        "absent": "no such file",
    }
    for folder, cause in causes.items():
        assert cause in refused("calibrate", "panolite", folder)


def test_the_report_says_when_int8_does_not_pay():
    assert "does not pay" in report.verdict(1.0, 0.98)["speed"]
    assert "INT8 pays (2.00" in report.verdict(1.0, 0.5)["speed"]


def test_a_levelling_export_calibrates(exported, photographs, room):
    result = calibration.calibrate(exported("panolite", frame_size=(1024, 512), level=True)[1], photographs)
    assert Engine(result.path, "cpu")(room, 1.5, up=(0.1, 0, 1)).metric


def test_each_method_gives_a_range_up_to_the_true_maximum(lite, room):
    graph, frames = export.read_graph("panolite"), [room, room[:, ::-1] // 2]
    found = {method: measure_ranges(graph, ["depth"], frames, 2, method, "cpu")["depth"] for method in METHODS}
    depth = lite.raw(frames)["depth"]
    assert found["max"] == pytest.approx(depth.max(), rel=1e-4)
    assert found["percentile"] == pytest.approx(np.percentile(depth, 99.999), rel=0.01)
    assert np.median(depth) < found["entropy"] <= found["max"]


def test_a_rendered_folders_depth_maps_are_not_taken_for_photographs(rooms):
    views = CalibrationSet(rooms, Card.read(files.BUILTIN_ONNX))
    assert len(views.used) + len(views.held_out) == 12
