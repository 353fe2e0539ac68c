"""The conversions that the node and the bags share. None of this needs ROS."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from helpers import degrees_between, lean
from ros_helpers import SECOND, START, cloud_of, compressed, image, imu, new, quaternion, rotation_in, transforms

from panoexport.apps.ros import frames, parameters
from panoexport.apps.ros.converter import Converter, Settings
from panoexport.apps.ros.images import read_pixels
from panoexport.apps.ros.imu import Imu
from panoexport.apps.ros.messages import DEPTH, LAYOUT, POINTS, SCAN, TF, Level
from panoexport.apps.ros.stamps import stamp_of
from panoexport.runtime import Engine, InputError, Scene
from panoexport.runtime.geometry import sphere
from panoexport.runtime.inputs.simulation import camera, photograph

ORANGE = np.full((8, 16, 3), (200, 120, 40), np.uint8)


def mosaic(pattern):
    channel = np.tile(np.reshape(["rgb".index(letter) for letter in pattern], (2, 2)), (4, 8))
    return ORANGE[0, 0][channel]


def semi_planar(order):
    """BT.601 values of the orange, with the colour plane under the brightness."""
    colour = np.tile(np.uint8([{"u": 81, "v": 169}[name] for name in order]), (4, 8))
    return np.vstack([np.full((8, 16), 132, np.uint8), colour])


ENCODED = {
    "rgb8": ORANGE,
    "bgr8": ORANGE[..., ::-1],
    "8UC3": ORANGE[..., ::-1],
    "rgba8": np.insert(ORANGE, 3, 0, axis=2),
    "bgra8": np.insert(ORANGE[..., ::-1], 3, 255, axis=2),
    "rgb16": ORANGE.astype("<u2") * 256 + 7,
    "yuv422": np.tile(np.uint8([[81, 132], [169, 132]]), (8, 8, 1)),
    "yuv422_yuy2": np.tile(np.uint8([[132, 81], [132, 169]]), (8, 8, 1)),
    "nv12": semi_planar("uv"),
    "nv21": semi_planar("vu"),
    **{f"bayer_{pattern}8": mosaic(pattern) for pattern in ("rggb", "bggr", "gbrg", "grbg")},
}


@pytest.mark.parametrize("padding", [0, 5])
@pytest.mark.parametrize("encoding", ENCODED)
def test_every_encoding_gives_the_same_colours(encoding, padding):
    pixels, bgr = read_pixels(image(ENCODED[encoding], encoding=encoding, padding=padding, height=8))
    np.testing.assert_allclose(pixels[..., ::-1] if bgr else pixels, ORANGE, atol=2)


def test_byte_order_is_honoured():
    grey = np.full((8, 16), 0x8001, ">u2")
    assert (read_pixels(image(grey, encoding="mono16", is_bigendian=1))[0] == 0x80).all()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"encoding": "32FC1"}, "'32FC1' cannot be read"),
        ({"step": 47}, "step of 47"),
        ({"data": np.zeros(100, np.uint8)}, "100 bytes"),
        ({"width": 0, "height": 0, "step": 0, "data": np.zeros(0, np.uint8)}, "0x0"),
        ({"width": 10**6}, "limit"),
        ({"encoding": "yuyv", "width": 15}, "even sizes"),
    ],
)
def test_an_impossible_image_is_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        read_pixels(image(ORANGE, **changes))


def test_quaternions_go_both_ways():
    rng = np.random.default_rng(0)
    for degrees in (0, 1e-4, 180, *rng.uniform(0, 360, 50)):
        rotation = lean(rng, degrees) @ lean(rng, degrees / 2 * rng.integers(2))
        np.testing.assert_allclose(rotation_in(transforms(("a", "b", rotation))), rotation, atol=1e-5)
        np.testing.assert_allclose(frames.to_matrix(quaternion(rotation)), rotation, atol=1e-5)


def test_the_imu_is_turned_by_its_mounting():
    rng = np.random.default_rng(1)
    for fused in (True, False) * 10:
        base, mast, camera, sensor = (lean(rng, rng.uniform(0, 180)) for _ in range(4))
        readings = Imu()
        readings.mountings.add(transforms(("/base", "mast", mast), ("mast", "pano", camera), ("base", "imu", sensor)))
        readings.add(imu(base @ sensor, fused=fused))
        reading = readings.at(START, "pano")
        assert degrees_between(reading.up, (base @ mast @ camera)[2]) < 1e-3
        assert reading.fused == fused


def test_the_imu_is_matched_by_stamp():
    readings = Imu(capacity=100)
    for step in (2, 0, 1, 3, 50):  # out of order, and with a gap
        readings.add(imu(sphere.rotation_about((1, 0, 0), np.radians(1 + 4 * step)), START + step * SECOND // 50))
    assert degrees_between(readings.at(START + SECOND * 3 // 100, "imu").up, sphere.UP) == pytest.approx(7, abs=0.01)
    with pytest.raises(InputError, match="no IMU reading is within"):
        readings.at(START + SECOND // 2, "imu")
    with pytest.raises(InputError, match="does not join the IMU's frame 'imu' to the camera's 'pano'"):
        readings.at(START, "pano")


def test_a_north_east_down_imu_is_not_upside_down():
    readings = Imu()
    readings.add(imu(sphere.rotation_about((0, 0, 1), 1), frame="imu_link_ned"))
    np.testing.assert_allclose(readings.at(START, "imu_link_ned").up, (0, 0, -1), atol=1e-9)


def convert(engine, message, imu=None, **settings):
    converter = Converter(engine, Settings(1.5, **settings), new, imu)
    return converter.convert(converter.read(message, START + SECOND), converter.topics)


@pytest.mark.parametrize("make", [image, compressed])
def test_messages_hold_the_scene(lite, room, make):
    small = cv2.resize(room, lite.card.input_size, interpolation=cv2.INTER_AREA)
    made, status = convert(lite, make(small), call_options={"up": "level"}, scan_options={"beams": 90})
    scene = lite(small, 1.5, up="level")
    assert status.level == Level.OK
    np.testing.assert_allclose(made[SCAN].ranges, scene.laser_scan(90).ranges, rtol=1e-5)
    np.testing.assert_array_equal(made[DEPTH].data.view("<f4").reshape(made[DEPTH].height, -1), scene.depth)

    points, colours = cloud_of(made[POINTS])
    np.testing.assert_array_equal(points, scene.points())
    column, row = (np.rint(index).astype(int) for index in sphere.to_pixels(points, len(small)))
    np.testing.assert_array_equal(colours, small[row, column])

    edges, label = made[LAYOUT].markers
    drawn = np.unique([[point.x, point.y, point.z] for point in edges.points], axis=0)
    np.testing.assert_allclose(drawn, np.unique(scene.layout.vertices().reshape(-1, 3), axis=0), atol=1e-5)
    headed = [made[SCAN], edges, label, made[POINTS], made[DEPTH], *made[TF].transforms]
    assert [each.header.frame_id for each in headed] == ["pano_level"] * 3 + ["pano"] * 3
    assert {stamp_of(each) for each in headed} == {START}


@pytest.mark.parametrize(
    ("frame", "axes"), [("pano", np.eye(3)), ("pano_optical_frame", np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]]))]
)
def test_a_tilted_camera_puts_the_floor_at_its_height_in_the_level_frame(lite, room, frame, axes):
    to_world = lean(np.random.default_rng(2), 20)
    readings = Imu()
    readings.add(imu(to_world @ axes.T, frame=frame))
    made, _ = convert(lite, image(sphere.rotate(room, to_world), frame=frame), readings)
    assert made[TF].transforms[0].child_frame_id == "pano_level"
    np.testing.assert_allclose(rotation_in(made[TF]), axes @ to_world.T, atol=1e-6)

    level_points = cloud_of(made[POINTS])[0] @ rotation_in(made[TF])
    underfoot = level_points[(np.hypot(*level_points.T[:2]) < 0.5) & (level_points[:, 2] < 0)]
    assert np.median(underfoot[:, 2]) == pytest.approx(-1.5, rel=0.05)
    upright = lite(room, 1.5, up="level").laser_scan().ranges
    assert np.nanmedian(np.abs(made[SCAN].ranges / upright - 1)) < 0.05


@pytest.mark.parametrize("make", [image, compressed])
def test_a_raw_fisheye_frame_gives_the_panoramas_scan_and_colours(lite, room, make):
    lenses = camera()
    message = make(photograph(room, lenses))
    with pytest.raises(InputError, match="dual-fisheye"):
        convert(lite, message)
    with Engine("panolite", "cpu", lenses=lenses) as engine:
        made, _ = convert(engine, message)
    assert np.nanmedian(np.abs(made[SCAN].ranges / lite(room, 1.5).laser_scan().ranges - 1)) < 0.03
    points, colours = cloud_of(made[POINTS])
    expected = sphere.look_up(
        cv2.resize(room, lite.card.input_size, interpolation=cv2.INTER_AREA), points[:, None][::9]
    )
    assert np.abs(colours[::9] - expected[:, 0]).mean() < 5


def test_a_silent_imu_is_a_warning(lite, room):
    made, status = convert(lite, image(room), Imu())
    assert status.level == Level.WARN and "no IMU reading" in status.text
    assert np.isfinite(made[SCAN].ranges).any()


def assert_nothing_seen(made, status):
    assert status.level == Level.ERROR and "cannot be measured" in status.text
    assert len(made[SCAN].ranges) == 360 and np.isnan(made[SCAN].ranges).all()
    assert np.isnan(made[DEPTH].data.view("<f4")).all() and made[POINTS].width == 0


def test_a_covered_lens_is_not_free_space(lite, room):
    made, status = convert(lite, image(np.zeros_like(room)))
    assert_nothing_seen(made, status)
    assert [marker.action for marker in made[LAYOUT].markers] == [3]  # DELETEALL


def test_depth_with_no_floor_to_scale_by_is_not_sent_as_metres(room):
    with Engine("panolite", "cpu") as engine:
        flat = {"depth": np.ones((1, *engine.card.input_size[::-1]), np.float32)}
        engine.card = replace(engine.card, outputs={"depth": "relative"})
        engine.tracker = lambda height: lambda picture: Scene(engine.card, flat, height)
        assert_nothing_seen(*convert(engine, image(room)))


def test_only_the_wanted_topics_are_made_and_a_frozen_camera_gives_none(lite, room):
    converter = Converter(lite, Settings(1.5), new)
    made, _ = converter.convert(converter.read(image(room, stamp=0, frame=""), START), [SCAN])
    assert list(made) == [TF, SCAN]
    assert (stamp_of(made[SCAN]), made[SCAN].header.frame_id) == (START, "camera_level")
    with pytest.raises(InputError, match="frozen"):
        converter.convert(converter.read(image(room), START), [SCAN])


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (Settings(), "camera's height"),
        (Settings(150), "height must be"),
        (Settings(1, scan_options={"beams": 0}), "beams"),
        (Settings(1, scan_options={"band": (1, -1)}), "band"),
        (Settings(1, call_options={"up": "sideways"}), "up must be"),
    ],
)
def test_wrong_settings_are_refused_before_any_picture(lite, settings, cause):
    with pytest.raises(InputError, match=cause):
        Converter(lite, settings, new)


def test_parameters_are_taken_as_people_type_them():
    assert parameters.checked("camera_height", 1) == 1
    assert parameters.checked("band", [-0.3, 0.1]) == (-0.3, 0.1)
    for name, value in (("camera_height", "0,4"), ("camera_height", True), ("beams", 1.5), ("band", [1.0])):
        with pytest.raises(InputError, match=f"the parameter {name} is"):
            parameters.checked(name, value)
