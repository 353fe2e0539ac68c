"""What an install needs of drivers, JetPack and pip."""

import json
import runpy
import subprocess
import sys

import pytest
import setuptools
from helpers import ROOT, run
from packaging.requirements import Requirement

from panoexport.runtime.backends import cuda, wheels

CUDA_13 = {"cuda-bindings": "13.5.1", "onnxruntime-gpu": "1.27.0", "tensorrt-rtx-cu13": "1.7.1.116", "numpy": "2.4.6"}
CUDA_12 = {"cuda-bindings": "12.9.4", "onnxruntime-gpu": "1.26.0", "tensorrt-rtx-cu12": "1.7.1.116"}


@pytest.mark.parametrize(
    ("driver", "packages", "fits"), [("12.8", CUDA_13, False), ("12.8", CUDA_12, True), ("13.0", CUDA_13, True)]
)
def test_info_checks_the_driver_against_the_wheels(driver, packages, fits, monkeypatch):
    assert "cuda-bindings" in wheels.installed()
    monkeypatch.setattr(wheels, "installed", lambda: packages)
    monkeypatch.setattr(cuda, "gpu_count", lambda: 1)
    monkeypatch.setattr(cuda, "gpu", lambda index: type("Gpu", (), {"name": "RTX"}))
    monkeypatch.setattr(cuda, "driver_version", lambda: driver)
    report = json.loads(run("info", "--json").stdout)
    assert report["can_run_engines"] == fits == (report["driver_problem"] is None)
    if not fits:
        assert "cuda-bindings, onnxruntime-gpu, tensorrt-rtx-cu13 need CUDA 13" in report["driver_problem"]
        assert "580" in report["driver_problem"] and "[cuda12]" in report["driver_problem"]


def test_jetpack_keeps_its_own_opencv_and_a_numpy_that_it_can_use():
    def needed(release):
        machine = {"platform_release": release, "platform_machine": "aarch64", "python_version": "3.10", "extra": ""}
        listed = pytest.importorskip("tomllib").loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
        return {
            f"{each.name}{each.specifier}"
            for each in map(Requirement, listed)
            if not each.marker or each.marker.evaluate(machine)
        }

    jetson, other = needed("5.15.148-tegra"), needed("6.8.0-51-generic")
    assert jetson - other == {"numpy<2"} and other - jetson == {"opencv-python-headless>=4.8"}


def test_an_old_setuptools_stops_instead_of_installing_nothing(monkeypatch):
    monkeypatch.setattr(setuptools, "__version__", "59.6.0")
    with pytest.raises(SystemExit, match="upgrade pip"):
        runpy.run_path(str(ROOT / "setup.py"))


@pytest.mark.parametrize("start", ["import panoexport.calibration", "from panoexport.cli import main; main()"])
def test_onnx_runtimes_telemetry_is_off_before_it_loads(start):
    script = f"""
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY")
def watch(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print("switch:", os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)
sys.addaudithook(watch)
{start}
"""
    assert subprocess.run([sys.executable, "-c", script, "info"], capture_output=True).stdout == b"switch: 1\n"
