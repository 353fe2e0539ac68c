"""Decoding pictures, checking frames, and bringing either to a network's size."""

import os
import re
import threading
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from .. import files
from ..errors import InputError, first_line
from . import tags
from .resizing import Size, resize

MAX_WIDTH, MAX_HEIGHT = 16384, 8192
SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp", ".hdr", ".insp"}
_MAX_BYTES = 2**31
_header_lock = threading.Lock()

#: Degrees across, or (across, down).
FieldOfView = float | tuple[float, float]


@dataclass(frozen=True)
class Picture:
    """Pixels, with what is known of where they lie on the sphere.

    Attributes:
        pixels: [H, W, 3] uint8, RGB unless `bgr`.
        up: the world's up in the camera's frame, if known.
        window: the part of the sphere that they cover; None for all of it.
    """

    pixels: NDArray
    up: ArrayLike | None = None
    window: tags.Window | None = None
    bgr: bool = False

    def at(self, size: Size, filter_name: str = "area") -> NDArray:
        """The whole sphere as RGB at `size` (width, height), black where the picture does not reach."""
        if self.window is None:
            pixels = resize(self.pixels, size, filter_name)
        else:
            rows, columns = self.window.indices(size)
            pixels = np.zeros((size[1], size[0], 3), np.uint8)
            pixels[np.ix_(rows, columns)] = resize(self.pixels, (len(columns), len(rows)), filter_name)
        return cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_BGR2RGB) if self.bgr else pixels


def as_picture(source: Any, bgr: bool = False, fov: FieldOfView | None = None) -> Picture:
    """Read a path or wrap an array, and check that it is a panorama."""
    if isinstance(source, str | os.PathLike):
        return read_picture(source, fov)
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
    return Picture(pixels, picture.up, window, picture.bgr or bgr)


def read_picture(path: files.PathLike, fov: FieldOfView | None = None) -> Picture:
    """Decode a file the right way up, with its GPano pose and crop. `fov` overrides the crop."""
    path = files.existing(path)
    found, is_hdr = _read_header(path)
    pixels = decode(path, cv2.IMREAD_UNCHANGED if is_hdr else cv2.IMREAD_COLOR)
    if is_hdr:
        pixels = _tone_map(pixels)
    size = pixels.shape[1], pixels.shape[0]
    window = tags.window(found, size, path) if fov is None else tags.Window.centred(fov, size)
    if window is None:
        _check_panorama(pixels, str(path))
    return Picture(cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB, dst=pixels), tags.up(found, path), window)


def decode(path: Path, flags: int) -> NDArray:
    try:
        pixels = cv2.imdecode(np.fromfile(path, np.uint8), flags)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise InputError(f"{path} could not be decoded: it is cut short or damaged")
    return pixels


def check_frame(shape: tuple[int, ...], dtype: Any) -> None:
    if np.dtype(dtype) != np.uint8 or len(shape) != 3 or shape[2] != 3 or 0 in shape:
        raise InputError(f"expected a uint8 frame of shape [H, W, 3]; got {dtype} {list(shape)}")
    _check_limit((shape[1], shape[0]), "the frame")


def _check_limit(size: Size, name: object) -> None:
    if max(size) > MAX_WIDTH or min(size) > MAX_HEIGHT:
        raise InputError(f"{name} is {size[0]}x{size[1]}; the limit is {MAX_WIDTH}x{MAX_HEIGHT}")


def open_header(file: BinaryIO, path: Path) -> Image.Image:
    """The header, with no pixels read."""
    try:
        with _header_lock, warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pillow's own size warning starts below our limit
            return Image.open(file)
    except Image.DecompressionBombError:
        raise InputError(f"{path} is larger than the limit of {MAX_WIDTH}x{MAX_HEIGHT}") from None
    except (OSError, ValueError) as error:
        reason = "unknown format" if isinstance(error, Image.UnidentifiedImageError) else first_line(error)
        raise InputError(f"{path} is not a picture that can be read ({reason})") from error


def _read_header(path: Path) -> tuple[dict[str, str], bool]:
    """Refuse what is too large before decoding it. Returns the GPano tags, and whether it is Radiance HDR."""
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {_MAX_BYTES >> 30} GiB")
    with path.open("rb") as file:
        if radiance := re.match(rb"#\?.*?\n-Y (\d+) \+X (\d+)", file.read(65536), re.DOTALL):
            _check_limit((int(radiance[2]), int(radiance[1])), path)
            return {}, True
        image = open_header(file, path)
        _check_limit(image.size, path)
        return tags.read_gpano(image.info.get("xmp", b""), path), False


def _tone_map(linear: NDArray) -> NDArray:
    """Expose for the median, roll off the highlights, and apply a display gamma."""
    linear *= 0.3 / max(float(np.median(linear[::4, ::4])), 1e-12)
    for band in np.array_split(linear, 16):
        band[:] = (band / (1 + band)) ** (1 / 2.2)
    return cv2.convertScaleAbs(linear, alpha=255)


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
