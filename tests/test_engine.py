import copy
import json
import logging
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import degrees_between, lean, save_picture, small_model

from panoexport import models
from panoexport.runtime import Card, Engine, InputError, PanoexportError, Picture, backends
from panoexport.runtime.evaluation import metrics
from panoexport.runtime.geometry import sphere
from panoexport.runtime.inputs import simulation


def test_serves_without_torch_or_onnx():
    script = """
import sys
from panoexport import runtime
from panoexport.runtime.evaluation.checks import ROOMS
assert runtime.Engine("panolite", "cpu")(ROOMS[0], camera_height=1.5).layout.area > 0
assert not {"torch", "onnx"} & set(sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_no_height_is_assumed(lite, room):
    relative, metric = lite(room), lite(room, camera_height=0.3)
    assert (relative.metric, relative.unit, metric.metric, metric.unit) == (False, "camera heights", True, "metres")
    np.testing.assert_allclose(metric.depth, 0.3 * relative.depth, rtol=1e-6)
    np.testing.assert_allclose(metric.layout.corners, 0.3 * relative.layout.corners)
    with pytest.raises(InputError, match="camera's height"):
        relative.laser_scan()


def test_each_kind_of_network_gives_its_own_results(exported, room):
    depth, layout = (Engine(exported(name)[1], "cpu")(room) for name in ("egformer", "dopnet"))
    assert (depth.layout, depth.unit, depth.depth.shape, depth.depth.dtype) == (None, "relative", (64, 128), np.float32)
    assert layout.depth is None and layout.layout.area > 0 and layout.points().shape == (64 * 128, 3)


def test_every_way_of_giving_a_frame_agrees(lite, room):
    expected = lite.raw(room)
    assert {name: value.shape[:2] for name, value in expected.items()} == {
        "depth": (1, 1),
        "depth_error": (1, 1),
        "horizon": (1, 256),
        "ratio": (1, 1),
    }
    planar = np.ascontiguousarray(room.transpose(2, 0, 1)).transpose(1, 2, 0)
    forms = [planar, torch.tensor(room), save_picture("a.png", room), "a.png", Picture(room[..., ::-1], bgr=True)]
    forms += [Path("a.png").read_bytes(), lite.read("a.png"), lite.read(Path("a.png").read_bytes())]
    for scene in [*lite(forms), *lite([room[..., ::-1], Picture(room[..., ::-1])], bgr=True)]:
        np.testing.assert_array_equal(scene.depth, expected["depth"][0, 0])
    assert lite([]) == []


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (np.zeros((64, 128, 3), np.float32), r"got float32 \[64, 128, 3\]"),
        (np.zeros((3, 64, 128), np.uint8), r"got uint8 \[3, 64, 128\]"),
        (np.zeros((64, 128), np.uint8), "shape"),
        (np.zeros((0, 0, 3), np.uint8), "shape"),
        (np.zeros((108, 192, 3), np.uint8), "192x108.*2:1"),
        (np.broadcast_to(np.uint8(0), (10000, 20000, 3)), "limit"),
        (None, "NoneType"),
    ],
)
def test_refuses_a_wrong_frame(frame, cause, lite):
    with pytest.raises(InputError, match=cause):
        lite(frame)


@pytest.mark.parametrize(
    "options",
    [{"camera_height": h} for h in (0, -1, np.nan, 150, "1")]
    + [{"up": up} for up in ((0, 0, 0), (1, 2), "x", (np.nan, 0, 1))]
    + [{"fov": 400}, {"ceiling_height": 250}, {"camera_height": 1, "ceiling_height": 2.5}]
    + [{"mask": np.zeros((8, 16))}, {"mask": np.ones((8, 8))}],
)
def test_refuses_a_wrong_option(options, lite, room):
    with pytest.raises(InputError):
        lite(room, **options)


def test_a_ceiling_height_gives_metres(lite, room):
    expected = lite(room, 1.5)
    scene = lite(room, ceiling_height=expected.layout.height)
    assert scene.camera_height == pytest.approx(1.5)
    np.testing.assert_allclose(scene.depth, expected.depth, rtol=1e-5)


def test_a_bgr_graph_gives_the_same_results_for_either_order(exported, room):
    mask = np.repeat(np.arange(64)[:, None] < 50, 128, axis=1)
    expected = Engine(exported("panolite")[1], "cpu")(room, mask=mask).depth
    with Engine(exported("panolite", bgr=True)[1], "cpu", threads=1) as engine:
        for scene in engine([room, Picture(room[..., ::-1], bgr=True)], mask=mask):
            np.testing.assert_allclose(scene.depth, expected, rtol=1e-4)


def test_raw_fisheye_frames_are_stitched_checked_and_levelled(lite, room):
    lenses, rotation = simulation.camera(), lean(np.random.default_rng(0), 20)
    tilted = sphere.rotate(room, rotation)
    raw, expected = simulation.photograph(tilted, lenses), lite(tilted, 1.5)
    one_lens = raw.copy()
    one_lens[:, 640:] = 0
    with Engine("panolite", "cpu", lenses=lenses) as engine:
        for scene in engine([raw, save_picture("raw.png", raw)], 1.5):
            assert degrees_between(scene.up, rotation[2]) < 1
            assert np.median(np.abs(scene.depth / expected.depth - 1)) < 0.02
        assert 0.5 < np.isnan(engine(one_lens, 1.5, up=rotation[2]).depth).mean() < 0.65


def test_a_graph_with_lenses_refuses_others(lite, room):
    built_in, other = simulation.camera(), simulation.camera(fov=200)
    backend = copy.copy(lite.backend)
    backend.card = replace(lite.card, frame_size=built_in.frame_size, level=True, lenses=built_in.to_dict())
    engine = Engine(backend, lenses=built_in)
    assert engine.lenses == Engine(backend).lenses
    raw = Picture(simulation.photograph(room, other), lenses=other)
    for attempt in (lambda: Engine(backend, lenses=other), lambda: engine(raw)):
        with pytest.raises(InputError, match="other lenses"):
            attempt()


def test_non_finite_output_is_an_error(room):
    model = small_model("panolite")
    model.network.correction.bias.data += 1e4
    with pytest.raises(PanoexportError, match="`depth` output holds NaN or infinity"):
        Engine(models.TorchBackend(model.network, model.card(), torch.device("cpu")))(room)


def test_results_belong_to_the_caller_on_any_thread(lite, room):
    frames = [np.roll(room, 100 * n, axis=1) for n in range(8)]
    expected = [lite(frame).depth.copy() for frame in frames]
    with ThreadPoolExecutor(4) as pool:
        np.testing.assert_array_equal([scene.depth for scene in list(pool.map(lite, frames))], expected)


def test_a_closed_engine_says_so_and_its_scenes_live_on(room):
    with Engine("panolite", "cpu") as engine:
        scene = engine(room)
    assert scene.layout.area > 0
    with pytest.raises(PanoexportError, match="closed"):
        engine(room)


@pytest.mark.skipif(backends.cuda.gpu_count() > 0, reason="tests a machine with no usable GPU")
def test_cuda_is_had_or_refused_and_auto_warns(monkeypatch):
    with pytest.raises(PanoexportError, match="CUDA is not available"):
        Engine("panolite", "cuda")
    with pytest.raises(InputError, match="device must be"):
        Engine("panolite", "gpu")
    warnings = []
    monkeypatch.setattr(backends.cuda, "gpu_present", lambda: True)
    monkeypatch.setattr(logging.getLogger("panoexport"), "warning", lambda text, *_: warnings.append(text))
    assert Engine("panolite").device == "cpu" and "has a GPU" in warnings[0]


@pytest.mark.parametrize("given", [True, False])
def test_a_tilted_camera_gets_results_in_its_own_frame(given, lite, room):
    rotation = lean(np.random.default_rng(1), 28)
    level = lite(room, 1.5)
    tilted = lite(sphere.rotate(room, rotation), 1.5, up=9.81 * rotation[2] if given else "auto")
    assert degrees_between(tilted.up, rotation[2]) < (1e-6 if given else 1)
    assert np.median(np.abs(tilted.depth / sphere.rotate_depth(level.depth, rotation) - 1)) < 0.02
    floor = tilted.layout.vertices()[0] @ rotation.T
    np.testing.assert_allclose(floor[:, 2], -1.5, atol=0.06)
    assert metrics.iou(replace(tilted.layout, corners=floor[:, :2]), level.layout)["iou_2d"] > 0.9


def test_the_seam_is_like_any_other_column(lite, room):
    turned = lite(np.roll(room, 512, axis=1)).depth
    assert np.abs(np.roll(turned, turned.shape[1] // 2, axis=1) / lite(room).depth - 1).mean() < 0.01


@pytest.mark.parametrize("batch", [1, 2])
def test_a_stream_keeps_order_while_its_source_reuses_one_buffer(batch, lite, exported, room):
    engine = lite if batch == 1 else Engine(exported("panolite", batch=2, level=True)[1], "cpu")
    frames = [np.roll(Picture(room).at(lite.card.input_size), 40 * n, axis=1) for n in range(5)]

    def camera():
        buffer = np.empty_like(frames[0])
        for n, frame in enumerate(frames):
            buffer[:] = frame
            yield Picture(buffer, up=(0.01 * n, 0, 1))

    scenes = list(engine.stream(camera(), 1.5))
    assert [scene.index for scene in scenes] == list(range(5))
    for n, scene in enumerate(scenes):
        np.testing.assert_allclose(scene.depth, engine(frames[n], 1.5, up=(0.01 * n, 0, 1)).depth, rtol=1e-4)


def test_a_live_stream_skips_to_the_newest_frame(lite, room):
    consumed, finished = threading.Event(), threading.Event()

    def camera():
        yield room
        consumed.wait(30)
        yield from [room] * 20
        finished.set()

    scenes = lite.stream(camera(), drop_stale=True)
    assert next(scenes).index == 0
    consumed.set()
    finished.wait(30)
    assert [scene.index for scene in scenes] == [20]


def test_a_stream_delivers_what_came_before_an_error(lite, room):
    scenes = lite.stream([room, room[:, :100]])
    assert next(scenes).index == 0
    with pytest.raises(InputError, match="2:1"):
        next(scenes)


FORMAT_1 = (
    '{"panoexport_format": 1, "architecture": "dopnet", "input_size": [1024, 512], "resize": "area", '
    '"outputs": {"horizon": "h", "ratio": "r"}, "weights": "sha256:0", "options": {"height": 512, "dim": 1024}, '
    '"precision": "int8", "batch": 2, "frame_size": [3840, 1920], "level": true, "calibration": "max", '
    '"built_with": {"panoexport": "0.1.0", "tensorrt": "10.3.0"}, "gpu": "Orin (sm_87)"}'
)


def test_a_format_1_card_is_read_whole_and_a_later_one_is_refused():
    path = Path("stored.engine")
    path.write_bytes(b"\xff\0" + FORMAT_1.encode() + b"\0\xfe}")
    assert json.loads(Card.read(path).to_json()).items() >= (json.loads(FORMAT_1) | {"panoexport_format": 2}).items()
    path.write_text(FORMAT_1.replace('format": 1', 'format": 99'))
    with pytest.raises(InputError, match="upgrade panoexport"):
        Card.read(path)
