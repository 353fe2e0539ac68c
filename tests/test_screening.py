"""What happens to a frame before the network: levelling, blind frames, pictures of no room, and masks."""

import cv2
import numpy as np
import pytest
import torch
from helpers import degrees_between, lean, postprocess_cases, save_picture

from panoexport.runtime import Picture, read_picture, screening
from panoexport.runtime.evaluation import checks
from panoexport.runtime.geometry import sphere
from panoexport.training import rooms

REAL_ROOMS = [
    "layoutnet*/**/*.png",
    "matterport3d*/**/*.png",
    "matterportlayout/**/*.png",
    "pano*/*.jpg",
    "hdri/*",
    "stanford*/*",
    "realsee3d/*.jpg",
    "camera/insta360*/*",
    "camera/theta*/103*",
    "camera/theta*/105*",
    "tilted/*.png",
    "stereo/*",
]


def look(rgb, up=None):
    return screening.screen(Picture(rgb), (128, 64), up)


def estimate_up(rgb):
    finding = look(rgb)
    assert finding.reason is None
    return finding.up


@pytest.fixture(scope="module")
def real_rooms(samples):
    return {pattern: read_picture(next(samples.glob(pattern))).at((1024, 512)) for pattern in REAL_ROOMS}


@pytest.fixture(scope="module")
def rendered_rooms():
    rendered = rooms.render([rooms.draw_plan(seed) for seed in range(16)], 128, torch.device("cpu"))
    return [sample.image.permute(1, 2, 0).contiguous().numpy() for sample in rendered]


def test_up_on_the_reference_cases(shared):
    level = read_picture(shared / "reference/input.png").pixels
    swap = np.array([[0, 1, 0], [-1, 0, 0], [0, 0, 1]])  # their (right, forward, up) to ours
    for case in postprocess_cases("alignment"):
        turn = swap @ case["rotation"] @ swap.T
        assert degrees_between(estimate_up(sphere.rotate(level, turn.T)), turn[:, 2]) < 1
    expected = swap @ np.loadtxt(shared / "samples/tilted/demo_VP.txt")[0]
    assert degrees_between(estimate_up(read_picture(shared / "samples/tilted/demo.png").pixels), expected) < 1


@pytest.mark.parametrize("pattern", REAL_ROOMS[:6])
def test_up_on_tilted_real_pictures(pattern, real_rooms):
    rng = np.random.default_rng(len(pattern))
    for degrees in (3, 20, 35):
        rotation = lean(rng, degrees)
        assert degrees_between(estimate_up(sphere.rotate(real_rooms[pattern], rotation)), rotation[2]) < 1


@pytest.mark.parametrize("degrees", [50, 90, 135, 180])
def test_up_at_any_tilt(degrees, real_rooms):
    rng = np.random.default_rng(degrees)
    for level in [*(read_picture(path).pixels for path in checks.ROOMS), real_rooms[REAL_ROOMS[0]]]:
        rotation = lean(rng, degrees)
        assert degrees_between(estimate_up(sphere.rotate(level, rotation)), rotation[2]) < 1


def test_pose_tags_agree_with_the_picture(samples):
    for path in (samples / "camera/theta_m15").iterdir():
        picture = read_picture(path)
        assert degrees_between(estimate_up(picture.pixels), picture.tagged_up) < 1


def test_every_entry_levels_unless_told(lite, room):
    rotation = lean(np.random.default_rng(0), 25)
    tilted = sphere.rotate(room, rotation)
    path = save_picture("tilted.png", tilted)
    wrongly_tagged = Picture(tilted, tagged_up=sphere.UP)
    scenes = [*lite([tilted, path, path.read_bytes(), wrongly_tagged]), *lite.stream([tilted]), lite.tracker()(tilted)]
    assert degrees_between(scenes[0].up, rotation[2]) < 1
    for scene in scenes:
        np.testing.assert_array_equal(scene.depth, scenes[0].depth)

    told = lite(tilted, up="level")
    assert told.up.tolist() == [0, 0, 1] == lite(Picture(tilted, up=(0, 0, 9.8))).up.tolist()
    np.testing.assert_array_equal(lite.raw(tilted)["depth"][0, 0], told.depth)


def test_within_a_degree_the_pixels_are_left_alone(lite, room):
    nearly = sphere.rotate(room, lean(np.random.default_rng(0), 0.5))
    np.testing.assert_array_equal(lite(nearly).depth, lite(nearly, up="level").depth)


def blind_frames():
    rng, shape = np.random.default_rng(0), (256, 512, 3)
    yield "too dark", np.zeros(shape)
    yield "too dark", rng.normal(8, 5, shape).clip(0)
    yield "blown out", np.full(shape, 255)
    yield "blank", np.full(shape, (0, 135, 0))  # what a video decoder gives for a lost frame
    yield "noise", rng.integers(0, 256, shape)
    yield "noise", rng.integers(0, 256, (64, 128, 3))


