"""What happens to a frame before the network: levelling, blind frames, pictures of no room, and masks."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch
from helpers import degrees_between, lean, postprocess_cases, save_picture

from panoexport.runtime import Picture, read_picture, screening
from panoexport.runtime.evaluation import checks
from panoexport.runtime.geometry import sphere
from panoexport.runtime.screening import classifier, judging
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


@pytest.mark.parametrize("degrees", [70, 110, 180])
def test_a_room_far_from_upright_is_put_right_or_refused(degrees, real_rooms, rendered_rooms):
    rng, refused = np.random.default_rng(degrees), []
    for name, pixels in [*real_rooms.items(), *enumerate(rendered_rooms)]:
        rotation = lean(rng, degrees)
        finding = look(sphere.rotate(pixels, rotation))
        if finding.reason is None:
            assert degrees_between(finding.up, estimate_up(pixels) @ rotation) < 3, name
        else:
            refused.append(name)
    assert len(refused) <= 3, refused


@pytest.fixture
def second_opinions(monkeypatch):
    """A list that grows each time the careful classifier is asked."""
    asked, judge = [], classifier.Classifier.judge

    def counting(self, thumbnail):
        if self is classifier.CAREFUL:
            asked.append(thumbnail)
        return judge(self, thumbnail)

    monkeypatch.setattr(classifier.Classifier, "judge", counting)
    return asked


def test_a_plain_room_needs_no_second_opinion(lite, room, second_opinions):
    assert lite(room).usable and lite(room, up="level").usable
    assert not second_opinions


def test_a_hard_room_is_judged_once_for_a_camera_until_it_turns_over(lite, real_rooms, second_opinions):
    hard, track = real_rooms["camera/theta*/105*"], lite.tracker()
    first = track(hard)
    assert first.usable and second_opinions
    second_opinions.clear()
    assert all(track(np.roll(hard, columns, axis=1)).usable for columns in (0, 8, 16))
    assert not second_opinions
    turned_over = track(hard[::-1, ::-1])
    assert turned_over.usable and degrees_between(turned_over.up, first.up * [1, -1, -1]) < 1


def test_a_camera_keeps_its_up_while_something_comes_to_fill_the_view(lite, real_rooms):
    for name, pixels in real_rooms.items():
        track, blocked = lite.tracker(), pixels.copy()
        up = track(pixels).up
        for columns in range(100, 700, 100):
            blocked[60:, 100 : 100 + columns] = 40, 45, 70
            scene = track(blocked)
            assert scene.usable and degrees_between(scene.up, up) < 3, (name, columns)


def test_odds_that_sink_slowly_still_get_a_second_opinion():
    expected, asked_at = judging.Expectation(), []
    for indoors in range(10, -7, -1):
        if indoors <= expected.enough.indoors:
            asked_at.append(indoors)
        expected = expected.after(SimpleNamespace(up=sphere.UP, quick=classifier.Odds(10, indoors)))
    assert asked_at == [6, 3, 0, -3, -6]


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


def test_no_even_grey_has_contrast():
    for level in range(256):
        assert "the picture is" in look(np.full((64, 128, 3), level, np.uint8), sphere.UP).reason, level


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


def test_a_door_frame_on_the_seam_and_a_logo_do_not_make_a_panorama_flat(room):
    marked = room.astype(np.float32)
    marked[100:400, :40] *= 0.1
    marked[-12:] = 255 * (np.arange(1024)[:, None] // 12 % 2)
    as_a_lens_blurs = cv2.GaussianBlur(np.roll(marked, 512, axis=1), (0, 0), 1.5)
    assert look(np.roll(as_a_lens_blurs, 512, axis=1).astype(np.uint8), sphere.UP).reason is None


def test_a_narrow_band_of_a_room_is_still_a_room(real_rooms):
    band = np.abs(sphere.rays(512)[..., 2]) < 0.42
    for name in REAL_ROOMS[:7]:
        for columns in range(0, 1024, 128):
            picture = Picture(np.roll(real_rooms[name], columns, axis=1), mask=band)
            assert screening.screen(picture, (128, 64), sphere.UP).reason is None, (name, columns)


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
