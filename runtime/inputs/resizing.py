"""The one resize that training, calibration and serving share."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

Size = tuple[int, int]

#: Averaging in two steps blurs a little more than in one, unless the second still shrinks this many times.
_AREA_MARGIN = 3.5


def halved(pixels: NDArray, size: Size, least_width: int = 0) -> NDArray:
    """The first steps of an area resize to `size`, stopping before the width falls below `least_width`.

    OpenCV halves ten times faster than it averages over other areas. Each axis is judged by itself, so that the
    filter stays separable.
    """
    while True:
        current = pixels.shape[1::-1]
        width, height = (side // 2 if _may_halve(side, target) else side for side, target in zip(current, size))
        if (width, height) == current or width < least_width:
            return pixels
        pixels = cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)


def _may_halve(side: int, target: int) -> bool:
    # An odd whole ratio stays exact. OpenCV is quick at it, and halving would add taps, and a kernel, to a front end.
    is_odd_multiple = side % (2 * target) == target
    return not is_odd_multiple and _can_shrink(side, 2, target, _AREA_MARGIN)


def _area(pixels: NDArray, size: Size) -> NDArray:
    pixels = halved(pixels, size)
    return pixels if pixels.shape[1::-1] == size else cv2.resize(pixels, size, interpolation=cv2.INTER_AREA)


def _can_shrink(side: int, factor: int, target: int, margin: float) -> bool:
    """Whether blocks of `factor` pixels tile `side`, and either tile the target's pixels or are well inside them."""
    return side % factor == 0 and (side % (factor * target) == 0 or side >= margin * factor * target)


def shrink_factor(size: Size, width: int | None) -> int:
    """1, 2, 4 or 8: how many times smaller a picture may be decoded if it is then area-resized to `width`."""
    if width is None:
        return 1
    allowed = (n for n in (8, 4, 2) if size[1] % n == 0 and _can_shrink(size[0], n, width, margin=1.5))
    return next(allowed, 1)


FILTERS: dict[str, Callable[[NDArray, Size], NDArray]] = {
    "area": _area,
    "opencv-bicubic": lambda pixels, size: cv2.resize(pixels, size, interpolation=cv2.INTER_CUBIC),
    "pillow-bicubic": lambda pixels, size: np.array(Image.fromarray(pixels).resize(size, Image.Resampling.BICUBIC)),
}


def resize(pixels: NDArray, size: Size, filter_name: str = "area") -> NDArray:
    """Bring [H, W, 3] uint8 or [H, W] float32 pixels to `size` (width, height)."""
    if pixels.shape[1::-1] == size:
        return pixels
    return FILTERS[filter_name](np.ascontiguousarray(pixels), size)


def filter_taps(source: int, target: int, filter_name: str) -> tuple[NDArray, NDArray]:
    """Measure a filter along one axis, by resizing impulses with it.

    Returns:
        Source indices [K, target] int64 and their weights [K, target] float32.
    """
    blocks = []
    for start in range(0, source, 512):
        impulses = np.eye(min(512, source - start), source, start, dtype=np.float32)
        blocks.append(resize(impulses, (target, len(impulses)), filter_name))
    matrix = np.concatenate(blocks)  # [source, target]
    count = np.count_nonzero(matrix, axis=0).max()
    indices = np.argsort(matrix == 0, axis=0, kind="stable")[:count]
    return indices, np.take_along_axis(matrix, indices, axis=0)
