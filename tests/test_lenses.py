"""Kalibr camchains, the stitch, and the fit, on rooms photographed through known lenses."""

import json
import pickle
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from helpers import degrees_between, lean, refused, run, save_picture, save_video

from panoexport.runtime import InputError, Picture, read_picture
from panoexport.runtime.evaluation import checks
from panoexport.runtime.geometry import sphere
from panoexport.runtime.inputs import stitching
from panoexport.runtime.inputs.lenses import Lenses
from panoexport.runtime.inputs.optics import Optics
from panoexport.runtime.inputs.pictures import as_picture
from panoexport.runtime.inputs.resizing import resize
from panoexport.runtime.inputs.simulation import camera, photograph, worst_error_deg

SIZE = 512, 256
THETA = camera((1280, 720), fov=192, turns=(90, 270), lean_deg=(0.8, -0.5, 1.5), off_centre=(3, -2))


@pytest.fixture(scope="module")
def raw(room):
    return photograph(room, THETA)


def difference(first, second):
    return np.abs(first.astype(int) - second).mean()


def random_rays(count, widest_deg):
    rng = np.random.default_rng(0)
    angle, heading = np.radians(rng.uniform(0, widest_deg, count)), rng.uniform(0, 2 * np.pi, count)
    return np.stack([np.sin(angle) * np.cos(heading), np.sin(angle) * np.sin(heading), np.cos(angle)], axis=-1)


def test_distortions_agree_with_opencv():
    rays, zero = random_rays(50, 60), np.zeros(3)
    matrix, coefficients = np.array([[300.0, 0, 320], [0, 310, 330], [0, 0, 1]]), (-0.02, 0.003, 0.001, -0.002)
    expected = {
        "radtan": cv2.projectPoints(rays, zero, zero, matrix, np.array(coefficients))[0],
        "equidistant": cv2.fisheye.projectPoints(rays[None], zero, zero, matrix, np.array(coefficients))[0],
    }
    for model, pixels in expected.items():
        optics = Optics("pinhole", (300, 310, 320, 330), model, coefficients, (640, 640))
        assert np.stack(optics.project(*rays.T), axis=-1) == pytest.approx(pixels.reshape(-1, 2), abs=1e-6)


def test_three_models_of_real_theta_lenses_agree(samples):
    """The same lens as a double sphere and as EUCM, and another of its kind as omni-radtan."""
    names = "theta_s_front.ds.yaml", "theta_s_front.eucm.yaml", "theta_s.camchain.yaml:cam1"
    double_sphere, eucm, omni = (Lenses.read(f"{samples}/fisheye/{name}").lenses[0].optics for name in names)
    rays = random_rays(200, 92).T
    assert np.abs(np.subtract(double_sphere.project(*rays), eucm.project(*rays))).max() < 2
    angles = np.radians(np.arange(0, 91, 10))
    assert omni.radii(angles) == pytest.approx(eucm.radii(angles), rel=0.025)


