"""Telling what a frame is: a panorama, a crop, a stereo pair, a cubemap or raw fisheye."""

import cv2
import numpy as np
import pytest
from helpers import lean, save_picture

from panoexport.runtime import InputError, read_picture
from panoexport.runtime.evaluation import checks
from panoexport.runtime.geometry import sphere
from panoexport.runtime.inputs.folders import find_pictures
from panoexport.runtime.inputs.pictures import as_picture
from panoexport.runtime.inputs.resizing import resize
from panoexport.runtime.inputs.simulation import camera, photograph

SIZE = 256, 128


def shows(picture, panorama, within=2.5):
    """Whether the picture is this whole panorama."""
    difference = np.abs(picture.at(SIZE).astype(int) - resize(panorama, SIZE)).mean()
    return picture.seen(SIZE) is None and difference < within


@pytest.fixture(scope="module")
def panoramas(samples):
    """The rendered rooms and every real full panorama, at 512x256."""
    others = {"fisheye", "stereo", "cropped_photosphere"}
    paths = [path for path in find_pictures(samples) if path.parent.name not in others]
    return [read_picture(path).at((512, 256)) for path in (*checks.ROOMS, *paths)]


@pytest.mark.parametrize("size", [(1922, 958), (2000, 1002), (426, 214), (640, 322), (854, 428)])
def test_a_sphere_a_little_off_two_to_one_is_whole(size, room):
    assert shows(as_picture(resize(room, size)), room)


def test_a_stated_field_of_view_unstretches_a_sphere(room):
    stretched = resize(room, (960, 540))
    with pytest.raises(InputError, match="2:1"):
        as_picture(stretched)
    assert shows(as_picture(as_picture(stretched, fov=(360, 180))), room)


def test_a_field_of_view_leaves_full_panoramas_alone(panoramas):
    for panorama in panoramas:
        for fov in (360, (360, 90), 180, (200, 100)):
            assert as_picture(panorama, fov=fov).window is None


def test_a_crop_that_happens_to_be_two_to_one_takes_its_field_of_view(room):
    assert as_picture(room[128:384, 256:768], fov=180).window == (0.25, 0.25, 0.5, 0.5)
    with pytest.raises(InputError, match="does not fit in 360x180"):
        as_picture(room, fov=400)


