"""One camera from frame to frame: tracked up, and scans and layouts that hold still."""

import gc
import weakref

import cv2
import numpy as np
import pytest
from helpers import L_ROOM, degrees_between, perfect_scene

from panoexport.runtime import Picture, read_picture
from panoexport.runtime.evaluation import checks
from panoexport.runtime.geometry import levelling, sphere
from panoexport.runtime.tracking import CameraState


@pytest.fixture
def thumbnail(room):
    return cv2.resize(room, (128, 64), interpolation=cv2.INTER_AREA)


def with_figure(distance, time=None):
    """The L-shaped room, with someone straight ahead at that distance if it is not None."""
    scene = perfect_scene(height=64, camera_height=1, time=time)
    if distance is not None:
        scene.outputs["depth"][0, 28:42, 60:64] = distance / np.cos(sphere.latitudes(64)[28:42, None])
    return scene


def ahead(scene):
    return float(scene.laser_scan().ranges[185])


def test_a_figure_shows_at_once_and_its_place_is_freed_later(thumbnail):
    camera = CameraState()
    distances = [None] * 3 + [2.5, 2, 1.5, 1] + [None] * 12
    scenes = [camera.follow(with_figure(distance), thumbnail) for distance in distances]
    assert list(map(ahead, scenes)) == pytest.approx([3] * 3 + [2.5, 2, 1.5] + [1] * 12 + [3], abs=0.05)


@pytest.mark.parametrize(("later", "expected"), [(10.5, 1), (11.5, 3), (2, 3)])
def test_an_old_frame_does_not_count_nor_one_from_the_future(later, expected, thumbnail):
    camera = CameraState()
    camera.follow(with_figure(1, time=10), thumbnail)
    assert ahead(camera.follow(with_figure(None, time=later), thumbnail)) == pytest.approx(expected, abs=0.05)


def test_a_turn_does_not_smear_the_room(thumbnail):
    camera = CameraState()
    for columns in (0, 9, 23, 70, 64, 127, 3):
        turn = sphere.rotation_about(sphere.UP, -2 * np.pi * columns / 128)[:2, :2]
        own, steadied = (perfect_scene(L_ROOM @ turn.T, height=64, camera_height=1) for _ in range(2))
        camera.follow(steadied, np.roll(thumbnail, columns, axis=1))
        np.testing.assert_allclose(steadied.laser_scan().ranges, own.laser_scan().ranges, rtol=1e-4)
        assert steadied.layout.area == pytest.approx(own.layout.area, rel=1e-3)


def test_a_layout_ignores_one_wild_frame_but_follows_an_approaching_wall(thumbnail):
    camera = CameraState()
    scenes = [camera.follow(perfect_scene(L_ROOM * scale, height=64), thumbnail) for scale in (1, 1, 1.5, 1, 0.5)]
    assert [scene.layout.area / scenes[0].layout.area for scene in scenes] == pytest.approx(
        [1, 1, 1, 1, 0.25], abs=0.02
    )


def test_a_stream_holds_on_to_a_few_frames_only(thumbnail):
    camera = CameraState()
    alive = weakref.ref(camera.follow(with_figure(None), thumbnail).level)
    for _ in range(13):
        last = camera.follow(with_figure(None), thumbnail)
    gc.collect()
    assert alive() is None and last.usable


def test_scans_hold_still_while_a_camera_turns(lite, samples):
    pixels = read_picture(samples / "matterport3d_depth/demo/input/matterport3d_rgb.png").pixels
    shifts = 27 * np.arange(24)
    frames = [np.roll(pixels, shift, axis=1) for shift in shifts]

    def moved(scenes):
        ranges = [np.roll(scene.laser_scan(1024).ranges, shift) for scene, shift in zip(scenes, shifts)]
        return np.mean(np.abs(np.diff(ranges[12:], axis=0)) > 0.5)

    assert moved(lite.stream(frames, 1.3)) < min(0.1, moved(lite.stream(frames, 1.3, smooth=False)) / 2)


def test_other_places_and_blind_frames_are_not_mixed_in(lite, room):
    frames = [*checks.ROOMS, np.zeros_like(room), checks.ROOMS[0]]
    tracker = lite.tracker(1.5)
    for index, (tracked, alone) in enumerate(zip(map(tracker, frames), lite(frames, 1.5))):
        assert tracked.index == index
        np.testing.assert_array_equal(tracked.laser_scan().ranges, alone.laser_scan().ranges)


def test_up_is_followed_through_a_somersault_without_a_search(lite, room, monkeypatch):
    monkeypatch.setattr(levelling, "search", None)
    rotations = [sphere.rotation_about((0.6, 0.8, 0), np.radians(degrees)) for degrees in range(0, 183, 3)]
    small = cv2.resize(room, (512, 256), interpolation=cv2.INTER_AREA)
    frames = (Picture(sphere.rotate(small, rotation), time=n / 30) for n, rotation in enumerate(rotations))
    for scene, rotation in zip(lite.stream(frames), rotations, strict=True):
        assert scene.time == scene.index / 30 and degrees_between(scene.up, rotation[2]) < 1
