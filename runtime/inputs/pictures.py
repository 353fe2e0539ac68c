"""`Picture`, and the ways to get one: from a file, from encoded bytes or from an array."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from .. import files
from ..errors import InputError
from . import decoding, masks, tags
from .decoding import MAX_HEIGHT as MAX_HEIGHT
from .decoding import MAX_WIDTH as MAX_WIDTH
from .resizing import Size, resize

SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp", ".hdr", ".insp"}

#: Degrees across, or (across, down).
FieldOfView = float | tuple[float, float]


@dataclass(frozen=True)
class Picture:
    """Pixels, with what is known of where they lie on the sphere.

    Attributes:
        pixels: [H, W, 3] uint8, RGB unless `bgr`.
        up: the world's up in the camera's frame, if the caller knows it.
        window: the part of the sphere that they cover; None for all of it.
        time: the frame's own timestamp in seconds.
        tagged_up: up according to the file's pose tags. Cameras often leave them at zero, so it is a first guess.
        mask: [h, w] of any size, laid over `pixels`. Zero or false is unseen.
    """

    pixels: NDArray
    up: ArrayLike | None = None
    window: tags.Window | None = None
    bgr: bool = False
    time: float | None = None
    tagged_up: NDArray | None = None
    mask: NDArray | None = None

    def at(self, size: Size, filter_name: str = "area") -> NDArray:
        """The whole sphere as RGB at `size` (width, height), black where the picture does not reach."""
        if self.window is None:
            pixels = resize(self.pixels, size, filter_name)
        else:
            rows, columns = self.window.indices(size)
            pixels = np.zeros((size[1], size[0], 3), np.uint8)
            pixels[np.ix_(rows, columns)] = resize(self.pixels, (len(columns), len(rows)), filter_name)
        return cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_BGR2RGB) if self.bgr else pixels

    def seen(self, size: Size) -> NDArray | None:
        """[H, W] bool over the whole sphere, false where it is cropped or masked; None if nothing is."""
        if self.mask is None:
            return None if self.window is None else self.window.mask(size)
        if self.window is None:
            return masks.resize_mask(self.mask, size)
        rows, columns = self.window.indices(size)
        seen = np.zeros(size[::-1], bool)
        seen[np.ix_(rows, columns)] = masks.resize_mask(self.mask, (len(columns), len(rows)))
        return seen

    def masked(self, mask: masks.MaskSource | None) -> "Picture":
        """The same picture, with what `mask` hides unseen too."""
        if mask is None:
            return self
        seen = masks.read_mask(mask)
        masks.check_shape(seen, self.pixels.shape[1::-1])
        if self.mask is not None:
            seen = self.mask & masks.resize_mask(seen, self.mask.shape[::-1])
        return replace(self, mask=seen)


def as_picture(
    source: Any, bgr: bool = False, fov: FieldOfView | None = None, *, width: int | None = None, lenses: Any = None
) -> Picture:
    """Read a path, decode bytes or wrap an array, and check that it is a panorama."""
    if isinstance(source, str | os.PathLike):
        return read_picture(source, fov, width=width, lenses=lenses)
    if isinstance(source, decoding.Bytes):
        return decode_picture(source, fov, width=width, lenses=lenses)
    picture = source if isinstance(source, Picture) else Picture(source)
    pixels = picture.pixels
    if not isinstance(pixels, np.ndarray):
        if not hasattr(pixels, "__array__") and not isinstance(pixels, Image.Image):
            raise InputError(f"expected an array or a path; got {type(pixels).__name__}")
        pixels = np.asarray(pixels)
    check_frame(pixels.shape, pixels.dtype)
    window = picture.window if fov is None else tags.Window.centred(fov, pixels.shape[1::-1])
    if window is None:
        _check_panorama(pixels, "the frame")
    return replace(picture, pixels=pixels, window=window, bgr=picture.bgr or bgr, mask=None).masked(picture.mask)


def read_picture(
    path: files.PathLike, fov: FieldOfView | None = None, *, width: int | None = None, lenses: Any = None
) -> Picture:
    """Decode a file; see `decode_picture`."""
    return decode_picture(decoding.read_file(path), fov, width=width, lenses=lenses, name=str(path))


def decode_picture(
    data: decoding.Bytes,
    fov: FieldOfView | None = None,
    *,
    width: int | None = None,
    lenses: Any = None,
    max_pixels: int | None = None,
    name: str = "the picture",
) -> Picture:
    """Decode the bytes of a picture file, the right way up, with its GPano pose and crop."""
    data = bytes(data)
    header = decoding.read_header(data, name)
    decoding.check_size(header.size, name, max_pixels)
    found = tags.read_gpano(header.xmp, Path(name))
    shrink = max([1] + [n for n in (2, 4, 8) if width and max(header.size) >= 2 * n * width])
    pixels, opaque = decoding.decode(data, header, shrink)
    size = pixels.shape[1], pixels.shape[0]
    window = tags.window(found, size, Path(name)) if fov is None else tags.Window.centred(fov, size)
    if window is None:
        _check_panorama(pixels, name)
    return Picture(pixels, window=window, tagged_up=tags.up(found, Path(name)), mask=opaque)


def decode(path: Path, flags: int) -> NDArray:
    return decoding.decode_with_opencv(decoding.read_file(path), flags, str(path))


def check_frame(shape: tuple[int, ...], dtype: Any) -> None:
    if np.dtype(dtype) != np.uint8 or len(shape) != 3 or shape[2] != 3 or 0 in shape:
        raise InputError(f"expected a uint8 frame of shape [H, W, 3]; got {dtype} {list(shape)}")
    decoding.check_size((shape[1], shape[0]), "the frame")


_ROW, _COLUMN = (np.indices((16, 32)).reshape(2, -1) + 0.5) / 16
_FROM_LENS = 2 * np.hypot(_ROW - 0.5, _COLUMN % 1 - 0.5)
_OUTSIDE_LENSES = _FROM_LENS > 1.06
_LENS_POLES = (_FROM_LENS < 0.9) & (np.abs(_ROW - 0.5) > 0.3)


def _check_panorama(pixels: NDArray, name: str) -> None:
    height, width = pixels.shape[:2]
    if abs(width - 2 * height) > 1:
        raise InputError(
            f"{name} is {width}x{height}, but a full panorama is 2:1; if it is cropped, state its field of view"
        )
    # Two discs on black: dark all round them, yet lit where they come near the top and the bottom.
    lit = pixels[(_ROW * height).astype(int), (_COLUMN * width / 2).astype(int), 1] > 28
    if lit[_OUTSIDE_LENSES].mean() < 0.08 and lit[_LENS_POLES].mean() > 0.4:
        raise InputError(f"{name} is a raw dual-fisheye picture: stitch it to equirectangular first")