@pytest.mark.parametrize("up", [None, (0.2, 0, 1)])
def test_a_blind_frame_measures_nothing(up, lite):
    for cause, frame in blind_frames():
        scene = lite(frame.astype(np.uint8), 1.5, up=up)
        assert not scene.usable and cause in scene.reason and scene.layout is None
        assert np.isnan(scene.depth).all() and np.isnan(scene.laser_scan().ranges).all() and len(scene.points()) == 0


@pytest.mark.parametrize("gain", [1, 0.12])
def test_no_room_is_refused_however_dim(gain, real_rooms, rendered_rooms):
    for name, pixels in [*real_rooms.items(), *enumerate(rendered_rooms)]:
        finding = look(cv2.convertScaleAbs(pixels, alpha=gain))
        assert finding.reason is None, name
        assert finding.seen is None or (name == "stanford*/*" and finding.seen.mean() > 0.95)  # its scan has holes
        assert degrees_between(finding.up, sphere.UP) < (35 if name == "tilted/*.png" else 3), name


def test_a_blank_wall_is_seen(room):
    rays, rng = sphere.rays(512), np.random.default_rng(0)
    wall = 190 + 8 * rays[..., 2:] + rng.normal(0, 2, room.shape)
    finding = look(np.where(rays[..., :1] > 0.15, wall, room).astype(np.uint8), sphere.UP)
    assert finding.reason is None and finding.seen is None


@pytest.mark.parametrize("axis", [(1, 0, 0), (-1, 0, 0), (0, 1, 0)])
def test_with_one_lens_out_that_half_is_unseen(axis, lite, room):
    whole = lite(room, 1.5).depth
    facing = sphere.rays(len(whole)) @ axis
    for _, frame in blind_frames():
        dead = cv2.resize(frame.astype(np.uint8), (1024, 512), interpolation=cv2.INTER_NEAREST)
        scene = lite(np.where(sphere.rays(512) @ np.float32(axis)[:, None] > 0, dead, room), 1.5)
        assert scene.usable and scene.layout is None and np.isnan(scene.depth[facing > 0]).all()
        assert np.median(np.abs(scene.depth / whole - 1)[facing < -0.2]) < 0.05
        scan = scene.laser_scan()
        assert np.isnan(scan.ranges[sphere.headings(scan.angles) @ axis[:2] > 0]).all()


def test_what_is_plainly_no_room_is_not_usable(lite, samples, real_rooms):
    scene = lite(samples / "camera/cropped_photosphere/stest.jpg", 1.5)
    assert "outdoors" in scene.reason and np.isnan(scene.depth).all()
    left, up = np.meshgrid(np.linspace(0.9, -0.9, 512), np.linspace(0.45, -0.45, 256))
    forward = np.stack([np.ones_like(left), left, up], axis=-1, dtype=np.float32)
    for pattern in REAL_ROOMS[:4]:
        assert "ordinary photograph" in lite(sphere.look_up(real_rooms[pattern], forward), 1.5).reason


def test_a_picture_without_edges_is_not_turned():
    rng = np.random.default_rng(0)
    blobs = np.kron(rng.integers(0, 255, (2, 4, 3)), np.ones((256, 256, 1))) * np.abs(sphere.rays(512)) ** 4
    assert look(blobs.astype(np.uint8)).up.tolist() == [0, 0, 1]


@pytest.mark.parametrize("up", ["level", (0.3, 0.1, 1)])
def test_what_a_mask_hides_is_unseen_and_changes_nothing_else(up, lite, room):
    frame = room if up == "level" else sphere.rotate(room, sphere.level_frame(sphere.unit_up(up)).T)
    mask = np.full((512, 1024), 255, np.uint8)
    mask[192:320, 416:512] = 0
    black, red = (np.where(mask[..., None], frame, colour).astype(np.uint8) for colour in (0, (255, 0, 0)))
    whole = lite(frame, 1.5, up=up).depth
    hidden = cv2.resize(mask, whole.shape[::-1]) == 0

    masked = lite(red, 1.5, up=up, mask=mask).depth
    same = [
        lite(np.dstack([black, mask]), 1.5, up=up),
        lite(frame, 1.5, up=up, mask=save_picture("m.png", np.dstack([mask] * 3))),
    ]
    for scene in same:
        np.testing.assert_array_equal(scene.depth, masked)
    for depth in (masked, lite(black, 1.5, up=up).depth):
        assert np.isnan(depth[hidden]).all() and np.isnan(depth).mean() < 1.6 * hidden.mean()
        around = cv2.dilate(hidden.view(np.uint8), np.ones((25, 25), np.uint8)) > 0
        assert np.nanmedian(np.abs(depth / whole - 1)[around]) < 0.05
