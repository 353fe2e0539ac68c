"""Video files, through PyAV: their frames, times and spherical tags, and whether they are whole."""

import mmap
import re
import struct
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .. import files
from ..errors import InputError
from . import decoding, tags
from .resizing import resize, shrink_factor

if TYPE_CHECKING:
    from av import VideoFrame
    from av.container import InputContainer

#: [H, W, 3] uint8 frames, each with its time in seconds.
Frames = Generator[tuple[NDArray, float], None, None]

#: FFmpeg goes by a file's contents, and among its other formats are playlists that open further files and addresses.
_CONTAINERS = "mov,matroska,avi,mpegts,mpeg,flv,asf,h264,hevc,mjpeg,jpeg_pipe,yuv4mpegpipe,gif"
#: A file may end this long before the time that its header gives, or two frames if that is longer.
_END_SLACK_S = 0.25
#: When sampling, it is quicker to jump than to decode this many seconds.
_JUMP_S = 3


class Movie:
    """A video file. It is open only while frames are being drawn from it."""

    def __init__(self, path: files.PathLike) -> None:
        self._path = files.existing(path)
        self.name = str(path)
        with self._opened() as container:
            stream = container.streams.video[0]
            decoding.check_size((stream.codec_context.width, stream.codec_context.height), self.name)
            self.fps = float(stream.average_rate or stream.guessed_rate or 30)
            self._seconds = (container.duration or 0) / 1e6
            self.count = stream.frames or round(self._seconds * self.fps) or None
            if container.format.name == "avi":  # FFmpeg shortens its duration to what is left of the file
                self._seconds = stream.frames / self.fps
            self._matroska_xml = {key.lower(): text for key, text in stream.metadata.items()}.get("spherical-video", "")

    @cached_property
    def tags(self) -> tags.Tags:
        """FFmpeg attaches the container's spherical metadata to each frame, but leaves out version 1's crop."""
        with self._opened() as container:
            frame = next(self._decode(container), None)
            found = [frame and frame.side_data.get(kind) for kind in ("SPHERICAL", "STEREO3D")]
            spherical, stereo = (None if data is None else bytes(data) for data in found)
        xml = self._matroska_xml.encode() or self._mp4_xml()
        return tags.from_video(xml, spherical, stereo, self.name)

    def frames(self, width: int | None = None) -> Frames:
        """Every frame as RGB, no larger than an area resize to `width` needs. Raises at damage or an early end."""
        with self._opened() as container:
            for index, frame in enumerate(self._decode(container)):
                rgb = _upright_rgb(frame)
                size = rgb.shape[1], rgb.shape[0]
                shrink = shrink_factor(size, width) if tags.is_full_sphere(size) and not self.tags.stereo else 1
                seconds = index / self.fps if frame.time is None else frame.time
                yield resize(rgb, (size[0] // shrink, size[1] // shrink)), seconds

    def sample(self, count: int) -> Iterator[NDArray]:
        """At most `count` RGB frames, spread evenly over it."""
        with self._opened() as container:
            start = (container.start_time or 0) / 1e6
            frames, reached = self._decode(container), start
            for target in start + np.arange(count) * self._seconds / count:
                if target > reached + _JUMP_S:
                    container.seek(int(target * 1e6))
                    frames = self._decode(container)
                frame = next((each for each in frames if each.time is None or each.time >= target), None)
                if frame is None:
                    return
                reached = frame.time or reached
                yield _upright_rgb(frame)

    @contextmanager
    def _opened(self) -> Iterator["InputContainer"]:
        import av

        address = f"file:{self._path.resolve()}"  # so that FFmpeg cannot take the start of a name for a protocol
        options: dict[str, Any] = {"container_options": {"format_whitelist": _CONTAINERS}}
        try:
            try:
                container = av.open(address, "r", **options)
            except UnicodeDecodeError:  # a title that is not UTF-8, which only the PyAV of Python 3.10 trips over
                options["metadata_errors"] = "ignore"
                container = av.open(address, "r", **options)
        except PermissionError as error:
            raise InputError(f"{self.name}: {error.strerror}") from error
        except (av.FFmpegError, ValueError) as error:
            raise InputError(f"{self.name} cannot be opened as video: it is cut short, damaged or not one") from error
        with container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise InputError(f"{self.name} cannot be opened as video: it has no pictures that FFmpeg can decode")
            yield container

    def _decode(self, container: "InputContainer") -> Iterator["VideoFrame"]:
        import av

        stream = container.streams.video[0]
        if not stream.codec_context.is_open:
            stream.codec_context.thread_type = "AUTO"
        reached = 0.0
        try:
            for packet in container.demux():  # every stream's, since sound may go on after the pictures
                stamp = packet.dts if packet.pts is None else packet.pts
                if stamp is not None:
                    reached = max(reached, float((stamp + (packet.duration or 0)) * packet.time_base))
                if packet.stream is not stream:
                    continue
                frames = stream.decode(packet)
                if packet.is_corrupt or any(frame.is_corrupt for frame in frames):
                    raise InputError(f"{self.name} is cut short or damaged at {reached:.1f} s")
                yield from frames
        except av.FFmpegError as error:
            raise InputError(f"{self.name} is cut short or damaged at {reached:.1f} s") from error
        if reached < self._seconds - max(_END_SLACK_S, 2 / self.fps):
            raise InputError(f"{self.name} is cut short: it ends at {reached:.1f} s of {self._seconds:.1f} s")

    def _mp4_xml(self) -> bytes:
        """Version 1's XML, which lies somewhere in an MP4 file's `moov` box."""
        with self._path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            start = 0
            while start + 16 <= len(data):
                length, kind, long_length = struct.unpack_from(">I4sQ", data, start)
                length = long_length if length == 1 else length
                if kind == b"moov":
                    pattern = re.compile(rb"<rdf:SphericalVideo.{0,8000}?</rdf:SphericalVideo>", re.DOTALL)
                    match = pattern.search(data, start, start + length)
                    return match[0] if match else b""
                if length < 8:
                    break
                start += length
        return b""


def _upright_rgb(frame: "VideoFrame") -> NDArray:
    rgb = frame.to_ndarray(format="rgb24")
    turns = round(frame.rotation / 90) % 4
    return np.ascontiguousarray(np.rot90(rgb, turns)) if turns else rgb
