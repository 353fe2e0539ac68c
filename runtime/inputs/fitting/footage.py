"""A spread of frames from pictures, folders and videos, just as the camera sent them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from .. import decoding, video
from ..folders import require_pictures
from ..movies import Movie


def sample_frames(sources: Sequence[Path], count: int) -> Iterator[NDArray]:
    """At most `count` RGB frames [H, W, 3] of one size, spread over the sources."""
    paths = [path for source in sources for path in require_pictures(source)]
    chosen = np.unique(np.linspace(0, len(paths) - 1, count).round().astype(int))
    shape = None
    for path in (paths[index] for index in chosen):
        for frame in _frames(path, count // len(chosen)):
            shape = shape or frame.shape
            if frame.shape != shape:
                raise InputError(
                    f"{path} is {frame.shape[1]}x{frame.shape[0]}, but the frames before it are {shape[1]}x{shape[0]}"
                )
            yield frame
    if shape is None:
        raise InputError(f"{paths[0]} has no frames that can be read")


def mean_frame(frames: Sequence[NDArray]) -> NDArray:
    """The uint8 mean of frames of one shape."""
    return np.asarray(np.mean(frames, axis=0, dtype=np.float32).round(), np.uint8)


def _frames(path: Path, count: int) -> Iterator[NDArray]:
    if path.suffix.lower() in video.SUFFIXES:
        yield from Movie(path).sample(count)
    else:
        data = decoding.read_file(path)
        yield decoding.decode(data, decoding.read_header(data, str(path)))[0]
