"""Real TensorRT builds. TensorRT-RTX needs no GPU for them."""

import shutil
import signal
import threading
from functools import partial
from pathlib import Path

import onnx
import pytest
from helpers import refused, run

from panoexport import export
from panoexport.export import builder
from panoexport.runtime import Card, backends

without_a_gpu = pytest.mark.skipif(backends.cuda.gpu_count() > 0, reason="tests a machine with no GPU")


def test_builds_the_folders_one_export(exported):
    assert "no export in this folder" in refused("trt")
    shutil.copy(exported("panolite")[1], "net.onnx")
    assert run("trt").stdout.strip() == "net.fp32.engine"
    assert run("trt", "--fp16").stdout.strip() == "net.fp16.engine"
    full, half = Card.read(Path("net.fp32.engine")), Card.read(Path("net.fp16.engine"))
    assert (full.precision, half.precision) == ("fp32", "fp16") and half.is_engine
    assert half.weights == Card.read(Path("net.onnx")).weights
    assert Path("net.fp16.engine").stat().st_size < 0.7 * Path("net.fp32.engine").stat().st_size

    shutil.copy(exported("dopnet")[1], "other.onnx")
    assert "net.onnx, other.onnx" in refused("trt")
    assert "already a TensorRT engine" in refused("trt", "net.fp16.engine")
    assert "--images" in refused("trt", "net.onnx", "--int8")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("dopnet", {}),
        ("dopnet", {"batch": 2}),
        ("egformer", {"batch": 2}),
        ("panolite", {"frame_size": (1024, 512), "level": True}),
    ],
)
def test_builds_each_kind_of_graph(name, options, exported):
    for precision in ("fp32", "fp16"):
        path, _ = export.build_engine(exported(name, **options)[1], precision=precision)
        assert Card.read(path).precision == precision


def test_tensorrt_parses_the_file_as_it_is(exported):
    """So `trtexec --onnx` needs nothing of ours."""
    product = builder.choose_product()
    trt, logger = backends.trt.load(product), backends.trt.logger(product)
    maker = trt.Builder(logger)
    network = maker.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    assert parser.parse(exported("egformer")[1].read_bytes())
    assert tuple(network.get_output(0).shape) == (1, 1, 64, 128)


def test_refuses_an_onnx_file_that_is_not_ours_or_not_whole(exported):
    model = onnx.load(exported("dopnet")[1])
    Path("cut.onnx").write_bytes(model.SerializeToString()[:5000])
    Path("hollow.onnx").write_bytes(model.SerializeToString()[5000:])
    del model.metadata_props[:]
    onnx.save(model, "foreign.onnx")
    for name, cause in (
        ("cut", "no panoexport model card"),
        ("foreign", "no panoexport model card"),
        ("hollow", "hollow.onnx"),
    ):
        assert cause in refused("trt", f"{name}.onnx")
        assert cause in refused("predict", f"{name}.onnx", "room.jpg", "-o", "out")


def test_an_interrupted_build_leaves_nothing(monkeypatch, request):
    export.build_engine("panolite")[0].unlink()  # so that Polygraphy is set up

    def interrupting(config):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return config

    from polygraphy.backend import trt as polygraphy

    create = polygraphy.create_config
    monkeypatch.setattr(
        polygraphy, "create_config", lambda *arguments, **options: interrupting(create(*arguments, **options))
    )
    request.addfinalizer(
        partial(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
    )
    assert "Aborted" in run("trt", "panolite", "--fp16", code=1).stderr
    assert not list(Path().iterdir())


def test_an_engine_from_another_tensorrt_says_how_to_rebuild():
    path, _ = export.build_engine("panolite", precision="fp16")
    version = Card.read(path).built_with[builder.choose_product()]
    other = "9" + version[1:]
    path.write_bytes(path.read_bytes().replace(f'"{version}"'.encode(), f'"{other}"'.encode()))
    line = refused("predict", path, "room.jpg", "-o", "out")
    assert other in line and version in line and "`panoexport trt panolite.onnx --fp16`" in line


@without_a_gpu
def test_says_that_an_engine_is_unchecked_and_cannot_run():
    assert "verify panolite.fp16.engine --against panolite" in run("trt", "panolite", "--fp16").stderr
    assert "needs a GPU" in refused("predict", "panolite.fp16.engine", "room.jpg", "-o", "out")


def test_builds_keep_timings_and_fp32_is_not_tf32(monkeypatch):
    export.build_engine("panolite")[0].unlink()  # so that Polygraphy is set up
    from polygraphy.backend import trt as polygraphy

    def recording(network, config, **options):
        flags.append(config.get_flag(backends.trt.load(builder.choose_product()).BuilderFlag.TF32))
        return build(network, config, **options)

    flags, build = [], polygraphy.engine_bytes_from_network
    timings = builder._timing_cache("tensorrt", "10.3.0", "Orin (sm_87)")
    assert timings != builder._timing_cache("tensorrt", "10.16.0", "Orin (sm_87)")
    monkeypatch.setattr(polygraphy, "engine_bytes_from_network", recording)
    monkeypatch.setattr(builder, "_timing_cache", lambda *_: timings)
    for precision in ("fp32", "fp16"):
        export.build_engine("panolite", precision=precision)
    assert Path(timings).is_file() and flags == [False, True]
