"""Masks: the part of a frame to ignore, such as the robot's own body. Zero or transparent is unseen."""

import os
from dataclasses import dataclass, field
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from .. import files
from ..errors import InputError
from . import decoding
from .resizing import Size, resize

#: A file, or an array: [H, W] of any type, or [H, W, C] whose last channel is alpha if C is 2 or 4.
MaskSource = files.PathLike | ArrayLike

#: JPEG smears a mask's black by a few levels, so in such a file anything this dark counts as zero.
_JPEG_BLACK = 48
_SHAPE_TOLERANCE = 0.03


def read_mask(source: MaskSource) -> NDArray:
    """[H, W] bool, true where the camera sees. It is read-only, so that its resized forms can be remembered."""
    if isinstance(source, np.ndarray) and _is_finished(source):
        return source
    if isinstance(source, str | os.PathLike):
        name, seen = str(source), _from_file(source)
    else:
        name, seen = "the mask", _from_array(np.asarray(source))
    if not seen.any():
        raise InputError(f"{name} hides everything: zero or transparent is unseen, and the rest is kept")
    seen.flags.writeable = False
    return seen


def _is_finished(mask: NDArray) -> bool:
    return mask.dtype == bool and mask.ndim == 2 and mask.flags.owndata and not mask.flags.writeable


def _from_array(values: NDArray) -> NDArray:
    if values.dtype.kind not in "buif" or values.ndim not in (2, 3) or (values.ndim == 3 and values.shape[2] > 4):
        raise InputError(f"expected a mask of numbers of shape [H, W]; got {values.dtype} {list(values.shape)}")
    if values.ndim == 2:
        return values > 0
    if values.shape[2] in (2, 4):
        return _combine(values[..., :-1].max(axis=2) > 0, values[..., -1] > 0)
    return values.max(axis=2) > 0


def _from_file(path: files.PathLike) -> NDArray:
    data = decoding.read_file(path)
    header = decoding.read_header(data, str(path))
    if header.has_deep_grey:  # eight bits would turn its ones into zeros
        return decoding.decode_with_opencv(data, cv2.IMREAD_ANYDEPTH, str(path)) > 0
    rgb, opaque = decoding.decode(data, header)
    lit = rgb.max(axis=2) > (_JPEG_BLACK if header.format == "JPEG" else 0)
    return lit if opaque is None else _combine(lit, opaque)


def _combine(lit: NDArray, opaque: NDArray) -> NDArray:
    """Where anything is transparent, alpha alone is the mask: the rest may be a photograph, with blacks of its own."""
    return lit if opaque.all() else opaque


def check_shape(mask: NDArray, size: Size) -> None:
    """A mask may have any size, but must have the proportions of the frame that it lies over."""
    height, width = mask.shape
    if abs(width * size[1] / (height * size[0]) - 1) > _SHAPE_TOLERANCE:
        raise InputError(f"the mask is {width}x{height}, which is not the shape of the {size[0]}x{size[1]} picture")


def resize_mask(mask: NDArray, size: Size) -> NDArray:
    """[H, W] bool at `size` (width, height), not to be written to. A pixel that mixes in anything hidden is hidden."""
    if mask.shape[::-1] == size:
        return mask
    return _remembered(_ByIdentity(id(mask), mask), size) if _is_finished(mask) else _resized(mask, size)


def as_hidden(seen: NDArray) -> NDArray:
    """[H, W] uint8, 255 where unseen: the form to resample, after which whatever is not zero is unseen."""
    return np.logical_not(seen).view(np.uint8) * np.uint8(255)


def _resized(mask: NDArray, size: Size) -> NDArray:
    return resize(as_hidden(mask), size) == 0


@dataclass(frozen=True)
class _ByIdentity:
    """A cache key. It holds the array, so that no other can take its address."""

    address: int
    mask: NDArray = field(compare=False)


@lru_cache(maxsize=4)
def _remembered(key: _ByIdentity, size: Size) -> NDArray:
    resized = _resized(key.mask, size)
    resized.flags.writeable = False
    return resized
