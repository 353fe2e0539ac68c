import json
import os
import runpy
import subprocess
import sys

import pytest
from helpers import ROOT, refused, run, save_picture, save_video


def without(modules, *arguments):
    """Run a command as if these modules were not installed."""
    script = f"import sys; sys.modules.update(dict.fromkeys({modules})); from panoexport.cli import main; main()"
    return subprocess.run([sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True)


def test_help_imports_nothing_heavy():
    assert "calibrate" in without(["numpy", "torch", "cv2", "rich"], "--help").stdout


def test_a_missing_extra_gives_the_pip_command():
    for command, extra in (
        (["onnx", "panolite"], "export"),
        (["trt"], "build"),
        (["render", "-o", "x"], "train"),
        (["predict", "panolite", "a.jpg", "-o", "x", "--ray", "auto"], "ray"),
    ):
        (line,) = without(["torch", "onnx", "ray"], *command).stderr.splitlines()
        assert line.endswith(f'pip install "panoexport[{extra}]"')


def test_bench_reports_each_model(exported):
    checkpoint, path = exported("dopnet")
    reports = json.loads(run("bench", path, checkpoint, "--runs", 3, "--profile", "--json", "--device", "cpu").stdout)
    assert [report["library"].split()[0] for report in reports] == ["ONNX", "PyTorch"]
    for report in reports:
        assert 0 < report["p50_ms"] <= report["p90_ms"] <= report["p99_ms"] and report["runs"] == 3
        assert {
            "preprocess_ms",
            "transfer_ms",
            "network_ms",
            "postprocess_ms",
            "load_s",
            "peak_host_mb",
        } < report.keys()
    assert "Conv" in reports[0]["profile_ms"]
    assert "512x256" in run("bench", path, "--runs", 1, "--frame-size", "512x256").stdout
    assert "no such file" in refused("bench", "absent.onnx")


def test_info_describes_the_machine_and_a_model():
    assert json.loads(run("info", "--json").stdout)["can_build_engines"]
    assert "in camera heights" in run("info", "panolite").stdout


def test_the_demo_ends_by_saying_where_its_pictures_are():
    assert run("demo").stdout.endswith("The pictures are in out/demo: open bedroom.preview.jpg\n")
    assert {"panolite.onnx", "bedroom.preview.jpg", "bedroom.glb"} < set(os.listdir("out/demo"))


@pytest.mark.parametrize(("example", "expected"), [("camera_loop", "frame 2: "), ("obstacles", "ahead")])
def test_examples_run(example, expected, room, monkeypatch, capsys):
    source = save_video("walk.mp4", [room] * 3) if example == "camera_loop" else save_picture("room.jpg", room)
    monkeypatch.setattr(sys, "argv", [example, "panolite", str(source), "1.5"])
    runpy.run_path(str(ROOT / f"examples/{example}.py"), run_name="__main__")
    assert expected in capsys.readouterr().out
