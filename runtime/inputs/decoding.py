"""From the bytes of a picture file to RGB pixels, the right way up. Sizes are checked before anything is decoded."""

import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageOps

from .. import files
from ..errors import InputError, first_line
from .resizing import Size

MAX_WIDTH, MAX_HEIGHT = 16384, 8192
_MAX_BYTES = 2**31
#: Pillow knows many more, and runs other programs for some.
_PILLOW_FORMATS = "JPEG", "PNG", "TIFF", "WEBP", "BMP", "AVIF", "PPM", "JPEG2000", "GIF"
_warnings_lock = threading.Lock()

Bytes = bytes | bytearray | memoryview
_PILLOW_ERRORS = OSError, ValueError, SyntaxError, RuntimeError, EOFError


class Header(NamedTuple):
    """What a file says of itself.

    Attributes:
        name: what to call it in an error.
        format: Pillow's name for it, "HDR" for Radiance, or "EXR".
        size: (width, height) as stored, before `orientation` is applied.
        orientation: a JPEG's EXIF orientation, 1 to 8. The other decoders apply their own.
        has_deep_grey: it holds no colour and more than eight bits, as depth maps do.
    """

    name: str
    format: str
    size: Size
    xmp: bytes = b""
    orientation: int = 1
    has_alpha: bool = False
    has_deep_grey: bool = False


def read_file(path: files.PathLike) -> bytes:
    path = files.existing(path)
    if path.stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of {_MAX_BYTES >> 30} GiB")
    return path.read_bytes()


def check_size(size: Size, name: str, max_pixels: int | None = None) -> None:
    width, height = size
    if max(size) > MAX_WIDTH or min(size) > MAX_HEIGHT:
        raise InputError(f"{name} is {width}x{height}; the limit is {MAX_WIDTH}x{MAX_HEIGHT}")
    if max_pixels is not None and width * height > max_pixels:
        raise InputError(f"{name} is {width}x{height}; the limit is {max_pixels:,} pixels")


def read_header(source: bytes | BinaryIO, name: str) -> Header:
    """Read no pixels, and refuse what is past the size limit."""
    file = io.BytesIO(source) if isinstance(source, bytes) else source
    start = file.read(4096)
    file.seek(0)
    if radiance := re.match(rb"#\?.*?\n-Y (\d+) \+X (\d+)", start, re.DOTALL):
        header = Header(name, "HDR", (int(radiance[2]), int(radiance[1])))
    elif start.startswith(b"v/1\x01"):
        header = _exr_header(file, name)
    else:
        header = _pillow_header(file, name)
    check_size(header.size, name)
    return header


def decode(data: bytes, header: Header, shrink: int = 1) -> tuple[NDArray, NDArray | None]:
    """Decode a picture.

    Args:
        shrink: 1, 2, 4 or 8. A JPEG is decoded this many times smaller, which is much faster.

    Returns:
        [H, W, 3] uint8 RGB, and [H, W] bool that is true where it is opaque, or None if all of it is.
    """
    if header.format == "JPEG":
        return _decode_jpeg(data, header, shrink), None
    if header.format == "EXR":
        return _decode_exr(data, header.name)
    if header.has_alpha or header.format in ("AVIF", "HEIF"):
        return _decode_with_pillow(data, header)
    flags = cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH if header.format in ("HDR", "TIFF") else cv2.IMREAD_COLOR
    bgr = decode_with_opencv(data, flags, header.name)
    if bgr.dtype.kind == "f":
        bgr = _tone_map(bgr)
    elif bgr.dtype != np.uint8:
        bgr = cv2.convertScaleAbs(bgr, alpha=255 / np.iinfo(bgr.dtype).max)
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB, dst=bgr), None


def decode_with_opencv(data: Bytes, flags: int, name: str) -> NDArray:
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), flags)
    except cv2.error:
        pixels = None
    if pixels is None:
        raise _damaged(name)
    return pixels


def opaque_part(alpha: NDArray) -> NDArray | None:
    """[H, W] bool from uint8 alpha, or None if nothing is transparent. Half transparent counts as transparent."""
    opaque = alpha >= 128
    return None if opaque.all() else opaque


def _damaged(name: str) -> InputError:
    return InputError(f"{name} could not be decoded: it is cut short or damaged")


@contextmanager
def _quietly() -> Iterator[None]:
    """Without Pillow's warnings, one of which is about sizes below our limit. The filter is shared by all threads."""
    with _warnings_lock, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def _open_with_pillow(file: BinaryIO) -> Image.Image:
    is_heic = re.match(rb"....ftyp(hei[cxms]|hev[cx]|m[is]f1(?!.{0,24}avi[fs]))", file.read(40), re.DOTALL)
    file.seek(0)
    if is_heic:
        from pi_heif import HeifImageFile

        return HeifImageFile(file)
    return Image.open(file, formats=_PILLOW_FORMATS)


