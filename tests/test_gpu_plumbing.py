"""The TensorRT back end's buffers, streams and lifetimes, against `simulated_gpu`. See `test_gpu` for real ones."""

import gc
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import cv2
import numpy as np
import pytest
import simulated_gpu
from helpers import degrees_between, exit_code_of_fork, lean
from simulated_gpu import OnDevice

from panoexport import export
from panoexport.runtime import Engine, PanoexportError, Picture, backends, files
from panoexport.runtime.backends import cuda
from panoexport.runtime.evaluation import timing
from panoexport.runtime.geometry import sphere

pytestmark = pytest.mark.skipif(cuda.gpu_count() > 0, reason="a real GPU is tested instead")


@pytest.fixture
def simulate(monkeypatch, tmp_path):
    def start(onnx_path=files.BUILTIN_ONNX):
        path, _ = export.build_engine(onnx_path)
        driver = simulated_gpu.Driver()
        library = simulated_gpu.tensorrt(driver, onnx_path, backends.trt.load("tensorrt_rtx"))
        monkeypatch.setenv("PANOEXPORT_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(cuda, "driver", lambda: driver)
        monkeypatch.setattr(cuda, "gpu", cache(cuda.Gpu))
        monkeypatch.setattr(backends.trt, "load", lambda name: library)
        monkeypatch.setattr("cuda.core.utils.StridedMemoryView", simulated_gpu.MemoryView)
        return path, driver, library

    return start


@pytest.fixture
def frames(room):
    return [np.roll(room, 90 * n, axis=1) for n in range(8)]


def test_threads_and_streams_get_their_own_results_from_fixed_buffers(simulate, lite, frames):
    path, driver, _ = simulate()
    expected = [scene.depth for scene in lite(frames)]
    with Engine(path) as engine, ThreadPoolExecutor(4) as pool:
        allocated = set(driver.live)
        assert engine.device == "cuda:0"
        np.testing.assert_array_equal([scene.depth for scene in pool.map(engine, frames)], expected)
        np.testing.assert_array_equal([scene.depth for scene in engine.stream(frames)], expected)
        assert set(driver.live) == allocated and driver.launches == 16
        assert timing.measure(engine, frames[0], runs=2)["network_ms"] > 0
    assert not driver.live and not driver.depth


def test_leaving_a_stream_early_gives_the_buffers_back(simulate, frames):
    path, driver, _ = simulate()
    with Engine(path) as engine:
        for _ in range(3):
            for scene in engine.stream(frames * 100):
                np.testing.assert_array_equal(engine(frames[0]).depth, scene.depth)
                break
    assert not driver.live


def test_a_forgotten_engine_frees_everything_and_the_next_finds_its_kernels(simulate):
    path, driver, library = simulate()
    Engine(path)
    gc.collect()
    assert not driver.live and not library.cached
    Engine(path).close()
    assert library.cached == [b"kernels"]


def test_a_part_filled_batch_with_rotations(simulate, exported, frames):
    source = exported("panolite", batch=2, level=True)[1]
    expected = Engine(source, "cpu").raw(frames[:3], up=(0.2, 0, 1))
    with Engine(simulate(source)[0]) as engine:
        np.testing.assert_allclose(engine.raw(frames[:3], up=(0.2, 0, 1))["depth"], expected["depth"], rtol=1e-5)


def test_gpu_arrays_skip_the_host_when_they_can(simulate, lite, room):
    path, driver, _ = simulate()
    native = np.ascontiguousarray(room[:: 512 // lite.card.input_size[1], :: 512 // lite.card.input_size[1]])
    with Engine(path) as engine:
        np.testing.assert_array_equal(engine(OnDevice(native)).depth, lite(native).depth)
        assert driver.uploads == 0
        for awkward in (room, native[:, ::-1, ::-1]):
            np.testing.assert_array_equal(engine(OnDevice(awkward)).depth, lite(awkward).depth)


def test_a_gpu_array_is_checked_and_levelled_without_being_downloaded(simulate, exported, room):
    path, driver, _ = simulate(exported("panolite", frame_size=(2048, 1024), level=True, bgr=True)[1])
    rotation = lean(np.random.default_rng(0), 20)
    frame = Picture(sphere.rotate(room, rotation), bgr=True).at((2048, 1024))  # with its channels swapped
    with Engine(path) as engine:
        for up, share in [(None, 1 / 4), (rotation[2], 1 / 16)]:
            before = driver.downloaded
            scene = engine(OnDevice(frame), bgr=True, up=up)
            outputs = sum(value.nbytes for value in scene.outputs.values())
            assert driver.downloaded - before <= share * frame.nbytes + outputs
            assert scene.usable and degrees_between(scene.up, rotation[2]) < 1
        assert "too dark" in engine(OnDevice(np.zeros_like(frame)), bgr=True).reason
        assert driver.uploads == 3  # the rotations

        before = driver.downloaded
        flat = cv2.resize(frame[300:700, 100:900], (2048, 1024))  # telling that takes a closer look
        assert "ordinary photograph" in engine(OnDevice(flat), bgr=True, up="level").reason
        assert frame.nbytes / 4 < driver.downloaded - before <= (1 / 4 + 1 / 16) * frame.nbytes + outputs


def test_a_stream_snapshots_a_gpu_array_that_cannot_copy_itself(simulate, exported, frames):
    path, _, _ = simulate(exported("panolite", batch=2, level=True)[1])
    with Engine(path) as engine:
        small = [Picture(frame).at(engine.card.graph_size) for frame in frames[:4]]

        def camera():
            buffer = np.empty_like(small[0])
            for frame in small:
                buffer[:] = frame
                yield OnDevice(buffer)

        streamed = [scene.depth for scene in engine.stream(camera(), up="level")]
        np.testing.assert_array_equal(streamed, [scene.depth for scene in engine(small, up="level")])


def test_an_engine_for_another_gpu_names_both(simulate):
    path, driver, library = simulate()
    library.engine = None
    with pytest.raises(PanoexportError, match=r"built for any RTX GPU.*Simulated GPU \(sm_88\).*panoexport trt"):
        Engine(path)
    assert not driver.live


def test_a_snapshot_outlives_its_source_and_is_freed(simulate, room):
    _, driver, _ = simulate()
    buffer = room.copy()
    snapshot = backends.DeviceArray(OnDevice(buffer[:, ::-1])).snapshot()
    buffer[:] = 0
    np.testing.assert_array_equal(backends.DeviceArray(snapshot).to_host(), room[:, ::-1])
    del snapshot
    assert not driver.live


def test_a_thumbnail_downloads_only_some_rows(simulate, room):
    _, driver, _ = simulate()
    frame = Picture(room).at((3840, 1920))
    thumbnail = backends.DeviceArray(OnDevice(frame)).thumbnail((256, 128))
    assert driver.downloaded == frame.nbytes / 15
    assert np.abs(thumbnail - Picture(room).at((256, 128)).astype(int)).mean() < 2


def test_a_forked_child_is_told_that_it_has_no_gpu(simulate, room):
    with Engine(simulate()[0]) as engine:

        def child():
            with pytest.raises(PanoexportError, match="fork"):
                engine(room)
            engine.close()

        assert exit_code_of_fork(child) == 0
        assert engine(room).layout.area > 0
