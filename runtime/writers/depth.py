"""Depth maps as NumPy files and as 16-bit PNGs, in which zero means unknown."""

import io

import cv2
import numpy as np
from numpy.typing import NDArray

from .subject import Subject


def npy(subject: Subject) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, subject.require_depth())
    return buffer.getvalue()


def png16(values: NDArray) -> bytes:
    """Values that 16 bits cannot hold are written as unknown, never as a wrong distance."""
    rounded = np.rint(values)
    return cv2.imencode(".png", np.where((rounded > 0) & (rounded < 2**16), rounded, 0).astype(np.uint16))[1].tobytes()


def millimetres(subject: Subject) -> bytes:
    return png16(subject.require_depth() * 1000)


def relative(subject: Subject) -> bytes:
    depth = subject.require_depth()
    return png16(depth * (65535 / np.nanmax(depth, initial=1e-12)))
