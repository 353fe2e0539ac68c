"""The one resize that training, calibration and serving share."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

Size = tuple[int, int]

FILTERS: dict[str, Callable[[NDArray, Size], NDArray]] = {
    "area": lambda pixels, size: cv2.resize(pixels, size, interpolation=cv2.INTER_AREA),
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
