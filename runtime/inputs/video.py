"""Reading video files and cameras, and writing preview videos."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2
from numpy.typing import NDArray

from .. import files
from ..errors import InputError, PanoexportError
from .pictures import Picture

SUFFIXES = {".mp4", ".mov", ".mkv", ".avi", ".webm", ".m4v"}


class Video:
    """The frames of a file, or of the camera with that number, as `Picture`s. It can be read once."""

    def __init__(self, source: Path | int) -> None:
        self.live = isinstance(source, int)
        self.name = f"camera {source}" if isinstance(source, int) else str(source)
        # An absolute path, so that FFmpeg cannot take a name for a protocol.
        self._capture = cv2.VideoCapture(source if isinstance(source, int) else str(files.existing(source).resolve()))
        if not self._capture.isOpened():
            raise InputError(f"{self.name} cannot be opened as video")
        self.fps = rate if (rate := self._capture.get(cv2.CAP_PROP_FPS)) > 0 else 30.0
        self.count = max(0, int(self._capture.get(cv2.CAP_PROP_FRAME_COUNT))) or None

    def __iter__(self) -> Iterator[Picture]:
        empty = True
        try:
            while (frame := self._capture.read()[1]) is not None:
                empty = False
                yield Picture(frame, bgr=True)
        finally:
            self._capture.release()
        if empty:
            raise InputError(f"{self.name} has no frames that can be read")


@contextmanager
def recording(path: Path, fps: float) -> Iterator[Callable[[NDArray], None]]:
    """Yield a function that appends an RGB frame to an MP4 file, which appears when the block ends."""
    with files.atomic(path) as scratch, ExitStack() as stack:
        writer = cv2.VideoWriter()
        stack.callback(writer.release)

        def append(rgb: NDArray) -> None:
            codec = cv2.VideoWriter.fourcc(*"mp4v")
            if not writer.isOpened() and not writer.open(str(scratch.resolve()), codec, fps, rgb.shape[1::-1]):
                raise PanoexportError(f"OpenCV cannot write {path}")
            writer.write(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR))

        yield append
