"""`predict` on pictures, folders, video and cameras."""

import json
import os
import resource
import subprocess
import sys
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import yaml
from helpers import degrees_between, lean, refused, run, save_picture, save_video
from predict_helpers import album, names, predict, record, table

from panoexport.runtime.geometry import sphere
from panoexport.runtime.inputs import simulation
from panoexport.runtime.inputs.folders import find_pictures


def lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def test_predict_writes_only_what_its_units_allow(room):
    save_picture("room.jpg", room)
    assert "Results are relative" in predict("room.jpg", "-o", "relative").stderr
    common = {"room.depth.npy", "room.json", "room.ply", "room.preview.jpg"}
    assert names("relative") == {*common, "room.depth-relative.png"}
    assert record("relative/room.json")["metric"] is False
    assert predict("room.jpg", "-o", "out", "--camera-height", 1.5).stdout == "out/room.preview.jpg\n"
    assert names("out") == {*common, "room.depth-mm.png", "room.glb", "room.svg", "room.panoannotator.json"}
    assert "needs metres" in refused("predict", "panolite", "room.jpg", "-o", "none", "--save", "npy,glb")


@pytest.mark.parametrize("name", ["egformer", "dopnet"])
def test_predict_takes_a_checkpoint_or_its_export(name, exported, room):
    save_picture("room.jpg", room)
    for n, model in enumerate(exported(name)):
        run("predict", model, "room.jpg", "-o", n)
    assert names("0") == names("1") and ("room.depth.npy" in names("0")) == (name == "egformer")


def test_predict_levels_and_measures_exactly_as_the_engine_does(room, lite):
    rotation = lean(np.random.default_rng(0), 20)
    save_picture("tilted.jpg", cv2.resize(sphere.rotate(room, rotation), (2048, 1024)))
    for options, expected in ((["--up", "level"], sphere.UP), (["--up", "-1, 0, 1"], (-1, 0, 1)), ([], rotation[2])):
        predict("tilted.jpg", "-o", "out", "--camera-height", 1.5, *options)
        assert degrees_between(record("out/tilted.json")["up"], expected) < 1
    np.testing.assert_allclose(np.load("out/tilted.depth.npy"), lite("tilted.jpg", 1.5).depth, rtol=1e-4)


def test_a_result_records_what_it_was_made_from(room, lite):
    save_picture("room.jpg", room)
    predict("room.jpg", "-o", "out", "--ceiling-height", 2.5, "--shape", "cuboid", "--save", "json")
    result = record("out/room.json")
    assert (result["source"], result["weights"]) == ("room.jpg", lite.card.weights)
    assert {name: value for name, value in result["options"].items() if value} == {
        "ceiling_height": 2.5,
        "shape": "cuboid",
        "smooth": True,
    }
    assert result["metric"] and result["layout"]["height"] == pytest.approx(2.5)


def test_a_cloud_has_the_pictures_resolution_though_the_network_takes_less(room):
    save_picture("room.jpg", cv2.resize(room, (2048, 1024)))
    predict("room.jpg", "-o", "out", "--save", "cloud")
    assert 0.8 < os.path.getsize("out/room.cloud.ply") / (27 * 2048 * 1024) < 1


def test_raw_fisheye_pictures_are_stitched(room, lite):
    lenses = simulation.camera()
    Path("lenses.yaml").write_text(yaml.safe_dump(lenses.to_dict()))
    save_picture("raw.png", simulation.photograph(room, lenses))
    predict("raw.png", "-o", "out", "--lenses", "lenses.yaml", "--camera-height", 1.5)
    assert record("out/raw.json")["layout"]["area"] == pytest.approx(lite(room, 1.5).layout.area, rel=0.1)


def test_a_mask_is_applied(room):
    save_picture("room.jpg", room)
    for hidden_rows in (64, 128):  # the second run finds the first one's result out of date
        save_picture("mask.png", np.where(np.indices(room.shape)[0] < 512 - hidden_rows, 255, 0).astype(np.uint8))
        predict("room.jpg", "-o", "out", "--mask", "mask.png", "--save", "npy")
        assert np.isnan(np.load("out/room.depth.npy")).mean() == pytest.approx(hidden_rows / 512, abs=0.01)


