import json
from functools import cache
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pytest
import shapely
import torch
from helpers import L_ROOM, layout_of, refused, run

from panoexport.runtime.geometry import sphere
from panoexport.runtime.inputs.video import Video
from panoexport.training import rooms
from panoexport.training.data import augment
from panoexport.training.data.samples import Batch, Sample
from panoexport.training.rooms import paths

CPU = torch.device("cpu")


def cast_plainly(solids, slopes, rays):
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
    for towards in slopes @ rays.T:
        nearest[towards > 0] = np.minimum(nearest[towards > 0], 1 / towards[towards > 0])
    return nearest


@cache
def plans():
    return [rooms.draw_plan(seed) for seed in range(200)]


def first_plan(condition):
    return next(plan for plan in plans() if condition(plan))


@pytest.mark.parametrize("case", [*range(6), "one slope", "two slopes"])
def test_depth_is_exact(case):
    slopes = {"one slope": 1, "two slopes": 2}.get(case)
    plan = first_plan(lambda each: each.slopes.any(axis=1).sum() == slopes) if slopes else plans()[case]
    (sample,) = rooms.render([plan], 64, CPU)
    depth, rays = sample.depth.numpy().ravel(), sphere.rays(64).reshape(-1, 3)
    expected = cast_plainly(plan.solids, plan.slopes, rays)
    assert np.mean(np.abs(depth / expected - 1)[np.isfinite(depth)] < 1e-3) > 0.999
    if slopes:
        assert np.mean(expected < cast_plainly(plan.solids, 0 * plan.slopes, rays)) > 0.005


@pytest.mark.parametrize("tilt_deg", [0, 2])
def test_open_sky_is_infinitely_far(tilt_deg):
    (sample,) = rooms.render([first_plan(lambda plan: np.isfinite(plan.sky_level))], 64, CPU, tilt_deg)
    assert sample.depth[0, 0].isinf().all() and sample.depth[0, 33:].isfinite().all() and not sample.depth.isnan().any()


def test_the_layout_is_the_room_that_depth_shows():
    for sample in rooms.render([plan for plan in plans()[20:32] if np.isinf(plan.sky_level)], 64, CPU):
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
    polygons = [shapely.Polygon(plan.corners) for plan in plans()]
    assert all(each.is_valid and each.exterior.is_ccw and shapely.contains_xy(each, 0, 0) for each in polygons)
    heights = [plan.camera_height for plan in plans()]
    assert 0.2 <= min(heights) < 0.3 and 1.9 < max(heights) <= 2 and np.mean(np.less(heights, 0.7)) > 0.15
    assert 0.2 < np.mean([len(plan.corners) > 4 for plan in plans()]) < 0.8


@pytest.mark.parametrize("change", [augment.move, augment.for_layout, augment.like_a_camera])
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


def test_render_replaces_no_label_either():
    Path("room-0.json").write_text("mine")
    assert "room-0.json exists" in refused("render", "-o", ".", "--count", 1, "--height", 64)


@pytest.mark.parametrize("seed", range(5))
def test_a_driving_robot_moves_turns_and_stays_clear_of_things(seed):
    room = rooms.draw_room(seed, camera_height=0.4)
    frames = list(islice(paths.drive(room), 150))
    positions = np.array([frame.position for frame in frames])
    assert (positions[:, 2] == 0.4).all() and np.ptp(positions, axis=0).max() > 0.1
    assert np.ptp([frame.yaw for frame in frames]) > 0.5
    points = shapely.points(positions[:, :2])
    assert shapely.contains(shapely.polygons(room.corners), points).all()
    assert not shapely.intersects(shapely.union_all(room.footprints), points).any()


def test_a_figure_walks_up_to_the_turning_camera():
    room = rooms.draw_room(3, camera_height=1.2)
    distances = []
    for frame in islice(paths.meet_someone(room), 0, 9, 4):
        visited, empty = rooms.render([frame.plan, room.seen_from(frame.position, frame.yaw)], 128, CPU)
        distances.append(float(visited.depth[0, 64][visited.depth[0, 64] != empty.depth[0, 64]].min()))
    assert np.diff(distances) == pytest.approx([-0.4, -0.4], abs=0.05)


def test_the_frames_of_a_path_agree_with_its_poses():
    run("render", "-o", "out", "--path", "--frames", 24, "--height", 64, "--camera-height", 0.5, "--seed", 1)
    poses = np.loadtxt("out/path-1.poses.txt")
    assert [picture.time for picture in Video(Path("out/path-1.mp4"))] == pytest.approx(poses[:, 0])
    assert len(poses) == 24 and (poses[:, 3] == 0.5).all()

    def to_room(n):
        return sphere.rotation_about(sphere.UP, 2 * np.arctan2(*poses[n, 6:])), poses[n, 1:4]

    def read(n):
        depth = cv2.imread(f"out/path-1/{n:06d}.depth-mm.png", cv2.IMREAD_UNCHANGED) / np.float32(1000)
        return depth, cv2.imread(f"out/path-1/{n:06d}.png")

    (first_turn, first_position), (last_turn, last_position) = to_room(0), to_room(23)
    assert np.linalg.norm(last_position - first_position) > 0.1 and not np.allclose(first_turn, last_turn, atol=0.05)
    (first_depth, first_colour), (last_depth, last_colour) = read(0), read(23)
    in_room = (first_depth[..., None] * sphere.rays(64)) @ first_turn.T + first_position
    points = ((in_room - last_position) @ last_turn).astype(np.float32)
    assert np.median(np.abs(sphere.look_up(last_depth, points) / np.linalg.norm(points, axis=2) - 1)) < 0.01
    assert np.median(np.abs(sphere.look_up(last_colour, points).astype(int) - first_colour)) < 6
    assert "exists already" in refused("render", "-o", "out", "--path", "--seed", 1)
