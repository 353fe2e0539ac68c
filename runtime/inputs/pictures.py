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
from ..geometry import sphere
from . import decoding, masks, projections, stitching, tags
from .decoding import MAX_HEIGHT as MAX_HEIGHT
from .decoding import MAX_WIDTH as MAX_WIDTH
from .lenses import Lenses
from .resizing import Size, resize, shrink_factor
from .tags import FieldOfView as FieldOfView
from .tags import is_full_sphere as is_full_sphere

SUFFIXES = {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".insp"),
    *(".png", ".tif", ".tiff", ".webp", ".bmp", ".avif", ".heic", ".heif"),
    *(".hdr", ".exr"),
}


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
        lenses: if set, `pixels` is a raw fisheye frame that they stitch.
        recognised: the pixels are known to be what the other fields say, so `as_picture` need not look at them.
    """

    pixels: NDArray
    up: ArrayLike | None = None
    window: tags.Window | None = None
    bgr: bool = False
    time: float | None = None
    tagged_up: NDArray | None = None
    mask: NDArray | None = None
    lenses: Lenses | None = None
    recognised: bool = False

    @property
    def size(self) -> Size:
        """The (width, height) of `pixels`."""
        return self.pixels.shape[1], self.pixels.shape[0]

    def at(self, size: Size, filter_name: str = "area", rotation: NDArray | None = None) -> NDArray:
        """The whole sphere as RGB at `size` (width, height), black where the picture does not reach.

        Args:
            rotation: [3, 3]. Direction d of the result shows what the camera has at `rotation @ d`.
        """
        if self.lenses is not None:
            return stitching.stitch(self.pixels, self.lenses, size, rotation, self.bgr)
        if self.window is None:
            pixels = resize(self.pixels, size, filter_name)
        else:
            rows, columns = self.window.indices(size)
            pixels = np.zeros((size[1], size[0], 3), np.uint8)
            pixels[np.ix_(rows, columns)] = resize(self.pixels, (len(columns), len(rows)), filter_name)
        if self.bgr:
            pixels = cv2.cvtColor(np.ascontiguousarray(pixels), cv2.COLOR_BGR2RGB)
        return pixels if rotation is None else sphere.rotate(pixels, rotation)

    def seen(self, size: Size) -> NDArray | None:
        """[H, W] bool over the sphere, false where it is cropped or masked; None if nothing is. Do not write to it."""
        if self.lenses is not None:
            if self.mask is None:
                return stitching.seen(self.lenses, size)
            return stitching.stitch_mask(self.mask, self.lenses, self.size, size)
        if self.window is None:
            return None if self.mask is None else masks.resize_mask(self.mask, size)
        seen = self.window.mask(size)
        if self.mask is not None:
            rows, columns = self.window.indices(size)
            seen[np.ix_(rows, columns)] = masks.resize_mask(self.mask, (len(columns), len(rows)))
        return seen

    def masked(self, mask: masks.MaskSource | None) -> "Picture":
        """The same picture, with what `mask` hides unseen too."""
        if mask is None:
            return self
        seen = masks.read_mask(mask)
        masks.check_shape(seen, self.size)
        if self.mask is not None:
            seen = self.mask & masks.resize_mask(seen, self.mask.shape[::-1])
        return replace(self, mask=seen)

    def unpacked(self, projection: projections.Projection) -> "Picture":
        """The equirectangular picture that this frame holds."""
        mask = self.mask
        if mask is not None and (projection.eyes or projection.cubemap):
            hidden = projection.unpack(masks.as_hidden(masks.resize_mask(mask, self.size)))
            mask = hidden == 0 if hidden.any() else None
        pixels = projection.unpack(self.pixels)
        return replace(self, pixels=pixels, window=projection.window, mask=mask, recognised=True)


def as_picture(
    source: Any,
    bgr: bool = False,
    fov: FieldOfView | None = None,
    *,
    width: int | None = None,
    lenses: Lenses | None = None,
) -> Picture:
    """Read a path, decode bytes or wrap an array, and find how it lies on the sphere. See `decode_picture`."""
    if isinstance(source, str | os.PathLike):
        return read_picture(source, fov, width=width, lenses=lenses)
    if isinstance(source, decoding.Bytes):
        return decode_picture(source, fov, width=width, lenses=lenses)
    picture = source if isinstance(source, Picture) else Picture(source)
    pixels, opaque = _as_frame(picture.pixels)
    stated_mask = picture.mask
    picture = replace(picture, pixels=pixels, bgr=picture.bgr or bgr, mask=opaque).masked(stated_mask)
    if picture.lenses is not None and picture.recognised:
        return picture
    if camera := picture.lenses or lenses:
        projections.check_raw(pixels, camera, "the frame")
        return replace(picture, lenses=camera, recognised=True)
    if picture.window is not None or (picture.recognised and fov is None):
        return picture
    return picture.unpacked(projections.recognise(pixels, "the frame", fov))


def read_picture(
    path: files.PathLike,
    fov: FieldOfView | None = None,
    *,
    width: int | None = None,
    lenses: Lenses | files.PathLike | None = None,
) -> Picture:
    """Decode a file; see `decode_picture`."""
    data = decoding.read_file(path)
    if lenses is None and Path(path).suffix.lower() == ".insp":
        raise projections.needs_lenses(str(path), "an Insta360 camera's raw dual-fisheye photograph")
    return decode_picture(data, fov, width=width, lenses=lenses, name=str(path))


def decode_picture(
    data: decoding.Bytes,
    fov: FieldOfView | None = None,
    *,
    width: int | None = None,
    lenses: Lenses | files.PathLike | None = None,
    max_pixels: int | None = None,
    name: str = "the picture",
) -> Picture:
    """Decode the bytes of a picture file, the right way up, with its tags and its transparency.

    A stereo pair gives its first eye, and a cubemap is converted.

    Args:
        fov: what it covers, if it is neither a full panorama nor tagged with a crop.
        width: the widest panorama that will be made of it by area. A JPEG is then decoded no larger than that needs.
        lenses: it is a raw frame from these lenses.
        max_pixels: refuse a picture that has more, before decoding it.
        name: what to call it in an error.
    """
    data = bytes(data)
    header = decoding.read_header(data, name)
    decoding.check_size(header.size, name, max_pixels)
    found = tags.from_xml(header.xmp, name)
    # Other shapes are crops, stereo pairs and cubemaps, which need more pixels than their width suggests.
    shrink = shrink_factor(header.size, width) if header.format == "JPEG" and is_full_sphere(header.size) else 1
    pixels, opaque = decoding.decode(data, header, shrink)
    if lenses is not None:
        camera = Lenses.read(lenses)
        projections.check_raw(pixels, camera, name)
        # Its pose tags are left out: they are in the maker's own axes, which need not be the lenses'.
        return Picture(pixels, mask=opaque, lenses=camera, recognised=True)
    projection = projections.recognise(pixels, name, fov, found)
    return Picture(pixels, tagged_up=found.up, mask=opaque).unpacked(projection)


def decode(path: Path, flags: int) -> NDArray:
    """A file's pixels as OpenCV reads them with `flags`."""
    return decoding.decode_with_opencv(decoding.read_file(path), flags, str(path))