def _pillow_header(file: BinaryIO, name: str) -> Header:
    try:
        with _quietly():
            image = _open_with_pillow(file)
            is_jpeg = image.format in ("JPEG", "MPO")
            orientation = image.getexif().get(ExifTags.Base.Orientation, 1) if is_jpeg else 1
    except Image.DecompressionBombError:
        raise InputError(f"{name} is larger than the limit of {MAX_WIDTH}x{MAX_HEIGHT}") from None
    except _PILLOW_ERRORS as error:
        reason = "unknown format" if isinstance(error, Image.UnidentifiedImageError) else first_line(error)
        raise InputError(f"{name} is not a picture that can be read ({reason})") from error
    xmp, has_deep_grey = image.info.get("xmp"), image.mode.startswith(("I", "F"))
    return Header(
        name,
        "JPEG" if is_jpeg else str(image.format),
        image.size,
        xmp=xmp if isinstance(xmp, bytes) else b"",
        orientation=orientation,
        has_alpha=image.has_transparency_data and not has_deep_grey,
        has_deep_grey=has_deep_grey,
    )


def _decode_with_pillow(data: bytes, header: Header) -> tuple[NDArray, NDArray | None]:
    try:
        with _quietly():
            image = _open_with_pillow(io.BytesIO(data))
        ImageOps.exif_transpose(image, in_place=True)
        pixels = np.array(image.convert("RGBA" if header.has_alpha else "RGB"))
    except _PILLOW_ERRORS as error:
        raise _damaged(header.name) from error
    if not header.has_alpha:
        return pixels, None
    return cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB), opaque_part(pixels[..., 3])


#: By EXIF orientation: whether to mirror left and right, and then the quarter turns anticlockwise.
_ORIENTATIONS = {2: (True, 0), 3: (False, 2), 4: (True, 2), 5: (True, 1), 6: (False, 3), 7: (True, 3), 8: (False, 1)}
_OPENCV_SHRINK = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}
#: Webcams leave a few bytes after their pixels.
_STRAY_BYTES = 8


def _decode_jpeg(data: bytes, header: Header, shrink: int) -> NDArray:
    """Unlike OpenCV and Pillow, simplejpeg passes on libjpeg's warnings, which are the only sign of damage."""
    import simplejpeg

    width, height = (-(-side // shrink) for side in header.size)
    try:
        rgb = simplejpeg.decode_jpeg(data, min_width=width, min_height=height, strict=True)
    except ValueError as complaint:
        if _means_damage(str(complaint), data):
            raise _damaged(header.name) from complaint
        bgr = decode_with_opencv(data, _OPENCV_SHRINK[shrink] | cv2.IMREAD_IGNORE_ORIENTATION, header.name)
        rgb = cv2.cvtColor(bgr, cv2.COLOR_BGR2RGB, dst=bgr)
    mirror, turns = _ORIENTATIONS.get(header.orientation, (False, 0))
    return np.ascontiguousarray(np.rot90(rgb[:, ::-1] if mirror else rgb, turns))


def _means_damage(complaint: str, data: bytes) -> bool:
    """Tell lost pixels from the harmless oddities that cameras write."""
    import simplejpeg

    try:
        simplejpeg.decode_jpeg_header(data, strict=True)
    except ValueError:
        return False  # the complaint is about the header, and OpenCV will say whether it matters
    if spare := re.search(r"(\d+) extraneous bytes", complaint):
        # The pixels ended before their data did, which is harmless only if the rest is padding.
        count = int(spare[1])
        return count > _STRAY_BYTES and bytes(count - _STRAY_BYTES) + b"\xff\xd9" not in data
    return "Invalid SOS parameters" not in complaint  # which Samsung's panoramas have


def _exr_header(file: BinaryIO, name: str) -> Header:
    import OpenEXR

    try:
        with OpenEXR.File(file, header_only=True) as exr:
            first, last = exr.header()["dataWindow"]
            channels = {channel.name for channel in exr.header()["channels"]}
            size = int(last[0]) - int(first[0]) + 1, int(last[1]) - int(first[1]) + 1
    except (RuntimeError, ValueError, KeyError, IndexError) as error:
        raise _damaged(name) from error
    return Header(name, "EXR", size, has_alpha="A" in channels, has_deep_grey=not channels >= set("RGB"))


def _decode_exr(data: bytes, name: str) -> tuple[NDArray, NDArray | None]:
    import OpenEXR

    try:
        with OpenEXR.File(io.BytesIO(data), separate_channels=True) as exr:
            planes = {key: channel.pixels for key, channel in exr.channels().items()}
    except (RuntimeError, ValueError, KeyError, IndexError) as error:
        raise _damaged(name) from error
    if not planes.keys() >= set("RGB"):
        raise InputError(f"{name} is no photograph: its channels are {', '.join(planes)}, without R, G and B")
    if np.array_equal(planes["R"], planes["G"]) and np.array_equal(planes["G"], planes["B"]):
        raise InputError(f"{name} is no photograph: its three channels are equal, as in a depth map")
    rgb = _tone_map(np.stack([planes[key] for key in "RGB"], axis=-1, dtype=np.float32))
    return rgb, opaque_part(planes["A"] * 255) if "A" in planes else None


def _tone_map(linear: NDArray) -> NDArray:
    """[H, W, 3] linear light as uint8: expose for the median, roll off the highlights, and apply a display gamma."""
    np.nan_to_num(linear, copy=False)
    np.clip(linear, 0, 1e12, out=linear)
    linear *= 0.3 / max(float(np.median(linear[::4, ::4])), 1e-12)
    for band in np.array_split(linear, 16):  # in bands, to keep the temporary arrays small
        band[:] = (band / (1 + band)) ** (1 / 2.2)
    return cv2.convertScaleAbs(linear, alpha=255)
