"""`panoexport ros` against a real rclpy, over DDS, in a network namespace of its own."""

import itertools
import os
import pickle
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from helpers import ROOT, degrees_between, lean, refused, save_picture
from ros_helpers import SECOND, START, STORE, cloud_of, compressed, image, imu, rotation_in, transforms
from tools_for_ci import require

from panoexport.apps.ros import parameters
from panoexport.apps.ros.messages import DEPTH, DIAGNOSTICS, IMAGE_TYPE, LAYOUT, POINTS, SCAN, TF, TYPES, Level
from panoexport.apps.ros.stamps import stamp_of
from panoexport.runtime.geometry import sphere

WITH_ROS = ROOT / ".ci/with-ros"
PACKAGE = ROOT / "examples/ros/panoexport_ros"
NODE = "panoexport", "ros", "panolite"
PATIENCE = 60


class Ros:
    """This end of `ros_bridge.py`."""

    def __init__(self, process):
        self._process = process
        # Seconds apart, so that no frame is filtered with the one before it.
        self.stamps = itertools.count(START, 10 * SECOND)

    def call(self, method, *arguments):
        pickle.dump((method, arguments), self._process.stdin)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)

    def publish(self, topic, message):
        self.call("publish", topic, message.__msgtype__, bytes(STORE.serialize_cdr(message, message.__msgtype__)))

    def subscribe(self, *topics):
        for topic in topics:
            self.call("subscribe", topic, TYPES[topic])

    def take(self, topic, seconds):
        data = self.call("take", topic, seconds)
        return None if data is None else STORE.deserialize_cdr(data, TYPES[topic])

    def answer(self, send, topic, accept=lambda message: True):
        """The first accepted message on `topic` that answers `send(stamp)`, which is repeated: sensor QoS may drop."""
        first, deadline = next(self.stamps), time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            send(next(self.stamps))
            while message := self.take(topic, 0.4):
                headed = getattr(message, "transforms", None) or getattr(message, "markers", None) or [message]
                if stamp_of(headed[0]) > first and accept(message):
                    return message
        raise AssertionError(f"nothing came on {topic}: {self.call('finish', True)}")

    def status(self, send, text):
        return self.answer(send, DIAGNOSTICS, lambda message: text in message.status[0].message).status[0]


@pytest.fixture
def ros():
    require((ROOT / ".venv-ros/.ready").exists(), "setup-ros")
    command = WITH_ROS, "python", ROOT / "tests/ros_bridge.py"
    environment = os.environ | {"FASTRTPS_DEFAULT_PROFILES_FILE": str(PACKAGE / "config/fastdds_large_images.xml")}
    with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        yield Ros(process)
        process.kill()


@pytest.fixture(scope="module")
def frame(room):
    return cv2.resize(room, (512, 256), interpolation=cv2.INTER_AREA)


def test_from_a_camera_to_every_topic(ros, lite, room):
    frame = cv2.resize(room, (1920, 960))
    settings = "-p", "camera_height:=1.5", "-p", "up:=level", "-r", "image:=/pano/image_raw"
    ros.call("start", [*NODE, "--ros-args", *settings])
    scene = lite(frame, 1.5, up="level")
    sent = []

    def camera(pixels=frame[..., ::-1], **changes):
        def send(stamp):
            sent.append(stamp)
            ros.publish("/pano/image_raw", image(pixels, stamp, **{"encoding": "bgr8", "padding": 4} | changes))

        return send

    ros.subscribe(DIAGNOSTICS, TF)
    idle = ros.status(camera(), "nothing subscribes")
    assert {pair.key: pair.value for pair in idle.values}["measured"] == "0"

    ros.subscribe(SCAN, POINTS, DEPTH, LAYOUT)
    scan = ros.answer(camera(), SCAN)
    assert stamp_of(scan) in sent and scan.header.frame_id == "pano_level"
    np.testing.assert_allclose(scan.ranges, scene.laser_scan().ranges, rtol=1e-4)
    depth = ros.answer(camera(), DEPTH)
    assert (depth.encoding, depth.header.frame_id) == ("32FC1", "pano")
    np.testing.assert_allclose(depth.data.view("<f4"), scene.depth.ravel(), rtol=1e-4)
    np.testing.assert_allclose(cloud_of(ros.answer(camera(), POINTS))[0], scene.points(), atol=1e-3)
    assert len(ros.answer(camera(), LAYOUT).markers[0].points) == 6 * len(scene.layout.corners)
    np.testing.assert_allclose(rotation_in(ros.answer(camera(), TF)), np.eye(3))
    assert ros.call("reliabilities", "/scan") == ros.call("reliabilities", "/pano/image_raw") == ["BEST_EFFORT"]

    assert ros.status(camera(step=7), "bad message").level == Level.ERROR
    not_text = bytes(STORE.serialize_cdr(image(frame[:2, :4]), IMAGE_TYPE)).replace(b"pano", b"\xff\xfe\xfd\xfc")
    ros.call("publish", "/pano/image_raw", IMAGE_TYPE, not_text)
    assert ros.status(camera(frame[:256, :300]), "300x256").level == Level.ERROR
    assert np.isnan(ros.answer(camera(frame * 0), SCAN).ranges).all()
    assert ros.status(camera(frame * 0), "cannot be measured").level == Level.ERROR
    assert np.isfinite(ros.answer(camera(), SCAN, lambda scan: not np.isnan(scan.ranges).all()).ranges).any()

    assert ros.status(lambda stamp: None, "no picture is arriving on /pano/image_raw").level == Level.STALE
    while ros.take(SCAN, 0):
        pass
    assert ros.take(SCAN, 1) is None
    code, output = ros.call("finish", True)
    assert code == 0 and "bad message" in output and "Traceback" not in output


