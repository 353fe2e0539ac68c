"""The main job from an installed copy, away from the checkout. `.ci/installed` covers a wheel without torch."""

import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, save_picture


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_does_the_main_job(source, room):
    def run(*arguments):
        subprocess.run(list(map(str, arguments)), check=True)

    if source == "wheel":
        run(sys.executable, "-m", "build", "--outdir", "dist", ROOT)
    url = next(Path("dist").resolve().glob("*.whl")).as_uri() if source == "wheel" else f"git+file://localhost{ROOT}"
    run(sys.executable, "-m", "venv", "env")
    run("env/bin/pip", "install", "-q", "-c", ROOT / "constraints.txt", f"panoexport[export,tensorrt-rtx] @ {url}")
    run("env/bin/panoexport", "onnx", "panolite")
    run("env/bin/panoexport", "trt", "--fp16")
    run("env/bin/panoexport", "predict", "panolite.onnx", save_picture("room.jpg", room), "-o", "out")
    assert Path("panolite.fp16.engine").exists() and Path("out/room.preview.jpg").exists()
