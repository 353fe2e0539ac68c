"""ONNX Runtime's real CUDA provider plans our graphs, with no GPU: see benchmarks/placement.py."""

import shutil
import subprocess
import sys

import onnx
import onnxruntime
import pytest
from helpers import ROOT

from panoexport import calibration, export, models
from panoexport.runtime import files
from panoexport.runtime.evaluation import differences

pytestmark = pytest.mark.skipif(
    not (shutil.which("cc") and "CUDAExecutionProvider" in onnxruntime.get_available_providers()),
    reason="needs a C compiler and onnxruntime-gpu",
)


def place(*paths):
    return subprocess.run([sys.executable, ROOT / "benchmarks/placement.py", *paths], capture_output=True, text=True)


def assert_on_cuda(*paths):
    result = place(*paths)
    assert result.stdout.count("every node is on CUDA") == len(paths), result.stdout + result.stderr
    assert "plugin EP" not in result.stderr


@pytest.mark.parametrize("name", models.ARCHITECTURES)
def test_every_node_of_each_network_is_on_cuda(name, exported):
    graph = export.read_graph(path := exported(name)[1])
    graph.to_half()
    files.write_bytes("half.onnx", graph.to_bytes())
    assert_on_cuda(path, "half.onnx")


def test_so_are_resizing_levelling_and_int8(exported, rooms):
    quantised = calibration.calibrate("panolite", rooms, budget=differences.Limits(1, 0), device="cpu").path
    assert_on_cuda(exported("panolite", frame_size=(1024, 512), level=True)[1], files.BUILTIN_ONNX, quantised)


def test_a_node_that_falls_to_the_cpu_is_noticed():
    text = '<ir_version: 9, opset_import: ["": 18]> g (float[2, 2] x) => (float y) { a = Relu(x) y = Det(a) }'
    onnx.save(onnx.parser.parse_model(text), "det.onnx")
    result = place("det.onnx")
    assert result.returncode == 1 and "CUDAExecutionProvider" in result.stdout
