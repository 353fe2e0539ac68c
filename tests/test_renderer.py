import json
from pathlib import Path

import numpy as np
import pytest
import shapely
import torch
from helpers import L_ROOM, layout_of, refused, run

from panoexport.runtime.geometry import sphere
from panoexport.training import rooms
from panoexport.training.data import augment
from panoexport.training.data.samples import Batch, Sample
from panoexport.training.rooms.raycast import Caster

CPU = torch.device("cpu")


def cast_plainly(solids, rays):
    """Every ray against every solid, in three dimensions."""
    nearest = np.full(len(rays), np.inf)
    for x, y, half_x, half_y, yaw, bottom, top, rounded in solids[:, :8].astype(float):
        to_unit = np.diag([1 / half_x, 1 / half_y, 2 / (top - bottom)]) @ sphere.rotation_about(sphere.UP, -yaw)
        origin, direction = -to_unit @ [x, y, (top + bottom) / 2], rays @ to_unit.T
        enter, leave = np.sort([(-1 - origin) / direction, (1 - origin) / direction], axis=0)
        if rounded:
            a, b = (direction[:, :2] ** 2).sum(axis=1), direction[:, :2] @ origin[:2]
            with np.errstate(invalid="ignore"):
                root = np.sqrt(b * b - a * (origin[:2] @ origin[:2] - 1))
            enter[:, 0], leave[:, 0] = (-b - root) / a, (-b + root) / a
        enter, leave = enter.max(axis=1), leave.min(axis=1)
        nearest = np.where((enter > 0) & (enter < leave), np.minimum(nearest, enter), nearest)
    return nearest


@pytest.mark.parametrize("seed", range(8))
def test_depth_is_exact(seed):
    plan = rooms.draw_plan(seed)
    depth = Caster(torch.from_numpy(plan.solids)[None], 64).depth().numpy().ravel()
    assert np.mean(np.abs(depth / cast_plainly(plan.solids, sphere.rays(64).reshape(-1, 3)) - 1) < 1e-3) > 0.999


def test_the_layout_is_the_room_that_depth_shows():
    for sample in rooms.render([rooms.draw_plan(seed) for seed in range(20, 32)], 64, CPU):
        empty = layout_of(sample.corners, sample.ratio).depth(64) * sample.camera_height
        assert np.mean(np.abs(sample.depth[0].numpy() / empty - 1) < 0.01) > 0.35


def test_a_room_depends_on_its_seed_alone():
    alone, *_ = rooms.render([rooms.draw_plan(5)], 64, CPU)
    other, together = rooms.render([rooms.draw_plan(6), rooms.draw_plan(5)], 64, CPU)
    torch.testing.assert_close(
        (together.depth, together.image.float()), (alone.depth, alone.image.float()), atol=1, rtol=0
    )
    assert not torch.equal(other.image, alone.image)


def test_plans_are_valid_and_varied():
    plans = [rooms.draw_plan(seed) for seed in range(300)]
    polygons = [shapely.Polygon(plan.corners) for plan in plans]
    assert all(each.is_valid and each.exterior.is_ccw and shapely.contains_xy(each, 0, 0) for each in polygons)
    heights = [plan.camera_height for plan in plans]
    assert 0.3 <= min(heights) < 0.4 and 1.9 < max(heights) <= 2
    assert 0.2 < np.mean([len(plan.corners) > 4 for plan in plans]) < 0.8


@pytest.mark.parametrize("change", [augment.move, augment.for_layout, augment.for_panolite])
def test_labels_follow_the_picture_through_augmentation(change):
    depth = torch.from_numpy(layout_of(L_ROOM).depth(128))[None]
    is_floor = depth * torch.tensor(sphere.rays(128)[..., 2]) < -0.999
    sample = Sample("", (40 + 160 * is_floor).byte().expand(3, -1, -1), depth, L_ROOM, 0.8, 1)
    batch = change(Batch.of([sample] * 8, CPU), np.random.default_rng(0))
    for image, moved, corners in zip(batch.image, batch.depth, batch.corners):
        expected = layout_of(corners).depth(128)
        assert layout_of(corners).area > 0 and np.abs(moved[0].numpy() / expected - 1).mean() < 0.015
        floor = (expected * sphere.rays(128)[..., 2] < -0.999)[30:100]
        assert np.corrcoef(image.mean(dim=0)[30:100].ravel(), floor.ravel())[0, 1] > 0.85


def test_render_writes_a_folder_that_eval_scores_and_never_overwrites():
    run("render", "-o", "rooms", "--count", 3, "--height", 128, "--tilt", 1)
    assert len(list(Path("rooms").iterdir())) == 9
    report = json.loads(run("eval", "panolite", "--data", "rooms", "--json").stdout)
    assert report["depth_pictures"] == report["layout_pictures"] == 3 and report["delta_1"] > 0.8 < report["iou_2d"]
    assert "exists already" in refused("render", "-o", "rooms", "--seed", 2)