def test_a_slow_node_takes_the_newest_picture(ros, frame):
    ros.call("start", [*NODE, "--ros-args", "-p", "camera_height:=1.5"])
    ros.subscribe(SCAN)
    small = frame[::4, ::4]
    ros.answer(lambda stamp: ros.publish("image", image(small, stamp)), SCAN)
    burst = [next(ros.stamps) for _ in range(200)]
    for stamp in burst:
        ros.publish("image", image(small, stamp))
    answered = []
    while burst[-1] not in answered:
        answered.append(stamp_of(ros.take(SCAN, PATIENCE)))
    assert answered == sorted(answered) and len(answered) < len(burst)


def test_the_ament_package_runs_with_an_imu_a_mask_and_compressed_images(ros, frame):
    build = "colcon", "build", "--paths", PACKAGE, "--cmake-args", "-DBUILD_TESTING=OFF"
    subprocess.run([WITH_ROS, *build], check=True, capture_output=True)
    installed = Path("install/panoexport_ros").resolve()
    share = installed / "share/panoexport_ros"
    assert (share / "launch/panoexport.launch.py").is_file() and (share / "rviz/panoexport.rviz").is_file()

    mask = np.full_like(frame, 255)
    mask[:, 64:192] = 0  # the left quarter
    settings = [
        *("--params-file", share / "config/panoexport.yaml"),
        *("-p", "camera_height:=1", "-p", "use_imu:=true", "-p", f"mask:={save_picture('mask.png', mask)}"),
        *("-r", "image:=/pano/compressed"),
    ]
    ros.call("start", [installed / "lib/panoexport_ros/node", "panolite", "--ros-args", *settings])
    ros.subscribe(SCAN, TF, DIAGNOSTICS)
    rng = np.random.default_rng(0)
    to_world, mounting = lean(rng, 10), lean(rng, 100)
    tilted = sphere.rotate(frame, to_world)

    def send(stamp):
        ros.publish("imu", imu(to_world @ mounting, stamp))
        ros.publish("/pano/compressed", compressed(tilted, stamp))

    assert ros.status(send, "/tf_static does not join").level == Level.WARN
    ros.publish("/tf_static", transforms(("pano", "imu", mounting)))
    ros.answer(send, TF, lambda tf: degrees_between(rotation_in(tf)[:, 2], to_world[2]) < 1e-3)
    ranges = ros.answer(send, SCAN).ranges
    assert np.isnan(ranges[250:290]).all() and np.isfinite(ranges[:180]).any()


@pytest.mark.parametrize(
    ("settings", "cause"),
    [((), "give the camera's height"), (("-p", "camera_height=1"), "ROS refused its arguments")],
)
def test_a_wrong_setting_ends_the_node_with_its_cause(ros, settings, cause):
    ros.call("start", [*NODE, "--ros-args", *settings])
    code, output = ros.call("finish", False)
    assert code == 1 and cause in output.splitlines()[-1] and "Traceback" not in output


def test_without_ros_the_command_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "rclpy", None)
    assert "source /opt/ros" in refused("ros", "panolite")
    assert "--ros-args -p camera_height:=" in refused("ros", "panolite", "--camera-height", "0.4")


def test_the_package_and_the_manual_name_real_parameters_and_topics():
    settings = yaml.safe_load((PACKAGE / "config/panoexport.yaml").read_text())["/**"]["ros__parameters"]
    assert all(parameters.checked(name, value) == value for name, value in settings.items())
    manual = (ROOT / "docs/ros.md").read_text()
    assert all(f"`{name}`" in manual for name in parameters.PARAMETERS)
    costmap = yaml.safe_load((PACKAGE / "config/nav2_costmaps.yaml").read_text())["local_costmap"]["local_costmap"]
    shown = yaml.safe_load(manual.split("```yaml")[1].split("```")[0])
    assert shown.items() <= costmap["ros__parameters"]["obstacle_layer"].items()
    displays = yaml.safe_load((PACKAGE / "rviz/panoexport.rviz").read_text())["Visualization Manager"]["Displays"]
    topics = {display["Topic"]["Value"] for display in displays if "Topic" in display}
    assert topics == {f"/{topic}" for topic in (SCAN, POINTS, DEPTH, LAYOUT)}
