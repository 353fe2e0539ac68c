import json
import runpy
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import ROOT, degrees_between, lean, refused, run, save_picture, save_video

from panoexport.runtime.geometry import sphere
from panoexport.runtime.inputs.folders import find_pictures


def names(folder):
    return {str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file()}


def without(modules, *arguments):
    """Run a command as if these modules were not installed."""
    script = f"import sys; sys.modules.update(dict.fromkeys({modules})); from panoexport.cli import main; main()"
    return subprocess.run([sys.executable, "-c", script, *map(str, arguments)], capture_output=True, text=True)


def test_help_imports_nothing_heavy():
    assert "calibrate" in without(["numpy", "torch", "cv2", "rich"], "--help").stdout


def test_a_missing_extra_gives_the_pip_command():
    for command, extra in ((["onnx", "panolite"], "export"), (["trt"], "build"), (["render", "-o", "x"], "train")):
        (line,) = without(["torch", "onnx"], *command).stderr.splitlines()
        assert line.endswith(f'pip install "panoexport[{extra}]"')


def test_predict_writes_only_what_its_units_allow(room):
    save_picture("room.jpg", room)
    run("predict", "panolite", "room.jpg", "-o", "relative")
    common = {"room.depth.npy", "room.json", "room.ply", "room.preview.jpg"}
    assert names("relative") == {*common, "room.depth-relative.png"}
    assert json.loads(Path("relative/room.json").read_text())["metric"] is False
    assert (
        run("predict", "panolite", "room.jpg", "-o", "out", "--camera-height", 1.5).stdout == "out/room.preview.jpg\n"
    )
    assert names("out") == {*common, "room.depth-mm.png", "room.glb", "room.svg", "room.panoannotator.json"}
    assert "needs metres" in refused("predict", "panolite", "room.jpg", "-o", "none", "--save", "npy,glb")


@pytest.mark.parametrize("name", ["egformer", "dopnet"])
def test_predict_takes_a_checkpoint_or_its_export(name, exported, room):
    save_picture("room.jpg", room)
    for n, model in enumerate(exported(name)):
        run("predict", model, "room.jpg", "-o", n)
    assert names("0") == names("1") and ("room.depth.npy" in names("0")) == (name == "egformer")


def test_predict_levels_photographs_by_default(room):
    rotation = lean(np.random.default_rng(0), 20)
    save_picture("tilted.png", sphere.rotate(room, rotation))
    for options, expected in (([], rotation[2]), (["--up", "level"], sphere.UP), (["--up", "-1, 0, 1"], (-1, 0, 1))):
        run("predict", "panolite", "tilted.png", "-o", "out", "--save", "json", *options)
        assert degrees_between(json.loads(Path("out/tilted.json").read_text())["up"], expected) < 1


def test_one_bad_picture_does_not_stop_a_folder(room):
    for name in ("a.JPG", "a.png", "inner/été.png"):
        save_picture(f"in/{name}", room[::2, ::2])
    save_picture("in/square.png", room[:, :512])
    Path("in/broken.jpg").write_text("not a picture")
    Path("in/._a.jpg").write_text("a resource fork")
    result = run("predict", "panolite", "in", "-o", "out", "--save", "json", code=1)
    assert names("out") == {"a.JPG.json", "a.png.json", "inner/été.json"}
    broken, square = (line for line in result.stderr.splitlines() if line.startswith("Error"))
    assert "broken.jpg" in broken and "square.png is 512x512" in square


def test_outputs_never_replace_an_input_or_each_other(room):
    given = [save_picture(name, room[::4, ::4]) for name in ("a/x.jpg", "b/x.jpg", "y.jpg", "y.preview.jpg")]
    before = [path.read_bytes() for path in given]
    written = run("predict", "panolite", *given, "-o", ".", "--save", "preview").stdout.split()
    assert len(set(written)) == 4 and [path.read_bytes() for path in given] == before


def test_every_real_sample_goes_through(samples):
    run("predict", "panolite", samples, "-o", "out", "--camera-height", 1.5)
    assert len(list(Path("out").rglob("*.glb"))) == len(find_pictures(samples))


def test_a_video_gives_a_preview_video_and_a_line_for_each_frame(room):
    save_video("walk.mp4", [np.roll(room, 8 * n, axis=1) for n in range(6)])
    run("predict", "panolite", "walk.mp4", "-o", "out", "--camera-height", 1.5, "--save", "preview,json,png")
    assert cv2.VideoCapture("out/walk.preview.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 6
    assert [json.loads(line)["frame"] for line in Path("out/walk.jsonl").read_text().splitlines()] == list(range(6))
    assert len(names("out/walk")) == 6

    save_video("flat.mp4", [room[:, :900]])
    Path("junk.mp4").write_text("junk")
    assert "2:1" in refused("predict", "panolite", "flat.mp4", "-o", "out")
    assert "cannot be opened" in refused("predict", "panolite", "junk.mp4", "-o", "out")


def test_a_camera_records_until_it_is_interrupted(room, monkeypatch):
    class Camera:
        def __init__(self, number):
            self.left = 4

        def read(self):
            self.left -= 1
            if self.left < 0:
                raise KeyboardInterrupt
            return True, room.copy()

        def get(self, name):
            return 0

        def isOpened(self):
            return True

        release = isOpened

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    run("predict", "panolite", "camera:0", "-o", "out")
    assert names("out") == {"camera0.jsonl", "camera0.preview.mp4"}
    assert json.loads(Path("out/camera0.jsonl").read_text().splitlines()[-1])["frame"] == 3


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
    assert {"panolite.onnx", "bedroom.preview.jpg", "bedroom.glb"} < names("out/demo")


@pytest.mark.parametrize(("example", "expected"), [("camera_loop", "frame 2: "), ("obstacles", "ahead")])
def test_examples_run(example, expected, room, monkeypatch, capsys):
    source = save_video("walk.mp4", [room] * 3) if example == "camera_loop" else save_picture("room.jpg", room)
    monkeypatch.setattr(sys, "argv", [example, "panolite", str(source), "1.5"])
    runpy.run_path(str(ROOT / f"examples/{example}.py"), run_name="__main__")
    assert expected in capsys.readouterr().out