@pytest.mark.parametrize("name", ["insta360.camchain.yaml", "theta_s.camchain.yaml:cam3,cam2"])
def test_real_camchains_stitch_what_their_lenses_see(name, samples, room):
    lenses = Lenses.read(f"{samples}/fisheye/{name}")
    assert stitching.seen(lenses, SIZE) is None and lenses.lenses[1].rotation[2][2] < -0.999
    if lenses.frame_size[0] > 2000:  # the same lenses at a quarter of the size, to be quick
        chain = lenses.to_dict()
        for lens in chain.values():
            xi, *focal, column, row = lens["intrinsics"]
            lens["intrinsics"] = [xi, focal[0] / 4, focal[1] / 4, (column + 0.5) / 4 - 0.5, (row + 0.5) / 4 - 0.5]
            lens |= {key: [side // 4 for side in lens[key]] for key in ("resolution", "frame_size", "frame_offset")}
        frame = photograph(room, Lenses.from_dict(chain))
    else:
        frame = photograph(room, lenses)
    assert difference(lenses.stitch(frame, SIZE), resize(room, SIZE)) < 1.5


def test_a_chain_is_followed_from_camera_to_camera(samples):
    path = samples / "fisheye/theta_s.camchain.yaml"
    with pytest.raises(InputError, match=r"4 cameras.*camchain.yaml:cam0,cam1"):
        Lenses.read(path)
    chain = yaml.safe_load(path.read_text())
    expected = (np.array(chain["cam2"]["T_cn_cnm1"]) @ chain["cam1"]["T_cn_cnm1"])[:3, :3]
    assert np.array(Lenses.read(f"{path}:cam0,cam2").lenses[1].rotation) == pytest.approx(expected)
    assert np.array(Lenses.read(f"{path}:cam2,cam0").lenses[1].rotation) == pytest.approx(expected.T)


def test_a_camchain_as_openvins_writes_it():
    chain, to_imu = THETA.to_dict(), np.eye(4)
    to_imu[:3, :3] = lean(np.random.default_rng(0), 70)
    chain["cam0"]["T_cam_imu"] = to_imu.tolist()
    chain["cam1"]["T_cam_imu"] = (chain["cam1"].pop("T_cn_cnm1") @ to_imu).tolist()
    Path("chain.yaml").write_text(
        "%YAML:1.0 # needed by OpenCV\n" + yaml.safe_dump(chain).replace("-0.02\n", "-2e-2\n")
    )
    assert worst_error_deg(Lenses.read("chain.yaml"), THETA) < 1e-6


def test_lenses_travel_in_json_and_between_processes():
    assert Lenses.from_dict(json.loads(json.dumps(THETA.to_dict()))) == pickle.loads(pickle.dumps(THETA)) == THETA


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"camera_model": "mei"}, "camera_model is mei; it can be pinhole or omni"),
        ({"camera_model": "omni"}, "distortion_model is equidistant"),
        ({"intrinsics": [200, 200, 320]}, "list of 4 numbers; got 3"),
        ({"intrinsics": [200, 200, "319,5", 320]}, "'319,5', which is not a number"),
        ({"intrinsics": [200, 200, 1320, 320]}, "describe no lens"),
        ({"T_cn_cnm1": None}, "cam1 has no T_cn_cnm1"),
        ({"T_cn_cnm1": np.diag([1, 1, -1, 1]).tolist()}, "does not hold a rotation"),
        ({"frame_offset": [300, 0]}, "over the other"),
        ({"frame_offset": [700, 0]}, "outside frame_size"),
        ({"frame_turn": 45}, "0, 90, 180 or 270"),
        ({"fov": 3.4}, "degrees"),
    ],
)
def test_a_mistake_in_a_camchain_is_named(change, message):
    chain = THETA.to_dict()
    chain["cam1"] |= change
    Path("chain.yaml").write_text(yaml.safe_dump(chain))
    with pytest.raises(InputError, match=message):
        Lenses.read("chain.yaml")


