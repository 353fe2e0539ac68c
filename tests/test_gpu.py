"""Real engines on a real GPU. `make gpu-check` runs these and then the benchmarks."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from helpers import assert_within_fp16_tolerance, golden_errors, run, stand_in

from panoexport import export, models
from panoexport.runtime import Engine
from panoexport.runtime.evaluation import checks, differences
from panoexport.runtime.inputs import pictures
from panoexport.runtime.inputs.folders import find_pictures
from panoexport.training import rooms

pytestmark = pytest.mark.gpu
needs_torch_on_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA build of torch")


@pytest.fixture(scope="module")
def engine_file(tmp_path_factory):
    return export.build_engine("panolite", tmp_path_factory.mktemp("gpu") / "lite.engine", precision="fp16")[0]


@pytest.mark.parametrize("name", [name for name in models.ARCHITECTURES if name not in ("panolite", "panobase")])
def test_full_size_engines_are_within_tolerance(name, shared):
    source, _ = export.export_onnx(stand_in(name, "net.pt"), arch=name)
    picture = shared / "reference/input.png"
    with Engine(export.build_engine(source, precision="fp16")[0]) as half, Engine(source, "cuda") as reference:
        assert_within_fp16_tolerance(name, half.raw(picture))
        assert max(error.mean() for error in golden_errors(name, reference.raw(picture)).values()) < 3e-4
        assert checks.compare(half, reference, find_pictures(shared / "samples/camera")).passed
    if name in ("egformer", "dopnet"):
        with Engine(export.build_engine(source)[0]) as full:
            assert max(error.mean() for error in golden_errors(name, full.raw(picture)).values()) < 3e-4


@pytest.mark.parametrize("name", models.ARCHITECTURES)
def test_onnx_runtime_captures_a_cuda_graph(name, exported):
    checkpoint, path = exported(name)
    result = run("verify", path, "--against", checkpoint, "--device", "cuda")
    assert "without a CUDA graph" not in result.stderr


@pytest.mark.parametrize("backend", ["tensorrt", "onnxruntime"])
def test_threads_and_streams_agree_with_plain_calls(backend, engine_file, room):
    frames = [np.roll(room, 30 * n, axis=1) for n in range(32)]
    model = engine_file if backend == "tensorrt" else "panolite"
    with Engine(model, "cuda") as engine, Engine(model, "cuda") as second, ThreadPoolExecutor(4) as pool:
        expected = [scene.depth for scene in engine(frames)]
        np.testing.assert_array_equal([scene.depth for scene in pool.map(engine, frames)], expected)
        np.testing.assert_allclose([scene.depth for scene in second.stream(frames)], expected, rtol=1e-2)


@needs_torch_on_cuda
def test_takes_tensors_that_torch_is_still_writing(engine_file, room):
    with Engine(engine_file) as engine, torch.cuda.stream(torch.cuda.Stream()):
        frame = pictures.Picture(room).at(engine.card.input_size)
        source, tensor = (
            torch.tensor(frame, device="cuda"),
            torch.zeros(frame.shape, dtype=torch.uint8, device="cuda"),
        )
        torch.cuda._sleep(10**8)
        tensor.copy_(source)
        np.testing.assert_array_equal(engine(tensor).depth, engine(frame).depth)
        planar = tensor.permute(2, 0, 1).contiguous().permute(1, 2, 0)
        np.testing.assert_array_equal(engine(planar).depth, engine(frame).depth)


def test_resizing_and_levelling_on_the_gpu(exported, lite, room):
    source = exported("panolite", frame_size=(3840, 1920), level=True)[1]
    frame = pictures.Picture(room).at((3840, 1920))
    with Engine(export.build_engine(source, precision="fp16")[0]) as engine:
        depth, iou = differences.measure(engine(frame, up=(0.1, 0, 1)).outputs, lite(frame, up=(0.1, 0, 1)).outputs)
    assert depth < 0.01 and iou > 0.98


def test_bench_profiles_an_engine(engine_file):
    (report,) = json.loads(run("bench", engine_file, "--profile", "--runs", 5, "--json").stdout)
    assert report["device"] == "cuda:0" and report["profile_ms"]


@needs_torch_on_cuda
def test_rooms_render_alike_on_both_devices_and_train():
    plans = [rooms.draw_plan(seed) for seed in range(8)]
    for here, there in zip(*(rooms.render(plans, 128, torch.device(name)) for name in ("cpu", "cuda"))):
        assert ((here.depth - there.depth.cpu()).abs() < 1e-3 * here.depth).float().mean() > 0.995
    run("train", "panolite", "--data", "synthetic:64", "--init", "scratch", "--steps", 3, "--batch", 8, "-o", "run")
    assert models.load("run/best.pt").name == "panolite"
