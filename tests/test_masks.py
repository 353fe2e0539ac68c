"""Masks and alpha on their way in, and finding a rig."""

import itertools
import json
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch
from helpers import refused, run, save_picture, save_video
from PIL import Image

from panoexport.runtime import InputError, Picture
from panoexport.runtime.inputs.fitting.rig import find_rig
from panoexport.runtime.inputs.masks import read_mask
from panoexport.runtime.inputs.pictures import as_picture
from panoexport.runtime.inputs.simulation import camera, photograph
from panoexport.training.rooms import draw_room, paths, render

SIZE = 256, 128


def patch_hidden(height=128):
    seen = np.ones((height, 2 * height), bool)
    seen[height // 2 : height * 3 // 4, height // 2 : height] = False
    return seen


def test_every_way_of_saving_a_mask_reads_the_same(room):
    seen = patch_hidden()
    white, photograph = seen.astype(np.uint8) * 255, room[:128, :256] * (room[:128, :256] > 150)
    files = {
        "bits.png": Image.fromarray(seen),
        "white.png": Image.fromarray(white),
        "ones.png": Image.fromarray(seen.astype(np.uint8)),
        "deep.png": Image.fromarray(seen.astype(np.uint16)),
        "palette.png": Image.fromarray(white).convert("RGB").quantize(2),
        "opaque.png": Image.fromarray(white).convert("RGBA"),
        "erased.png": Image.fromarray(np.dstack([photograph, white])),
        "lossy.jpg": Image.fromarray(white),
        "ros.pgm": Image.fromarray(white),
    }
    for name, image in files.items():
        image.save(name)
    for source in (*files, seen, white, seen.astype(float), np.dstack([white] * 3), np.dstack([photograph, white])):
        assert (read_mask(source) == seen).all(), source


def test_a_mask_that_cannot_be_meant_is_refused(room):
    with pytest.raises(InputError, match="hides everything"):
        read_mask(np.zeros((4, 8)))
    with pytest.raises(InputError, match="shape \\[H, W\\]"):
        read_mask([1, 0])
    with pytest.raises(InputError, match="100x100, which is not the shape of the 1024x512"):
        Picture(room).masked(np.ones((100, 100)))


@pytest.mark.parametrize("suffix", ["png", "webp", "tiff", None])
def test_what_is_transparent_is_unseen(suffix, room):
    source = np.dstack([room, patch_hidden(512).astype(np.uint8) * 255])
    if suffix:
        Image.fromarray(source).save(source := f"a.{suffix}", method=0)
    assert (as_picture(source).seen(SIZE) == patch_hidden()).all()


def test_a_fourth_channel_that_is_only_padding_hides_nothing(room):
    for value in (0, 255):
        picture = as_picture(np.dstack([room, np.full_like(room[..., 0], value)]))
        assert picture.seen(SIZE) is None and (picture.pixels == room).all()
    assert (as_picture(Image.fromarray(room).convert("CMYK")).pixels == room).all()


def test_masks_add_up_and_follow_a_crop(room):
    first, second = np.ones((2, 32, 128), bool)
    first[:, :16] = second[:8] = False
    expected = np.zeros((128, 256), bool)
    expected[48:96, 32:] = True
    assert (as_picture(Picture(room[128:384], mask=first), fov=360).masked(second).seen(SIZE) == expected).all()


def test_a_callers_mask_may_change_between_frames(room):
    mask = np.ones((64, 128), bool)
    assert Picture(room).masked(mask).seen(SIZE).all()
    mask[:32] = False
    assert Picture(room).masked(mask).seen(SIZE).mean() == 0.5


@pytest.mark.parametrize("lenses", [None, camera((1024, 512), turns=(90, 270))])
@pytest.mark.parametrize("seed", range(3))
def test_no_hidden_pixel_leaks_into_what_counts_as_seen(lenses, seed):
    rng = np.random.default_rng(seed)
    seen = np.roll(patch_hidden(512), rng.integers(512, size=2), axis=(0, 1))
    frame = np.dstack([~seen] * 3).astype(np.uint8) * 255
    picture = Picture(frame, lenses=lenses).masked(seen)
    brightness, counted = picture.at(SIZE)[..., 0], picture.seen(SIZE)
    assert brightness[counted].max() <= 1 and (~counted).sum() < 1.3 * np.count_nonzero(brightness)


def with_rig(frames):
    """A robot's deck with a mast and a cable, in changing light. Returns the frames and where the rig is."""
    height, width = frames[0].shape[:2]
    paint = np.zeros((height, width), np.uint8)
    edge = (0.8 + 0.06 * np.sin(np.arange(width) / width * 4 * np.pi)) * height
    paint[np.arange(height)[:, None] > edge] = 70
    paint[height // 3 :, width // 5 : width // 5 + width // 25] = 150
    paint[height * 9 // 10 :, width // 2 : width * 2 // 3] = 210
    cv2.line(paint, (width * 3 // 4, height), (width * 4 // 5, height // 2), 20, 2)
    rng, painted = np.random.default_rng(0), []
    for frame in frames:
        lit = np.where(paint[..., None], paint[..., None] * rng.uniform(0.8, 1.2), frame) * rng.uniform(0.8, 1)
        painted.append((lit + rng.normal(0, 2, lit.shape)).clip(0, 255).astype(np.uint8))
    return painted, paint > 0


@pytest.fixture(scope="module")
def drive():
    frames = itertools.islice(paths.drive(draw_room(900)), 0, 96, 6)
    return [render([frame.plan], 128, torch.device("cpu"))[0].image.permute(1, 2, 0).numpy() for frame in frames]


def assert_found(seen, rig):
    near_rig = cv2.dilate(rig.astype(np.uint8), np.ones((13, 13), np.uint8)) > 0
    assert seen[rig].mean() < 0.01 and seen[~near_rig].mean() > 0.99


def test_the_rig_is_found_in_a_video(drive, lite):
    frames, rig = with_rig(drive)
    report = json.loads(run("mask", save_video("drive.mp4", frames), "--json").stdout)
    seen = read_mask("mask.png")
    assert_found(seen, rig)
    assert report["hidden"] == pytest.approx(1 - seen.mean(), abs=1e-3) and Path(report["preview"]).exists()
    assert np.isnan(lite(frames[0], mask="mask.png").depth[-20:]).all()

    run("mask", "drive.mp4")
    save_picture("mask.png", frames[0])
    assert "someone else" in refused("mask", "drive.mp4")


def test_a_camera_without_a_rig_gets_no_mask(drive):
    assert find_rig(drive, "the drive")[0].mean() > 0.995


def test_a_raw_videos_mask_hides_the_rig_and_not_the_seam(drive):
    lenses, (frames, rig) = camera((512, 256), turns=(90, 270)), with_rig(drive)
    seen, _ = find_rig([photograph(frame, lenses) for frame in frames], "the drive")
    assert_found(Picture(photograph(frames[0], lenses), lenses=lenses).masked(seen).seen(SIZE), rig)


def test_a_camera_that_stood_still_gets_no_mask(drive):
    assert "too little changes" in refused("mask", save_video("still.mp4", with_rig(drive[:1] * 12)[0]))
    assert "at least 8" in refused("mask", save_picture("one.jpg", drive[0]))
