"""Frames as an H.264 video in an MP4 file."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from fractions import Fraction

import cv2
from numpy.typing import NDArray


@contextmanager
def recording(path: str, fps: float) -> Iterator[Callable[[NDArray], None]]:
    """Yield a function that appends an [H, W, 3] RGB frame. A write that fails raises `OSError`."""
    import av

    # An absolute path, so that FFmpeg cannot take a name for a protocol.
    with av.open(os.path.abspath(path), "w", format="mp4") as container:
        rate = Fraction(fps).limit_denominator(1001)
        stream = container.add_stream("libx264", rate, {"preset": "ultrafast", "crf": "24"})
        encoder = stream.codec_context
        encoder.pix_fmt = "yuv420p"

        def append(rgb: NDArray) -> None:
            if not encoder.is_open:
                encoder.height, encoder.width = rgb.shape[:2]
            planes: NDArray = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")))

        yield append
        container.mux(stream.encode(None))