def test_an_unusable_picture_is_reported_and_gets_no_metres(room):
    save_picture("in/capped.jpg", np.zeros_like(room))
    save_picture("in/room.jpg", room)
    for _ in range(2):  # the second time from its receipt
        result = predict("in", "-o", "out", "--camera-height", 1.5, code=1)
        assert "Error: in/capped.jpg: it cannot be measured" in result.stderr and "capped" not in result.stdout
    assert {name for name in names("out") if "capped" in name} == {"capped.json", "capped.preview.jpg"}
    capped = record("out/capped.json")
    assert (capped["usable"], capped["metric"], capped["layout"]) == (False, False, None) and capped["reason"]
    assert [(row["status"], bool(row["area_m2"])) for row in table("out").values()] == [
        ("unusable", False),
        ("ok", True),
    ]


def test_one_bad_picture_does_not_stop_a_folder(room):
    for name in ("a.JPG", "a.png", "inner/été.png"):
        save_picture(f"in/{name}", room[::2, ::2])
    save_picture("in/flat.png", room[:, :700])
    for name in ("broken.jpg", "._a.jpg", "notes.txt", "inner/scan.e57"):
        Path("in", name).write_text("not a picture")
    result = predict("in", "-o", "out", "--save", "json", "--camera-height", 1.5, code=1)
    assert names("out") == {"a.JPG.json", "a.png.json", "inner/été.json", "results.csv"}
    broken, flat = (line for line in result.stderr.splitlines() if line.startswith("Error"))
    assert "broken.jpg" in broken and "flat.png is 700x512" in flat
    assert "Left out 2 (not a picture)" in result.stderr and "3 done, 2 failed" in result.stderr

    rows, layout = table("out"), record("out/inner/été.json")["layout"]
    assert [row["status"] for row in rows.values()] == ["ok", "ok", "failed", "failed", "ok"]
    assert "700x512" in rows["in/flat.png"]["note"]
    measured = [float(rows["in/inner/été.png"][column]) for column in ("area_m2", "height_m")]
    assert measured == pytest.approx([layout["area"], layout["height"]], abs=0.01)


def test_a_bad_picture_does_not_spoil_its_batch(room, exported):
    album(room, 3)[1].write_text("not a picture")
    result = run("predict", exported("panolite", batch=2, level=True)[1], "in", "-o", "out", "--save", "json", code=1)
    assert result.stdout.split() == ["out/000.json", "out/002.json"]


def test_one_fov_leaves_a_folders_whole_panoramas_alone(room):
    save_picture("in/band.png", room[128:384])
    save_picture("in/whole.png", room)
    predict("in", "-o", "out", "--fov", "360x90", "--save", "npy", "--up", "level")
    unseen = [np.isnan(np.load(f"out/{name}.depth.npy")).mean() for name in ("band", "whole")]
    assert unseen == pytest.approx([0.5, 0], abs=0.02)


def test_outputs_never_replace_an_input_or_each_other(room):
    given = [save_picture(name, room[::2, ::2]) for name in ("a/x.jpg", "b/x.jpg", "y.jpg", "y.preview.jpg")]
    before = [path.read_bytes() for path in given]
    written = predict(*given, "-o", ".", "--save", "preview").stdout.split()
    assert len(set(written)) == 4 and [path.read_bytes() for path in given] == before


def test_strange_names_stay_text(room):
    latin, escape = os.fsdecode(b"caf\xe9"), "\x1b[2J\nroom"
    for name in (latin, escape, "=1+1"):
        save_picture(f"{name}.jpg", room[::2, ::2])
    save_video("walk.mp4", [room]).rename(f"{latin}-walk.mp4")
    Path(f"{escape}-broken.jpg").write_text("not a picture")
    result = predict(".", "-o", "out", "--save", "json,preview", code=1)
    assert "\x1b" not in result.output and "out/caf\\xe9.preview.jpg" in result.stdout.split()
    assert {f"{latin}.json", f"{escape}.json", f"{latin}-walk.preview.mp4"} < names("out")
    assert {"'=1+1.jpg", "caf\\xe9.jpg", "\\x1b[2J\\nroom.jpg"} < table("out").keys()
    assert record(f"out/{latin}.json")["source"] == "caf\\xe9.jpg"