@pytest.mark.parametrize(("text", "message"), [("", "no cam0"), ("cam0: [", "line 1"), ("cam0: 1\ncam0: 2", "twice")])
def test_a_file_that_is_no_camchain_is_named(text, message):
    Path("chain.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        Lenses.read("chain.yaml")


def test_the_axes_are_ours():
    """Drawn by hand: the left circle looks forward, and a turn of 90 puts its top on the right."""
    frame = np.zeros((256, 512, 3), np.uint8)
    cv2.circle(frame, (128 + 64, 128), 3, (255, 0, 0), -1)
    cv2.circle(frame, (384 + 64, 128), 3, (0, 255, 0), -1)
    for turns, expected in {(0, 0): [(1, -1, 0), (-1, 1, 0)], (90, 270): [(1, 0, 1), (-1, 0, -1)]}.items():
        panorama = camera((512, 256), fov=180, radius=1, k1=0, turns=turns).stitch(frame, SIZE)
        for channel, direction in enumerate(expected):
            assert degrees_between((sphere.rays(256) * panorama[..., channel, None]).sum(axis=(0, 1)), direction) < 0.7


@pytest.mark.parametrize("seed", range(4))
def test_a_frame_is_stitched_and_turned_at_any_size(seed, room, raw):
    rng = np.random.default_rng(seed)
    rotation, size = lean(rng, rng.uniform(0, 180)), [SIZE, (1024, 512), (400, 200), (768, 384)][seed]
    stitched = as_picture(raw[..., ::-1], bgr=True, lenses=THETA).at(size, rotation=rotation)
    assert difference(stitched, resize(sphere.rotate(room, rotation), size)) < 1.7


def test_the_tables_are_within_an_eighth_of_a_degree_and_repeat_the_stitch(room):
    frame = photograph(room, THETA, gains=(1, 0.7))
    tables = stitching.tables(THETA, THETA.frame_size, SIZE)
    scale = tables.shrunk_size[0] / THETA.frame_size[0]
    for lens, xy, weight in zip(THETA.lenses, tables.xy, tables.weight):
        exact = np.stack(lens.locate(sphere.rays(256))[:2], axis=-1)
        pixels = np.linalg.norm((xy + 0.5) / scale - 0.5 - exact, axis=-1)[weight > 0].max()
        assert np.degrees(pixels / lens.pixels_per_radian) < 0.125

    shrunk = resize(frame, tables.shrunk_size).astype(np.float32)
    means = cv2.remap(shrunk, tables.seam_xy, None, cv2.INTER_LINEAR).mean(axis=1) + 1
    samples = np.array([cv2.remap(shrunk, xy, None, cv2.INTER_LINEAR) for xy in tables.xy])
    blended = (samples * tables.weight[..., None] * np.sqrt(means[::-1] / means)[:, None, None]).sum(axis=0)
    assert difference(THETA.stitch(frame, SIZE), blended.clip(0, 255)) < 0.5


def test_exposure_is_matched_and_the_seam_is_blended(room):
    stitched = THETA.stitch(photograph(room, THETA, gains=(1, (0.64, 0.7, 0.81))), SIZE)
    assert difference(stitched, resize(room, SIZE) * np.sqrt([0.64, 0.7, 0.81])) < 1.2
    # Too far apart to match, the two greys must meet in a ramp.
    horizon = THETA.stitch(photograph(np.full_like(room, 200), THETA, gains=(1, 0.2)), SIZE)[128, :, 0].astype(int)
    assert np.abs(np.diff(horizon)).max() < np.ptp(horizon) / 5


@pytest.mark.parametrize("width", [1280, 1920, 3840])
def test_fine_detail_does_not_alias(width):
    rows, columns = np.indices((width // 2, width), np.int16)
    stripes = np.repeat(((rows + columns) % 2 * 255).astype(np.uint8)[..., None], 3, axis=2)
    assert camera((1280, 640)).stitch(stripes, (400, 200)).std() < 1


def test_two_images_are_joined_into_a_frame(raw):
    assert (THETA.join(raw[:640, :640], raw[:640, 640:]) == raw).all()
    with pytest.raises(InputError, match="an image for each lens"):
        THETA.join(raw)
    with pytest.raises(InputError, match="shaped like 1280x720"):
        as_picture(raw[:640], lenses=THETA)


def test_what_no_lens_sees_is_unseen(room):
    alone = Lenses.from_dict({"cam0": camera().to_dict()["cam0"] | {"fov": 180, "frame_size": [640, 640]}})
    picture, rotation = Picture(photograph(room, alone), lenses=alone), lean(np.random.default_rng(0), 40)
    ahead = (sphere.rays(256) @ rotation.T)[..., 0]
    seen = stitching.seen(alone, SIZE, rotation)
    assert seen[ahead > 0.01].all() and not seen[ahead < -0.01].any()
    assert not picture.at(SIZE, rotation=rotation)[~seen].any()

    seen, ahead = Picture(room, lenses=camera(fov=170)).seen(SIZE), np.abs(sphere.rays(256)[..., 0])
    assert seen[ahead > 0.09].all() and not seen[ahead < 0.06].any()


FITS = [
    {"size": (1280, 720), "fov": 192, "turns": (90, 270), "lean_deg": (0.8, -0.5, 1.5), "off_centre": (3, -2)},
    {"fov": 204, "radius": 1.04, "k1": -0.035, "lean_deg": (-1, 1, -0.4), "off_centre": (-4, 2)},
    {"fov": 188, "radius": 0.94, "k1": 0, "turns": (270, 90), "lean_deg": (0.3, 0.2, -2.5)},
]


@pytest.mark.parametrize(("path", "options"), list(zip(checks.ROOMS, FITS)))
def test_one_frame_fits_known_lenses_and_gives_the_panoramas_depth(path, options, lite):
    true, panorama = camera(**options), read_picture(path).pixels
    save_picture("raw.jpg", photograph(panorama, true, gains=(1, 0.9)))
    report = json.loads(run("lenses", "raw.jpg", "-o", "lenses.yaml", "--json").stdout)
    fitted = Lenses.read("lenses.yaml")
    assert [lens["turn"] for lens in report["lenses"]] == [lens.turn for lens in true.lenses]
    assert worst_error_deg(fitted, true) < 0.5 and report["seam_error"] < 0.2
    assert [lens.fov for lens in fitted.lenses] == pytest.approx([options["fov"]] * 2, abs=0.5)

    depth, expected = (lite(each, 1.5, up="level").depth for each in (read_picture("raw.jpg", lenses=fitted), panorama))
    assert np.abs(depth / expected - 1).mean() < 0.02


def test_a_video_is_fitted_and_only_our_own_files_are_replaced(room):
    true = camera((640, 320), lean_deg=(0.5, 1, -1))
    save_video("raw.mp4", [photograph(np.roll(room, 150 * n, axis=1), true) for n in range(3)])
    for _ in range(2):
        assert "Seam error" in run("lenses", "raw.mp4", "--turn", 0).stdout
    assert worst_error_deg(Lenses.read("lenses.yaml"), true) < 0.5
    assert cv2.imread("lenses.preview.jpg").shape == (1536, 1536, 3)
    Path("lenses.yaml").write_text(Path("lenses.yaml").read_text().replace("fov: ", "fov:  "))
    assert "edited by someone else" in refused("lenses", "raw.mp4")


def test_frames_that_cannot_be_fitted_write_nothing(room):
    lenses, other = camera((640, 320)), read_picture(checks.ROOMS[1]).pixels
    unrelated = np.hstack([photograph(room, lenses)[:, :320], photograph(other, lenses)[:, 320:]])
    assert "two fisheye circles" in refused("lenses", save_picture("panorama.jpg", room))
    for frame in (unrelated, photograph(np.full_like(room, 150), lenses)):
        assert "could not be matched" in refused("lenses", save_picture("raw.jpg", frame))
    assert "frames before it" in refused("lenses", "raw.jpg", "panorama.jpg")


@pytest.mark.parametrize(
    ("name", "turns", "fov"),
    [("theta_s", [90, 270], 192), ("insta360_air_box", [0, 0], 205), ("insta360_air_outdoors", [0, 0], 205)],
)
def test_the_real_frames_are_fitted(name, turns, fov, samples):
    report = json.loads(run("lenses", samples / f"fisheye/{name}.jpg", "--json").stdout)
    assert [lens["turn"] for lens in report["lenses"]] == turns
    assert report["lenses"][0]["fov"] == pytest.approx(fov, abs=6) and report["misalignment"] < 4
    assert report["k1"] == pytest.approx(-0.025, abs=0.007)  # as Kalibr finds for such lenses
