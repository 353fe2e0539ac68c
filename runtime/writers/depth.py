"""Depth maps as NumPy files and as 16-bit PNGs, in which zero means unknown."""

import io

import cv2
import numpy as np
from numpy.typing import NDArray

from .prediction import Prediction


def npy(prediction: Prediction) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, prediction.require_depth())
    return buffer.getvalue()


def png16(values: NDArray) -> bytes:
    """Values that 16 bits cannot hold are written as unknown, never as a wrong distance."""
    rounded = np.rint(values)
    return cv2.imencode(".png", np.where((rounded > 0) & (rounded < 2**16), rounded, 0).astype(np.uint16))[1].tobytes()


def millimetres(prediction: Prediction) -> bytes:
    return png16(prediction.require_depth() * 1000)


def relative(prediction: Prediction) -> bytes:
    depth = prediction.require_depth()
    return png16(depth * (65535 / np.nanmax(depth, initial=1e-12)))