def test_every_real_sample_is_measured_or_named_for_what_it_is(samples):
    predict(samples, "-o", "out", "--camera-height", 1.5, code=1)
    rows = {str(Path(source).relative_to(samples)): row for source, row in table("out").items()}
    assert len(rows) == len(find_pictures(samples))
    for name, row in rows.items():
        if name.startswith("fisheye"):
            assert row["status"] == "failed" and "panoexport lenses" in row["note"]
        elif name.endswith("stest.jpg"):  # outdoors
            assert row["status"] == "unusable"
        else:
            assert row["status"] == "ok" and Path("out", name).with_suffix(".glb").exists()


def test_a_video_gives_a_preview_video_and_a_line_for_each_frame(room):
    save_video("walk.mp4", [*(np.roll(room, 8 * n, axis=1) for n in range(5)), np.zeros_like(room)])
    result = predict("walk.mp4", "-o", "out", "--camera-height", 1.5, "--save", "preview,json,png,scan")
    assert "1 of its 6 frames cannot be measured" in result.stderr
    with av.open("out/walk.preview.mp4") as preview:
        frames = [frame.to_ndarray(format="rgb24") for frame in preview.decode(video=0)]
    assert len(frames) == 6 and np.median(np.abs(frames[0][:512].astype(int) - room)) < 5
    records, scans = lines("out/walk.jsonl"), lines("out/walk.scan.jsonl")
    for each in (records, scans):
        np.testing.assert_allclose([(line["frame"], line["time"]) for line in each], [(n, n / 10) for n in range(6)])
    assert np.isfinite(np.array(scans[0]["ranges"], float)).mean() > 0.9 and set(scans[5]["ranges"]) == {"NaN"}
    assert names("out/walk") == {f"{n:06d}.depth-mm.png" for n in range(5)}

    assert predict("walk.mp4", "-o", "out", "--save", "json").stdout == "out/walk.jsonl\n"
    assert names("out") == {"walk.jsonl"} and not Path("out/walk").exists()


def test_no_smooth_measures_each_frame_by_itself(room):
    frames = [np.roll(room, 12 * n, axis=1) for n in range(3)]

    def last_scan(frames, *options):
        predict(save_video("walk.mp4", frames), "-o", "out", "--camera-height", 1.5, "--save", "scan", *options)
        return np.array(lines("out/walk.scan.jsonl")[-1]["ranges"], float)

    alone = last_scan(frames[-1:], "--up", "level")
    smoothed, plain = (last_scan(frames, "--up", "level", *options) for options in ([], ["--no-smooth"]))
    assert np.nanmean(np.abs(plain - alone)) < 0.5 * np.nanmean(np.abs(smoothed - alone))


def test_a_bad_video_gives_no_results(room):
    save_video("flat.mp4", [room[:, :700]])
    Path("junk.mp4").write_text("junk")
    whole = save_video("cut.avi", [np.roll(room, 40 * n, axis=1) for n in range(8)]).read_bytes()
    Path("cut.avi").write_bytes(whole[: len(whole) * 2 // 3])
    for name, cause in (("flat.mp4", "2:1"), ("junk.mp4", "cannot be opened"), ("cut.avi", "cut short")):
        assert cause in refused("predict", "panolite", name, "-o", "out")


def test_a_preview_video_that_cannot_be_written_whole_is_an_error(room):
    save_video("walk.mp4", [np.roll(room, 40 * n, axis=1) for n in range(4)])
    result = subprocess.run(
        [sys.executable, "-B", "-m", "panoexport.cli", "predict", "panolite", "walk.mp4", "-o", "out"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000)),
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1 and "too large" in result.stderr.splitlines()[-1] and not names("out")


def test_a_camera_records_until_it_is_interrupted_and_never_over_a_recording(room, monkeypatch):
    class Camera:
        def __init__(self, number):
            self.left = 4

        def read(self):
            self.left -= 1
            if self.left < 0:
                raise KeyboardInterrupt
            return True, room[..., ::-1].copy()

        def get(self, name):
            return 0

        def isOpened(self):
            return True

        release = isOpened

    monkeypatch.setattr(cv2, "VideoCapture", Camera)
    predict("camera:0", "-o", "out")
    assert lines("out/camera0.jsonl")[-1]["frame"] == 3
    predict("camera:0", "-o", "out", "--save", "npy")
    assert {"camera0.jsonl", "camera0.preview.mp4", "camera0-2/000003.depth.npy"} <= names("out")
