"""Video files and cameras as sources of pictures."""

import os
import struct
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
from helpers import degrees_between

from panoexport.runtime import InputError
from panoexport.runtime.inputs.movies import Movie
from panoexport.runtime.inputs.resizing import resize
from panoexport.runtime.inputs.simulation import camera, photograph
from panoexport.runtime.inputs.video import Video


def record(path, frames, codec="mpeg4", times=None, metadata=None, sound_s=0, **options):
    with av.open(str(path), "w", container_options=options) as container:
        stream = container.add_stream(codec, rate=10, height=len(frames[0]), width=frames[0].shape[1], bit_rate=10**6)
        stream.metadata.update(metadata or {})
        if sound_s:
            sound = container.add_stream("pcm_s16le", rate=8000, layout="mono")
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound_s), np.int16), layout="mono")
            silence.sample_rate, silence.pts = 8000, 0
            container.mux(sound.encode(silence))
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame.pts = index if times is None else times[index]
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return Path(path)


@pytest.fixture(scope="module")
def walk(room):
    return [np.roll(resize(room, (256, 128)), 3 * n, axis=1) for n in range(40)]


def alike(picture, frame):
    return np.abs(picture.at((128, 64)).astype(int) - resize(frame, (128, 64))).mean() < 4


def test_frames_come_as_rgb_with_their_own_times(walk):
    pictures = list(Video(record("a.mkv", walk[:4], times=[0, 1, 5, 6]), width=128))
    assert [picture.time for picture in pictures] == pytest.approx([0, 0.1, 0.5, 0.6])
    assert all(picture.size == (128, 64) and alike(picture, frame) for picture, frame in zip(pictures, walk))


@pytest.mark.parametrize("name", [b"caf\xe9.mp4", b"concat:a.mp4", b"100%d.mp4"])
def test_a_name_is_only_a_name(name, walk):
    path = record("a.mp4", walk[:3]).rename(os.fsdecode(name))
    assert len(list(Video(path))) == 3


def test_a_title_that_is_not_utf_8_is_no_damage(walk):
    path = record("a.mkv", walk[:3], metadata={"title": "cafe"})
    path.write_bytes(path.read_bytes().replace(b"cafe", b"caf\xe9"))
    assert len(list(Video(path))) == 3


def test_a_playlist_is_not_followed(walk):
    record("other.mp4", walk[:3])
    Path("list.mp4").write_text("ffconcat version 1.0\nfile other.mp4\n")
    with pytest.raises(InputError, match="cannot be opened"):
        Video("list.mp4")


