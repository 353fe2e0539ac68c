"""`Video`: the frames of a file or of a live camera, as `Picture`s."""

import time
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import cv2
from numpy.typing import NDArray

from .. import files
from ..errors import InputError
from . import projections
from .lenses import Lenses
from .movies import Frames, Movie
from .pictures import FieldOfView, Picture
from .tags import Tags

SUFFIXES = {".mp4", ".mov", ".mkv", ".avi", ".webm", ".m4v", ".insv"}


class Video:
    """The frames of a file or a camera, as `Picture`s with their times. A camera can be read once.

    Args:
        source: a file, a camera's number, or a GStreamer pipeline that ends in `appsink`.
        fov, width, lenses: as for `decode_picture`.

    Attributes:
        name: what to call it in a message.
        live: whether it is a camera.
        fps: frames a second.
        count: how many frames it says that it has, or None.
    """

    def __init__(
        self,
        source: files.PathLike | int,
        fov: FieldOfView | None = None,
        *,
        width: int | None = None,
        lenses: Lenses | files.PathLike | None = None,
    ) -> None:
        self._fov, self._width = fov, width
        self._lenses = None if lenses is None else Lenses.read(lenses)
        if isinstance(source, int) or (isinstance(source, str) and is_pipeline(source)):
            self._source: _Camera | Movie = _Camera(source)
        else:
            self._source = Movie(source)
            if lenses is None and Path(source).suffix.lower() == ".insv":
                raise projections.needs_lenses(str(source), "an Insta360 camera's raw dual-fisheye video")
        self.live = isinstance(self._source, _Camera)
        self.name, self.fps, self.count = self._source.name, self._source.fps, self._source.count

    def __iter__(self) -> Iterator[Picture]:
        """The first clear frame decides the projection, so that a fade or a dark spell cannot change it."""
        projection, decided_for = projections.Projection(), None
        picture = None
        with closing(self._source.frames(self._width)) as frames:
            for pixels, seconds in frames:
                if pixels.shape != decided_for:
                    contrast = projections.thumbnail(pixels).std()
                    if contrast > projections.BLANK_CONTRAST:
                        projection = self._recognise(pixels)
                    if contrast > projections.CLEAR_CONTRAST:
                        decided_for = pixels.shape
                up = None if self._lenses else self._source.tags.up
                picture = Picture(pixels, bgr=self.live, time=seconds, tagged_up=up, lenses=self._lenses)
                yield picture.unpacked(projection)
        if picture is None:
            raise InputError(f"{self.name} has no frames that can be read")

    def _recognise(self, pixels: NDArray) -> projections.Projection:
        if self._lenses is None:
            return projections.recognise(pixels, self.name, self._fov, self._source.tags)
        projections.check_raw(pixels, self._lenses, self.name)
        return projections.Projection()


def is_pipeline(text: str) -> bool:
    """Whether this is a GStreamer pipeline, and not the name of a file."""
    return "!" in text and text.rpartition("!")[2].split()[:1] == ["appsink"]


class _Camera:
    """A live source, through OpenCV."""

    def __init__(self, source: int | str) -> None:
        if isinstance(source, int):
            self.name, self._capture = f"camera {source}", cv2.VideoCapture(source)
        elif cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
            self.name, self._capture = "the GStreamer pipeline", cv2.VideoCapture(source, cv2.CAP_GSTREAMER)
        else:
            raise InputError("this OpenCV was built without GStreamer, as PyPI's is: use JetPack's or your system's")
        if not self._capture.isOpened():
            raise InputError(f"{self.name} cannot be opened as video")
        rate = self._capture.get(cv2.CAP_PROP_FPS)
        self.fps = rate if rate > 0 else 30.0
        self.count: int | None = None
        self.tags = Tags()

    def frames(self, width: int | None) -> Frames:
        """BGR frames at the camera's own size, with the driver's timestamps or else the time since the first."""
        started = None
        try:
            while (frame := self._capture.read()[1]) is not None:
                now = time.monotonic()
                started = started or now
                stamp_ms = self._capture.get(cv2.CAP_PROP_POS_MSEC)
                yield frame, stamp_ms / 1000 if stamp_ms > 0 else now - started
        finally:
            self._capture.release()