def check_frame(shape: tuple[int, ...], dtype: Any) -> None:
    if np.dtype(dtype) != np.uint8 or len(shape) != 3 or shape[2] != 3 or 0 in shape:
        raise InputError(f"expected a uint8 frame of shape [H, W, 3]; got {dtype} {list(shape)}")
    decoding.check_size((shape[1], shape[0]), "the frame")


def _as_frame(source: Any) -> tuple[NDArray, NDArray | None]:
    """Checked [H, W, 3] pixels, and where they are opaque if they came with an alpha channel that hides any."""
    if isinstance(source, Image.Image):
        source = source.convert("RGB") if source.mode == "CMYK" else source  # whose fourth channel is no alpha
    elif not hasattr(source, "__array__"):
        raise InputError(f"expected an array or a path; got {type(source).__name__}")
    pixels = np.asarray(source)
    if pixels.ndim == 3 and pixels.shape[2] == 4 and pixels.dtype == np.uint8 and pixels.size:
        check_frame((*pixels.shape[:2], 3), pixels.dtype)
        alpha = cv2.extractChannel(pixels, 3)
        # Cameras that pad their pixels to four bytes leave the fourth at zero.
        opaque = decoding.opaque_part(alpha) if alpha.any() else None
        return cv2.cvtColor(pixels, cv2.COLOR_RGBA2RGB), opaque
    check_frame(pixels.shape, pixels.dtype)
    return pixels if pixels.strides[1:] == (3, 1) else np.ascontiguousarray(pixels), None