@pytest.mark.parametrize(
    ("name", "codec"), [("a.mp4", "mpeg4"), ("b.mp4", "h264"), ("a.mkv", "h264"), ("a.avi", "mpeg4"), ("a.webm", "vp8")]
)
def test_a_video_cut_short_is_an_error(name, codec, walk):
    path = record(name, walk, codec, **({"movflags": "faststart"} if name.endswith("mp4") else {}))
    assert len(list(Video(path))) == Video(path).count == 40
    data = path.read_bytes()
    with av.open(name) as container:
        between_frames = [packet.pos for packet in container.demux()][25]
    for length in (len(data) * 2 // 3, between_frames):
        path.write_bytes(data[:length])
        with pytest.raises(InputError, match="cut short"):
            list(Video(path))


@pytest.mark.parametrize("codec", ["mpeg4", "h264"])
def test_a_video_with_a_damaged_middle_is_an_error(codec, walk):
    data = bytearray(record("a.mp4", walk, codec).read_bytes())
    data[len(data) // 2 : len(data) // 2 + 4096] = bytes(4096)
    Path("a.mp4").write_bytes(data)
    with pytest.raises(InputError, match="damaged"):
        list(Video("a.mp4"))


def test_sound_may_go_on_after_the_pictures(walk):
    assert len(list(Video(record("a.mkv", walk[:5], sound_s=3)))) == 5


def test_a_fade_from_black_does_not_hide_what_a_video_is(walk):
    fade = [0, 0.05, 0.3, 1, 0]
    stereo = [
        (np.vstack([frame, np.roll(frame, 1, axis=1)]) * gain).astype(np.uint8) for frame, gain in zip(walk, fade)
    ]
    pictures = list(Video(record("stereo.mp4", stereo)))
    assert alike(pictures[3], walk[3]) and pictures[4].size == (256, 128)

    lenses = camera((512, 256))
    frame = photograph(walk[0], lenses)
    raw = record("raw.mp4", [(frame * gain).astype(np.uint8) for gain in fade])
    with pytest.raises(InputError, match="dual-fisheye"):
        list(Video(raw))
    with pytest.raises(InputError, match="Insta360"):
        Video(raw.rename("raw.insv"))
    assert alike(list(Video("raw.insv", lenses=lenses))[3], lenses.stitch(frame, (128, 64)))


def box(kind, *parts):
    body = b"".join(parts)
    return struct.pack(">I4s", len(body) + 8, kind) + body


def inject(path, parents, extra):
    """Append boxes to the last of some nested boxes of an MP4 file whose `moov` comes after its frames."""
    data = bytearray(path.read_bytes())
    start = data.rindex(b"moov") - 4
    for kind in parents:
        start = data.index(kind, start + 4) - 4
        (length,) = struct.unpack_from(">I", data, start)
        struct.pack_into(">I", data, start, length + len(extra))
    data[start + length : start + length] = extra
    path.write_bytes(data)
    return path


def version_1(**properties):
    required = {"Spherical": "true", "Stitched": "true", "StitchingSoftware": "x", "ProjectionType": "equirectangular"}
    inside = "".join(f"<GSpherical:{key}>{value}</GSpherical:{key}>" for key, value in (required | properties).items())
    return (
        '<rdf:SphericalVideo xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" '
        f'xmlns:GSpherical="http://ns.google.com/videos/1.0/spherical/">{inside}</rdf:SphericalVideo>'
    )


def with_version_1(frame, **properties):
    tag = box(b"uuid", bytes.fromhex("ffcc8263f8554a938814587a02521fdd"), version_1(**properties).encode())
    return inject(record("one.mp4", [frame]), [b"moov", b"trak"], tag)


def with_version_2(frame, stereo=0, pitch=0, roll=0, bounds=(0, 0, 0, 0), cubemap=False):
    """`bounds` are the shares cut from the top, the bottom, the left and the right."""
    pose = box(b"prhd", struct.pack(">4i", 0, 0, pitch << 16, roll << 16))
    equirectangular = box(b"equi", struct.pack(">5I", 0, *(int(share * 2**32) for share in bounds)))
    projection = box(b"proj", pose, box(b"cbmp", bytes(12)) if cubemap else equirectangular)
    tags = box(b"st3d", bytes([0, 0, 0, 0, stereo])) + box(b"sv3d", box(b"svhd", bytes(5)), projection)
    parents = [b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"mp4v"]
    return inject(record("two.mp4", [frame]), parents, tags)


def test_tags_say_which_eye_is_where_and_that_a_wide_screen_frame_is_whole(walk):
    eye, unlike = walk[0], walk[0][::-1] // 2  # only the tags can tell that these are two eyes
    above, beside = np.vstack([eye, unlike]), resize(np.hstack([eye, unlike]), (512, 288))
    makers = [
        lambda: with_version_1(above, StereoMode="top-bottom"),
        lambda: with_version_1(beside, StereoMode="left-right"),
        lambda: record("a.mkv", [above], metadata={"spherical-video": version_1(StereoMode="top-bottom")}),
        lambda: with_version_2(above, stereo=1),
        lambda: with_version_2(beside, stereo=2),
        lambda: with_version_1(resize(eye, (256, 144))),
        lambda: with_version_2(resize(eye, (256, 144))),
    ]
    for make in makers:
        (picture,) = Video(make())
        assert alike(picture, eye) and picture.window is None


def test_tags_give_the_crop_the_pose_and_the_projection(walk):
    band = walk[0][16:80]
    crop = {"CroppedAreaImageWidth": 256, "CroppedAreaImageHeight": 64, "CroppedAreaTop": 16, "CroppedAreaLeft": 0}
    crop |= {"FullPanoWidth": 256, "FullPanoHeight": 128}
    (first,) = Video(with_version_1(band, **{f"{key}Pixels": value for key, value in crop.items()}))
    (second,) = Video(with_version_2(band, pitch=30, roll=90, bounds=(0.125, 0.375, 0, 0)))
    assert first.window == second.window == (0, 0.125, 1, 0.5)
    assert first.tagged_up is None and degrees_between(second.tagged_up, (0.5, 0.75**0.5, 0)) < 1e-6
    with pytest.raises(InputError, match="tagged as 'cubemap'"):
        list(Video(with_version_2(walk[0], cubemap=True)))


@pytest.mark.parametrize("spacing", [1, 10])
def test_samples_are_spread_over_a_short_or_a_long_video(spacing):
    frames = [np.full((32, 64, 3), 6 * n, np.uint8) for n in range(40)]
    movie = Movie(record("a.mp4", frames, times=range(0, 40 * spacing, spacing)))
    assert [round(frame.mean() / 6) for frame in movie.sample(4)] == pytest.approx([0, 10, 20, 30], abs=1)
    assert len(list(movie.sample(100))) == 40


def test_cameras_and_pipelines_go_through_opencv(walk, monkeypatch):
    path, opened, open_file = record("a.avi", walk[:3]), [], cv2.VideoCapture
    monkeypatch.setattr(cv2, "VideoCapture", lambda *source: opened.append(source) or open_file(str(path)))
    pipeline = "thetauvcsrc ! decodebin ! videoconvert ! appsink drop=true"
    monkeypatch.setattr(cv2.videoio_registry, "hasBackend", lambda _: False)
    with pytest.raises(InputError, match="without GStreamer"):
        Video(pipeline)
    monkeypatch.setattr(cv2.videoio_registry, "hasBackend", lambda _: True)
    for source in (2, pipeline):
        video = Video(source)
        pictures = list(video)
        assert video.live and alike(pictures[2], walk[2])
        assert [picture.time for picture in pictures] == pytest.approx([0, 0.1, 0.2])
    assert opened == [(2,), (pipeline, cv2.CAP_GSTREAMER)]
