"""Seeded property tests of the sphere, the floor, scans, clouds and room fitting."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
import torch
from helpers import L_ROOM, from_xz, layout_of, perfect_scene, postprocess_cases

from panoexport.runtime import Card, InputError, Picture, Scene
from panoexport.runtime.card import DepthKind
from panoexport.runtime.evaluation import checks, metrics
from panoexport.runtime.geometry import sphere
from panoexport.runtime.geometry.corners import SHAPES, fit_corners
from panoexport.training import rooms
from panoexport.training.data import labels


def affine_scene(depth, camera_height, kind=DepthKind.RELATIVE, **options):
    card = Card("", depth.shape[::-1], "area", {"depth": kind.value}, "")
    return Scene(card, {"depth": depth[None].astype(np.float32)}, camera_height, **options)


def test_the_frame_is_forward_left_up():
    rays = sphere.rays(256)
    for (row, column), direction in {(128, 256): (1, 0, 0), (128, 128): (0, 1, 0), (0, 9): (0, 0, 1)}.items():
        assert rays[row, column] == pytest.approx(direction, abs=0.01)
    np.testing.assert_allclose(sphere.to_pixels(rays, 256)[::-1], np.indices((256, 512)), atol=1e-2)


def test_the_level_frame_is_a_rotation_onto_up():
    for up in [*np.random.default_rng(0).normal(size=(50, 3)), (0, 0, -1), (0, 0, 1)]:
        rotation = sphere.level_frame(unit := sphere.unit_up(up))
        np.testing.assert_allclose(rotation @ rotation.T, np.eye(3), atol=1e-9)
        assert rotation[:, 2] == pytest.approx(unit) and np.linalg.det(rotation) == pytest.approx(1)


def test_an_asymmetric_room_is_not_mirrored_and_its_walls_are_flat():
    scene = perfect_scene(camera_height=1.2)
    assert (
        scene.outputs["horizon"][:128].max() > 3.3 > scene.outputs["horizon"][128:].max()
    )  # far on the picture's left
    assert scene.layout.area == pytest.approx(1.44 * shapely.Polygon(L_ROOM).area, rel=0.005)
    assert scene.layout.height == pytest.approx(2.16)
    assert shapely.hausdorff_distance(shapely.Polygon(scene.layout.corners), shapely.Polygon(1.2 * L_ROOM)) < 0.05
    points = scene.points()
    walls = points[(points[:, 2] > -1.19) & (points[:, 2] < 0.95)]
    assert shapely.distance(shapely.points(walls[::17, :2]), shapely.LinearRing(1.2 * L_ROOM)).max() < 1e-4


@pytest.mark.parametrize("seed", range(12))
def test_metres_come_back_from_a_rendered_floor(seed):
    rng, (sample,) = (np.random.default_rng(seed), rooms.render([rooms.draw_plan(seed)], 128, torch.device("cpu")))
    true = sample.depth[0].numpy()
    scale = rng.uniform(0.01, 3) * rng.choice([1, 1, -1])  # EGformer's loss leaves the sign free
    scene = affine_scene(true * scale + rng.uniform(-1, 1), sample.camera_height)
    assert scene.metric and np.nanmean(np.abs(scene.depth / true - 1)) < 0.03


def test_metres_come_back_from_a_scanned_floor(samples):
    true = labels.DepthFile(samples / "matterport3d_depth/demo/input/matterport3d_depth.exr").read((1024, 512))
    rng = np.random.default_rng(0)
    for noise in (0, 0, 0.01):
        scene = affine_scene(true * rng.normal(1, noise, true.shape) * rng.uniform(0.02, 2) + rng.uniform(-1, 1), 1.3)
        assert scene.metric and np.nanmean(np.abs(scene.depth / true - 1)) < 0.03


def test_without_a_floor_nothing_is_called_metric():
    rng, lat = np.random.default_rng(0), sphere.latitudes(128)[:, None]
    shaft = np.broadcast_to(1 / np.cos(lat), (128, 256)).clip(max=20)
    for depth in (np.full((128, 256), 0.5), rng.random((128, 256)), shaft, np.full((128, 256), np.nan)):
        scene = affine_scene(depth, 1.5)
        assert not scene.metric
        np.testing.assert_array_equal(scene.depth, depth.astype(np.float32))


@pytest.mark.parametrize("columns", [0, 11, 77])
def test_rooms_fit_at_least_as_well_as_the_authors_at_any_yaw(columns, shared):
    rivals = {
        "free": ("raw", "atlanta"),
        "manhattan": ("manhattan_dopnet", "manhattan_lgtnet"),
        "cuboid": ("cuboid_dopnet",),
    }
    turn = sphere.rotation_about(sphere.UP, -2 * np.pi * columns / 256)[:2, :2]
    for case in postprocess_cases("rooms"):
        true = layout_of(from_xz(case["true_corners_xz"]) @ turn.T)
        for shape, names in rivals.items():
            theirs = max(case["results"].get(name, {"iou_2d": 0})["iou_2d"] for name in names)
            ours = metrics.iou(layout_of(fit_corners(np.roll(case["depth"], columns), shape)), true)["iou_2d"]
            assert ours >= theirs, (case["name"], shape)


@pytest.mark.parametrize("shape", SHAPES)
def test_any_horizon_gives_a_valid_room(shape):
    rng = np.random.default_rng(0)
    horizons = [
        np.ones(256),
        np.r_[np.full(255, 1e-3), 1e3],
        np.tile([0.5, 4], 128),
        np.r_[np.ones(128), np.full(128, 50)],
    ]
    for seed in range(80):
        true = sphere.wall_distances(rooms.draw_plan(seed).corners, 256)
        horizons.append(true * np.exp(rng.normal(0, rng.choice([0, 0.01, 0.05, 1]), 256)))
    for horizon in horizons:
        corners = fit_corners(horizon, shape)
        polygon = shapely.Polygon(corners)
        assert polygon.is_valid and polygon.exterior.is_ccw and shapely.contains_xy(polygon, 0, 0)
        if shape != "free":
            edges = np.roll(corners, -1, axis=0) - corners
            edges /= np.linalg.norm(edges, axis=1, keepdims=True)
            assert np.abs((edges * np.roll(edges, 1, axis=0)).sum(axis=1)).max() < 1e-6
            assert shape != "cuboid" or len(corners) == 4


@pytest.mark.parametrize("seed", range(10))
def test_rounded_corners_and_bowed_walls_add_no_corners(seed):
    rng = np.random.default_rng(seed)
    box = np.array([[2.5, -1.2], [2.5, 1.6], [-1.5, 1.6], [-1.5, -1.2]])
    cut = np.array([[2.5, -1.2], [2.5, 0.6], [1.5, 1.6], *box[2:]])
    turn = sphere.rotation_about(sphere.UP, rng.uniform(0, 7))[:2, :2]
    bow = 1 + 0.015 * np.sin(5 * sphere.longitudes(256) + rng.uniform(0, 7))
    for plan in (box, cut):
        rounded = shapely.Polygon(plan @ turn).buffer(-0.4).buffer(0.4)
        corners = fit_corners(sphere.wall_distances(shapely.get_coordinates(rounded)[:-1], 256) * bow)
        assert len(corners) == len(plan)
        assert shapely.hausdorff_distance(shapely.Polygon(corners), shapely.Polygon(plan @ turn)) < 0.15


def test_horizonnets_boundaries_give_the_same_layout():
    floor = np.arctan(1 / sphere.wall_distances(L_ROOM, 1024))
    outputs = {"bon": np.stack([-np.arctan(0.8 * np.tan(floor)), floor]), "cor": np.zeros((1, 1024))}
    layout = Scene(Card("", (1024, 512), "area", {"bon": "", "cor": ""}, ""), outputs).layout
    assert metrics.iou(layout, layout_of(L_ROOM))["iou_3d"] > 0.99


@pytest.mark.parametrize("beams", [90, 360, 2000])
def test_a_scan_finds_the_walls_and_never_overshoots(beams):
    scan = perfect_scene(camera_height=0.4, up=sphere.unit_up((0.2, 0.1, 1))).laser_scan(beams)
    true = sphere.distances_along(0.4 * L_ROOM, sphere.headings(scan.angles))
    assert scan.angles[-1] == pytest.approx(scan.angle_max) and len(scan.ranges) == beams
    assert np.median(np.abs(scan.ranges / true - 1)) < 0.03 and (scan.ranges < 1.08 * true).all()
    assert np.isposinf(perfect_scene(camera_height=1).laser_scan(range_max=0.5).ranges).all()


def test_layout_metrics_match_the_authors(shared):
    for case in postprocess_cases("rooms"):
        true = layout_of(from_xz(case["true_corners_xz"]), case["true_ratio"])
        raw = np.array(case["depth"])[:, None] * sphere.headings(sphere.longitudes(256))
        for result in case["results"].values():
            layout = layout_of(from_xz(result["corners_xz"]) if "corners_xz" in result else raw, case["ratio"])
            assert metrics.iou(layout, true) == pytest.approx({k: result[k] for k in ("iou_2d", "iou_3d")}, abs=1e-4)
            if "corner_error" in result:  # they round to whole pixels, and half of one is 0.04 and 0.1 of these
                assert metrics.corner_error(layout, true) == pytest.approx(result["corner_error"], abs=0.04)
                assert metrics.pixel_error(layout, true) == pytest.approx(result["pixel_error"], abs=0.1)


def test_depth_metrics_by_hand():
    true = np.array([1, 2, 4, np.nan])
    scores = metrics.depth_metrics(np.array([1.2, 3, -4, 9]), true, "none")
    assert scores["abs_rel"] == pytest.approx((0.2 + 0.5 + 1) / 3, abs=1e-3)
    assert scores["rmse"] == pytest.approx(np.sqrt((0.04 + 1 + 16) / 3), abs=1e-3)
    assert (scores["delta_1"], scores["delta_3"]) == pytest.approx((1 / 3, 2 / 3))  # the negative one is wrong
    assert metrics.depth_metrics(3 - 0.1 * true, true, "scale-shift")["rmse"] < 1e-9
    assert metrics.depth_metrics(5 * true, true, "median")["rmse"] < 1e-9


def test_a_scan_ignores_the_cameras_own_mount_but_not_a_near_wall(lite):
    on_a_tripod = checks.ROOMS[1]
    assert lite(on_a_tripod, 1.5).laser_scan().ranges.min() > 0.5
    ranges = perfect_scene(camera_height=0.2).laser_scan(4, range_min=0.22).ranges
    assert np.isneginf(ranges).tolist() == [True, False, False, True]


@pytest.mark.parametrize("height", [33, 64])
def test_rotating_a_panorama_turns_every_ray(height):
    rng = np.random.default_rng(height)
    for rotation in [np.eye(3), *(sphere.rotation_about(rng.normal(size=3), 1) for _ in range(10))]:
        turned = sphere.rotate(sphere.rays(128), rotation, height=height)
        np.testing.assert_allclose(turned, sphere.rays(height) @ rotation.T, atol=0.013)  # half a pixel, at a pole


def test_inverse_depth_gives_metres_only_through_the_floor():
    true, rng = 1.2 * layout_of(L_ROOM).depth(128), np.random.default_rng(0)
    for _ in range(5):
        inverse = rng.uniform(0.1, 30) / true + rng.uniform(0, 2)
        scene = affine_scene(inverse, 1.2, DepthKind.INVERSE)
        assert scene.metric and np.abs(scene.depth / true - 1).mean() < 0.01
    without = affine_scene(inverse, None, DepthKind.INVERSE)
    assert without.unit == "relative"
    np.testing.assert_allclose(without.depth, 1 / inverse, rtol=1e-6)


def test_a_ceiling_height_gives_the_cameras():
    true = 1.5 * layout_of(L_ROOM, 0.8).depth(128)
    no_nadir = np.repeat(np.arange(256)[:, None] < 220, 512, axis=1)
    scenes = [perfect_scene(ceiling_height=2.7), perfect_scene(ceiling_height=2.7, seen=no_nadir)]
    for scene in [*scenes, affine_scene(0.2 * true + 1, None, ceiling_height=2.7)]:
        assert scene.metric and scene.camera_height == pytest.approx(1.5, rel=0.01)
    assert scenes[0].layout.height == pytest.approx(2.7)
    no_ceiling = perfect_scene(ceiling_height=2.7, seen=np.repeat(np.arange(256)[:, None] > 90, 512, axis=1))
    with pytest.raises(InputError, match="no floor and ceiling"):
        no_ceiling.laser_scan()


def test_points_of_a_tilted_camera_lie_on_the_room_and_keep_their_colours():
    up = sphere.unit_up((0.4, -0.3, 1))
    seen = np.ones((256, 512), bool)
    seen[100:160, 50:120] = False
    scene = perfect_scene(camera_height=1, up=up, seen=seen)
    points = scene.points()
    level = points @ sphere.level_frame(up)
    walls = level[(level[:, 2] > -0.999) & (level[:, 2] < 0.799)]
    assert shapely.distance(shapely.points(walls[::17, :2]), shapely.LinearRing(L_ROOM)).max() < 1e-4
    assert sphere.look_up(seen.view(np.uint8), points[:, None][::7], nearest=True).all()
    colours = scene.point_colours(Picture((127.5 + 127 * sphere.rays(256)).round().astype(np.uint8)))
    np.testing.assert_allclose((colours - 127.5) / 127, points / np.linalg.norm(points, axis=1)[:, None], atol=0.015)


def test_doubt_shortens_a_scan_and_thins_a_cloud():
    sure, unsure = perfect_scene(camera_height=1), perfect_scene(camera_height=1)
    error = np.zeros((1, 256, 512), np.float32)
    error[..., :256] = 0.3  # the left half
    unsure.outputs["depth_error"] = error
    assert sure.depth_error is None
    np.testing.assert_allclose(unsure.depth_error, error[0] * sure.depth)
    shares = unsure.laser_scan().ranges / sure.laser_scan().ranges
    assert (shares[:179] == 1).all() and (shares[181:] < 0.85).all()
    np.testing.assert_array_equal(unsure.laser_scan(cautious=False).ranges, sure.laser_scan().ranges)
    assert (unsure.points()[:, 1] < 0).all() and len(unsure.points()) == 256 * 256
    np.testing.assert_array_equal(unsure.points(max_error=np.inf), sure.points())


@pytest.mark.parametrize("outputs", [("depth", "horizon", "ratio"), ("horizon", "ratio")])
def test_a_hidden_direction_is_never_free_space(outputs):
    def scene(hidden_columns):
        seen = np.ones((256, 512), bool)
        seen[:, 256 : 256 + hidden_columns] = False  # from straight ahead to the right
        whole = perfect_scene()
        card = replace(whole.card, outputs={name: whole.card.outputs[name] for name in outputs})
        return Scene(card, {name: whole.outputs[name] for name in outputs}, 1, seen=seen)

    behind_a_mast = scene(10)
    assert behind_a_mast.layout is not None and scene(40).layout is None
    scan = behind_a_mast.laser_scan()
    assert np.flatnonzero(np.isnan(scan.ranges)).tolist() == list(range(172, 180))
    assert type(scan.range_max) is type(behind_a_mast.laser_scan(range_min=0, range_max=5).range_min) is float
