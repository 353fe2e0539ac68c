import csv
import json
import shutil
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from helpers import L_ROOM, layout_of, refused, run

from panoexport import training
from panoexport.runtime import Card, Scene
from panoexport.runtime.evaluation import metrics
from panoexport.training import evaluation
from panoexport.training.data.samples import Sample

DEPTH = 1.5 * layout_of(L_ROOM).depth(512)
CARD = Card("", (1024, 512), "area", {"depth": "metres"}, "")


class ReadsDepthFromRed:
    """Stands in for an engine whose answer turns exactly with the picture, unless part of its view is biased."""

    card = CARD

    def __init__(self, bias):
        self.bias = bias

    def raw(self, pictures):
        return {"depth": np.stack([picture[None, ..., 0] * np.float32(0.025) * self.bias for picture in pictures])}


def test_the_scan_is_scored_against_the_label_and_against_a_turn():
    image = torch.from_numpy(np.rint(DEPTH / 0.025).astype(np.uint8)).expand(3, -1, -1)
    sample = Sample("", image, torch.from_numpy(DEPTH)[None], camera_height=1.5)

    def scores(bias):
        engine = ReadsDepthFromRed(bias)
        return evaluation._scan_scores(
            engine, sample, Scene(CARD, {"depth": engine.raw([sample.pixels()])["depth"][0]})
        )

    exact = scores(np.float32(1))
    assert exact["scan_error"] < 0.03 and exact["scan_too_far"] == 0 and exact["scan_moved"] < 0.01
    behind_is_far = scores(np.where(np.arange(1024) < 100, 2, 1).astype(np.float32))
    assert behind_is_far["scan_moved"] == pytest.approx(2 * 100 / 1024, abs=0.02)
    assert 100 / 1024 < behind_is_far["scan_too_far"] < 0.15


def test_scan_metrics_count_missed_obstacles_and_skip_what_is_unknown():
    true = np.array([1, 1, 1, 2, 9, np.nan, 1])
    predicted = np.array([1.1, 0.2, np.inf, 2.6, 20, 1, np.nan])
    assert metrics.scan_metrics(predicted, true) == pytest.approx({"scan_error": 0.8, "scan_too_far": 0.5})


def test_the_horizon_and_the_expected_error_are_scored():
    wrong_rows = np.abs(np.arange(512) - 255.5)[:, None] < 512 * 25 / 180 / 2  # half of the band
    predicted = DEPTH * np.where(wrong_rows, 1.2, 1)
    assert metrics.horizon_metrics(predicted, DEPTH)["abs_rel_horizon"] == pytest.approx(0.1, abs=0.003)
    knows_twice_its_error = metrics.error_metrics(predicted, DEPTH, 2 * np.log(predicted / DEPTH))
    assert knows_twice_its_error == pytest.approx({"abs_rel_surest": 0, "error_over_expected": 0.5})


def test_inverse_depth_is_aligned_as_inverse_depth_and_sky_is_left_out():
    true = DEPTH.copy()
    true[:20] = np.inf
    scene = Scene(replace(CARD, outputs={"depth": "inverse"}), {"depth": 3 / DEPTH[None] + 2})
    scores = evaluation.score(Sample("", torch.zeros(0), torch.from_numpy(true)[None]), scene, "scale-shift")
    assert scores["abs_rel"] < 1e-5


def test_per_picture_lists_the_worst_first_and_keeps_names_as_text(rooms):
    for number, name in ((100, "=1+1"), (101, "b"), (102, "c")):
        for path in rooms.glob(f"room-{number}.*"):
            shutil.copy(path, path.name.replace(f"room-{number}", name))
    for _ in range(2):  # it replaces its own files
        report = json.loads(run("eval", "panolite", "--data", ".", "--json", "--per-picture").stdout)
    with Path("scores.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert sorted(row["picture"] for row in rows) == ["'=1+1.png", "b.png", "c.png"]
    errors = [float(row["overall_error"]) for row in rows]
    assert errors == sorted(errors, reverse=True)
    for name in ("abs_rel", "abs_rel_horizon", "iou_2d", "scan_error", "scan_moved"):
        assert np.mean([float(row[name]) for row in rows]) == pytest.approx(report[name])
    assert cv2.imread("scores.worst.preview.jpg").shape[1] == 3 * 512


def test_per_picture_replaces_no_other_file(lite, rooms):
    Path("mine.csv").write_text("picture,price\n")
    assert "did not write" in refused("eval", "panolite", "--data", rooms, "--per-picture", "mine.csv")
    training.evaluate(lite, training.entries_for([str(rooms)], "test", ["depth"])[:1], per_picture=Path("a/b.csv"))
    assert sorted(path.name for path in Path("a").iterdir()) == ["b.csv", "b.worst.preview.jpg"]


def test_the_built_in_model_knows_its_error_on_a_real_room(lite, samples):
    report = training.evaluate(lite, training.entries_for([str(samples / "matterport3d_depth")], "test", ["depth"]))
    assert report["abs_rel_surest"] < 0.75 * report["abs_rel"] and 0.7 < report["error_over_expected"] < 1.4
