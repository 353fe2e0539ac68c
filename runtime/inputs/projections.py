"""Deciding how a frame's pixels lie on the sphere: whole or cropped, one eye or two, a cubemap or raw fisheye."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from . import circles, cubemaps, stereo
from .lenses import Lenses
from .resizing import Size
from .tags import LEFT_RIGHT, TOP_BOTTOM, FieldOfView, Tags, Window, extent, is_full_sphere

#: Standard deviations of a thumbnail: below the first it shows nothing, and above the second enough to judge by.
BLANK_CONTRAST, CLEAR_CONTRAST = 2, 12
_NO_TAGS = Tags()


class Projection(NamedTuple):
    """How to get an equirectangular picture out of a frame, and the part of the sphere that this covers."""

    eyes: str | None = None
    cubemap: cubemaps.Cubemap | None = None
    window: Window | None = None

    def unpack(self, pixels: NDArray) -> NDArray:
        """The equirectangular picture in [H, W, ...] uint8 pixels."""
        if self.eyes is not None:
            pixels = stereo.first_eye(pixels, self.eyes)
        return pixels if self.cubemap is None else self.cubemap.to_panorama(pixels)


def recognise(pixels: NDArray, name: str, fov: FieldOfView | None = None, tags: Tags = _NO_TAGS) -> Projection:
    """The projection of a [H, W, 3] uint8 frame. Raises, saying what the frame is, if it cannot be measured."""
    small = thumbnail(pixels)
    if tags.projection == "fisheye" or circles.is_dual_fisheye(pixels, small):
        raise needs_lenses(name, "a raw dual-fisheye frame")
    if tags.projection not in (None, "equirectangular"):
        raise InputError(f"{name} is tagged as {tags.projection!r}; only equirectangular pictures are supported")
    size = pixels.shape[1], pixels.shape[0]
    if tags.projection is None and (cubemap := cubemaps.find(pixels, name)):
        return Projection(cubemap=cubemap)

    eyes = tags.stereo or stereo.find_packing(small)
    if eyes is not None:
        pixels = stereo.first_eye(pixels, eyes)
    eye_size = pixels.shape[1], pixels.shape[0]
    try:
        window = tags.crop(eye_size, name)
    except InputError:
        if fov is None:
            raise
        window = None
    if window is not None:
        return Projection(eyes, window=window)

    if is_full_sphere(eye_size) and (fov is None or not _is_crop(pixels, fov)):
        return Projection(eyes)
    if fov is not None:
        return Projection(eyes, window=Window.centred(fov, eye_size))
    if tags.is_video and tags.projection is not None:  # tagged whole, and stretched to the shape that a codec likes
        return Projection(eyes)
    if eyes == TOP_BOTTOM and _wraps_around(pixels):
        return Projection(eyes)
    raise _unknown_extent(name, size, eyes)


def check_raw(pixels: NDArray, lenses: Lenses, name: str) -> None:
    """Refuse a frame that these lenses cannot have sent. Stitching a panorama again would give a plausible room."""
    height, width = pixels.shape[:2]
    lenses.check_frame((width, height), name)
    if not is_full_sphere((width, height)):
        return
    small = thumbnail(pixels)
    poles = small[[0, -1]]
    # Dark corners settle most frames at once. In a panorama, the first and the last row each show one point.
    if poles[:, [0, 63, -1]].mean() < 0.4 * small.mean() or poles.std(axis=1).max() >= 0.6 * small[32].std():
        return
    has_grey_corners = np.ptp(poles.mean(axis=1)) < 8 and circles.has_blank_corners(small, 2)
    if small.std() > CLEAR_CONTRAST and not has_grey_corners:
        raise InputError(f"{name} is already a panorama, not a raw fisheye frame: leave out the lenses")


def needs_lenses(name: str, kind: str) -> InputError:
    return InputError(
        f"{name} is {kind}, not a panorama: fit its lenses with `panoexport lenses FILE -o lenses.yaml`, "
        "then pass --lenses lenses.yaml"
    )


def thumbnail(pixels: NDArray) -> NDArray:
    """[64, 128] uint8 grey samples of a frame, whatever its shape. Most pixels are never read, so it costs little."""
    return cv2.cvtColor(cv2.resize(pixels, (128, 64), interpolation=cv2.INTER_NEAREST_EXACT), cv2.COLOR_RGB2GRAY)


def _is_crop(pixels: NDArray, fov: FieldOfView) -> bool:
    """Whether `fov` describes this 2:1 picture, and not the cropped ones that share its folder."""
    across, down = extent(fov, pixels.shape[1::-1])
    if not (0 < across <= 360 and 0 < down <= 183):
        return True  # so that it is refused
    return across < 360 and abs(across / down - 2) < 0.3 and not _wraps_around(pixels)


def _wraps_around(pixels: NDArray) -> bool:
    """Whether the right edge continues into the left, as it does in a picture that goes all the way round."""
    columns = np.linspace(0, pixels.shape[1] - 1, 9).astype(int)
    samples = cv2.resize(np.ascontiguousarray(pixels[:, columns]), (9, 64), interpolation=cv2.INTER_AREA)
    across_the_seam = cv2.absdiff(samples[:, 0], samples[:, -1]).mean()
    between_others = cv2.absdiff(samples[:, 1:], samples[:, :-1]).mean()
    return bool(across_the_seam <= 0.4 * between_others)


def _unknown_extent(name: str, size: Size, eyes: str | None) -> InputError:
    if eyes is not None:
        where = "side by side" if eyes == LEFT_RIGHT else "one above the other"
        return InputError(
            f"{name} shows two eyes {where}, but not how far round they see: "
            "state one eye's field of view, such as 360x180 or 180x180"
        )
    return InputError(
        f"{name} is {size[0]}x{size[1]}, but a full panorama is 2:1; if it is cropped or stretched, "
        "state its field of view"
    )