def other_eye(panorama):
    """Near things, at the top and the bottom, shift most."""
    rows, columns = np.indices(panorama.shape[:2], np.float32)
    shift = panorama.shape[1] / 360 * (1 + 2 * np.abs(rows / len(panorama) * 2 - 1))
    return cv2.remap(panorama, columns + shift, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def test_a_stereo_pair_gives_its_first_eye(panoramas):
    for eye in panoramas:
        above, beside = np.vstack([eye, other_eye(eye)]), np.hstack([eye, other_eye(eye)])
        for frame in (above, beside, resize(above, (512, 256)), resize(above, (640, 360))):
            assert shows(as_picture(frame), eye)


def test_the_real_stereo_pair(samples):
    path = samples / "stereo/walrus.jpg"
    assert shows(read_picture(path), cv2.imread(str(path))[:256, :, ::-1], within=0.5)


def test_square_eyes_side_by_side_need_their_field_of_view(room):
    half = np.hstack([room[:, 256:768], other_eye(room)[:, 256:768]])
    with pytest.raises(InputError, match="two eyes side by side"):
        as_picture(half)
    placed = as_picture(half, fov=180)
    assert placed.window == (0.25, 0, 0.5, 1) and (placed.pixels == room[:, 256:768]).all()


def cube_faces(panorama, side=128):
    """By letter, each the view of an upright camera turned that way."""
    down, right = (np.indices((side, side)) + 0.5) / side * 2 - 1
    ahead = np.stack([np.ones_like(right), -right, -down], axis=-1)
    turns = {letter: (sphere.UP, quarters) for letter, quarters in zip("FLBR", range(4))}
    turns |= {"U": ((0, 1, 0), -1), "D": ((0, 1, 0), 1)}
    faces = {
        letter: sphere.look_up(panorama, (ahead @ sphere.rotation_about(axis, n * np.pi / 2).T).astype(np.float32))
        for letter, (axis, n) in turns.items()
    }
    turned = {"b": np.rot90(faces["B"], 2), "u": np.rot90(faces["U"], 1), "d": np.rot90(faces["D"], -1)}
    return faces | turned | {".": np.zeros_like(faces["F"]), "#": np.full_like(faces["F"], 255)}


def sheet(faces, arrangement):
    return np.vstack([np.hstack([faces[letter] for letter in row]) for row in arrangement.split()])


def test_cubemaps_are_converted(panoramas):
    for panorama in panoramas:
        faces = cube_faces(panorama)
        for arrangement in (".U.. LFRB .D..", "#U# LFR #D# #b#", "RLUDFB", "FRBLUD", "LFRBUD", "RLudFB", "R L U D F B"):
            assert shows(as_picture(sheet(faces, arrangement), fov=360), panorama, within=4), arrangement


def test_a_cross_with_transparent_corners_is_all_seen(room):
    faces = cube_faces(room)
    opaque = {letter: np.full((128, 128, 1), 255 * (letter != "."), np.uint8) for letter in faces}
    cross = np.dstack([sheet(each, ".U.. LFRB .D..") for each in (faces, opaque)])
    assert shows(as_picture(cross), room)


@pytest.mark.parametrize("arrangement", ["UFDRLB", ".U.. RFLB .D..", "RLU DFB"])
def test_other_cubemaps_are_named(arrangement, room):
    with pytest.raises(InputError, match="cubemap"):
        as_picture(sheet(cube_faces(room), arrangement), fov=(360, 180))


def test_a_band_or_a_crop_in_the_shape_of_a_cubemap_is_none(panoramas):
    for panorama in panoramas:
        assert as_picture(resize(panorama[85:171], (516, 86)), fov=360).window is not None
        for height, width in ((180, 240), (160, 240), (144, 256)):
            assert as_picture(panorama[40 : 40 + height, :width], fov=170).window is not None


def test_the_real_fisheye_frames_are_named_with_the_cure(samples):
    for path in (samples / "fisheye").glob("*.jpg"):
        frame = cv2.imread(str(path))
        barred = np.pad(frame, ((0, len(frame) // 8), (0, 0), (0, 0)))
        for variant in (frame, barred, frame // 2, frame // 4, frame[::-1], resize(frame, (256, 128))):
            with pytest.raises(InputError, match=r"dual-fisheye.*panoexport lenses"):
                as_picture(variant, fov=(360, 180))


FISHEYES = [
    ({}, 0),
    ({"radius": 0.85}, 0),
    ({"radius": 1.1}, 0),
    ({"turns": (90, 270), "off_centre": (6, -4)}, 0),
    ({"size": (512, 288)}, 0),
    ({"size": (512, 288), "top": 16}, 16),
    ({}, 45),
]


@pytest.mark.parametrize(("options", "corners"), FISHEYES)
def test_every_kind_of_fisheye_frame_is_recognised(options, corners, panoramas):
    lenses = camera(**{"size": (512, 256)} | options)
    for panorama in panoramas[::2]:
        frame = photograph(panorama, lenses, corners=corners)
        glowing = np.maximum(frame, cv2.blur(frame, (61, 61)) // 3)
        one_lens_capped = photograph(panorama, lenses, gains=(1, 0))
        for variant in (frame, glowing, one_lens_capped):
            with pytest.raises(InputError, match="dual-fisheye"):
                as_picture(variant)
            assert as_picture(variant, lenses=lenses).lenses == lenses


def test_a_panorama_is_not_stitched_again(room, samples):
    for source in (room, samples / "camera/theta_m15/103.jpg"):
        with pytest.raises(InputError, match="already a panorama"):
            as_picture(source, lenses=camera())
    for path in (samples / "fisheye").glob("*.jpg"):
        assert read_picture(path, lenses=camera()).lenses == camera()


def test_no_panorama_is_taken_for_anything_else(panoramas):
    rng = np.random.default_rng(0)
    rays = sphere.rays(256)
    for panorama in panoramas:
        variants = [panorama * gain for gain in (1, 0.3, 0.1, 0.03)] + [(panorama / 255) ** 5 * 255]
        variants += [panorama * (np.abs(rays[..., 2:]) < limit) for limit in (0.99, 0.9, 0.7, 0.4)]  # black poles
        variants += [panorama * np.abs(rays[..., 1:2]) ** power for power in (1, 4)]  # a torch to each side
        variants += [panorama * (rays[..., axis : axis + 1] > 0) for axis in range(3)]  # one half out
        for variant in variants:
            frame = variant.astype(np.uint8)
            for turned in (frame, sphere.rotate(frame, lean(rng, rng.uniform(0, 180)))):
                assert as_picture(turned).pixels is turned


def test_insta360_files_are_named(room):
    path = save_picture("a.jpg", photograph(room, camera())).rename("IMG_001.insp")
    with pytest.raises(InputError, match=r"Insta360.*dual-fisheye"):
        read_picture(path)
    assert read_picture(path, lenses=camera()).lenses == camera()
