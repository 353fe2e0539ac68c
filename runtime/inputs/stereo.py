"""Stereo panoramas, which hold one eye above or beside the other."""

import cv2
import numpy as np
from numpy.typing import NDArray

from .tags import LEFT_RIGHT, TOP_BOTTOM

#: How alike two halves must be to count as eyes. The halves of a room can be, if it looks the same after a half turn.
_LIKENESS = {TOP_BOTTOM: 0.6, LEFT_RIGHT: 0.8}


def first_eye(pixels: NDArray, packing: str) -> NDArray:
    """The top or the left half, as a view."""
    height, width = pixels.shape[:2]
    return pixels[: height // 2] if packing == TOP_BOTTOM else pixels[:, : width // 2]


def find_packing(thumbnail: NDArray) -> str | None:
    """How the eyes of an untagged picture are packed, from a grey [64, 128] thumbnail; None if it has only one.

    Eyes differ by shifts along the rows, so the changes from row to row are what they share.
    """
    coarse = cv2.resize(thumbnail, (32, 64), interpolation=cv2.INTER_AREA).astype(np.float32)
    changes = coarse[1:] - coarse[:-1]
    changes -= cv2.reduce(changes, 1, cv2.REDUCE_AVG)  # a band that runs all the way round says nothing
    halves = {TOP_BOTTOM: (changes[:31], changes[32:]), LEFT_RIGHT: (changes[:, :16], changes[:, 16:])}
    for packing, (first, second) in halves.items():
        energy = cv2.norm(first) * cv2.norm(second)
        if np.vdot(first, second) > _LIKENESS[packing] * energy + 1:
            return packing
    return None
