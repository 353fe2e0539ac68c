"""`predict` on bags, which needs no ROS."""

import sqlite3
from collections import defaultdict
from contextlib import closing
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from helpers import degrees_between, lean, run
from ros_helpers import SECOND, START, STORE, cloud_of, compressed, image, imu, rotation_in, transforms
from rosbags import rosbag2
from rosbags.convert import convert as convert_bag
from rosbags.highlevel import AnyReader

from panoexport.apps.ros import bags
from panoexport.apps.ros.messages import Level
from panoexport.apps.ros.stamps import stamp_of
from panoexport.runtime import InputError
from panoexport.runtime.geometry import sphere

STAMPS = [START + n * SECOND // 10 for n in range(3)]
TARGET = Path("out/drive.scans")


def record(messages, path="drive", storage=rosbag2.StoragePlugin.SQLITE3):
    """A bag of (topic, message), recorded a millisecond apart."""
    with rosbag2.Writer(path, version=9, storage_plugin=storage) as writer:
        kinds = {topic: message.__msgtype__ for topic, message in messages}
        connections = {topic: writer.add_connection(topic, kind, typestore=STORE) for topic, kind in kinds.items()}
        for n, (topic, message) in enumerate(messages):
            writer.write(connections[topic], START + SECOND + n * 10**6, STORE.serialize_cdr(message, kinds[topic]))
    return Path(path)


def played(path=TARGET):
    topics = defaultdict(list)
    with AnyReader([path]) as reader:
        for connection, _, data in reader.messages():
            topics[connection.topic].append(reader.deserialize(data, connection.msgtype))
    return topics


def as_mcap(messages):
    return record(messages, storage=rosbag2.StoragePlugin.MCAP)


def as_bare_mcap(messages):
    return as_mcap(messages) / "drive.mcap"


def as_humble(messages):
    """Humble stores no definitions of its messages."""
    path = record(messages)
    with closing(sqlite3.connect(path / "drive.db3")) as database:
        database.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version = 3")
    return path


def as_ros1(messages):
    convert_bag([record(messages, "ros2")], Path("drive.bag"), "sqlite3", 8, None, "file", None, None, (), (), (), ())
    return Path("drive.bag")


@pytest.fixture(scope="module")
def frame(room):
    return cv2.resize(room, (512, 256), interpolation=cv2.INTER_AREA)


@pytest.mark.parametrize("store", [record, as_humble, as_mcap, as_bare_mcap, as_ros1])
def test_every_kind_of_bag_gives_a_ros2_bag_of_scans(lite, frame, store):
    odometry = transforms(("/odom", "/pano", np.eye(3)), ("pano", "pano_level", np.eye(3)))
    source = store([("/tf", odometry), *(("/pano/image", image(frame, stamp, "/pano")) for stamp in STAMPS)])
    run("predict", "panolite", source, "-o", "out", "--camera-height", 1.5, "--up", "level")
    topics = played()
    assert set(topics) == {"/scan", "/tf", "/diagnostics"}
    assert [stamp_of(scan) for scan in topics["/scan"]] == STAMPS
    assert topics["/scan"][-1].scan_time == pytest.approx(0.1)
    np.testing.assert_allclose(topics["/scan"][-1].ranges, lite(frame, 1.5, up="level").laser_scan().ranges, rtol=1e-4)
    joints = [(each.header.frame_id, each.child_frame_id) for tf in topics["/tf"] for each in tf.transforms]
    assert joints == [("odom", "pano")] + [("pano", "pano_level")] * 3


def test_clouds_depth_and_an_imu(frame):
    rng = np.random.default_rng(0)
    to_world, mounting = lean(rng, 15), lean(rng, 90)
    record(
        [
            ("/front", compressed(sphere.rotate(frame, to_world))),
            ("/other", image(frame)),
            ("/imu", imu(to_world @ mounting)),  # recorded after the picture that it belongs to
            ("/tf_static", transforms(("pano", "imu", mounting))),
        ]
    )
    command = "predict", "panolite", "drive", "-o", "out", "--camera-height", 1.5
    assert "--topic one of its Image or CompressedImage topics: /front, /other" in run(*command, code=1).stderr
    run(*command, "--topic", "front", "--imu", "/imu", "--save", "scan,ply,npy,json")
    topics = played()
    assert degrees_between(rotation_in(topics["/tf"][0])[:, 2], to_world[2]) < 1e-3
    assert len(cloud_of(topics["/points"][0])[0]) > 1000
    assert topics["/depth/image"][0].encoding == "32FC1" and len(topics["/layout"][0].markers) == 2

    stored = yaml.safe_load((TARGET / "metadata.yaml").read_text())["rosbag2_bagfile_information"]
    qos = {each["topic_metadata"]["name"]: each["topic_metadata"] for each in stored["topics_with_message_count"]}
    assert yaml.safe_load(qos["/tf_static"]["offered_qos_profiles"])[0]["durability"] == 1  # transient local


def test_bad_frames_are_reported_and_the_rest_are_kept(lite, frame):
    pictures = image(frame, STAMPS[0], step=1), image(frame * 0, STAMPS[1]), image(frame, STAMPS[2])
    record([("/image", picture) for picture in pictures])
    warnings = run("predict", "panolite", "drive", "-o", "out", "--camera-height", 1.5).stderr
    assert "1 of 3 frames: bad message" in warnings and "1 of 3 frames: the picture cannot be measured" in warnings
    topics = played()
    assert [np.isnan(scan.ranges).all() for scan in topics["/scan"]] == [True, False]
    assert [each.status[0].level for each in topics["/diagnostics"]] == [Level.ERROR, Level.ERROR, Level.OK]


def test_only_our_own_bag_is_replaced(lite, frame):
    source = record([("/image", image(frame))])
    bags.convert(lite, source, TARGET, 1.5)
    bags.convert(lite, source, TARGET, 1.5, formats=["npy"])
    assert "/scan" not in played() and list(TARGET.parent.iterdir()) == [TARGET]
    (TARGET / "notes.txt").write_text("mine")
    for target in (TARGET, source):
        with pytest.raises(InputError, match="did not write"):
            bags.convert(lite, source, target, 1.5)
    assert (TARGET / "notes.txt").exists() and "/image" in played(source)


def cut_short(messages):
    path = as_bare_mcap(messages)
    path.write_bytes(path.read_bytes()[:5000])
    return path


@pytest.mark.parametrize(
    ("store", "width", "options", "cause"),
    [
        (cut_short, 512, {}, "cannot be read as a bag"),
        (record, 300, {}, "nothing on /image can be measured: .*300x256"),
        (record, 512, {"imu": "/imu"}, "has no Imu topic"),
        (record, 512, {"formats": ["svg"]}, "can save scan, ply, npy, json, but not svg"),
    ],
)
def test_a_bag_that_cannot_be_used_leaves_nothing(lite, frame, store, width, options, cause):
    with pytest.raises(InputError, match=cause):
        bags.convert(lite, store([("/image", image(frame[:, :width]))]), TARGET, 1.5, **options)
    assert not list(Path().glob("out/*"))
