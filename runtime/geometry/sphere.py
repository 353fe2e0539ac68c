"""Geometry of an equirectangular picture. Every other module takes its conventions from here.

The frame is right-handed with the camera at the origin: x forward through the centre of the
picture, y left, z up. Pixel centres are at half-integers. Longitude is zero at the centre and grows
to the *left* (anticlockwise from above), so the seam at +-pi is straight behind the camera.
Latitude is positive above the horizon.
"""

import math
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError

UP = np.array([0.0, 0.0, 1.0])
UP.flags.writeable = False


def longitudes(width: int) -> NDArray:
    """[W] float64 radians of the column centres."""
    return (0.5 - (np.arange(width) + 0.5) / width) * 2 * np.pi


def latitudes(height: int) -> NDArray:
    """[H] float64 radians of the row centres."""
    return (0.5 - (np.arange(height) + 0.5) / height) * np.pi


def headings(lon_rad: NDArray) -> NDArray:
    """[..., 2] unit vectors (x, y) on the floor plan."""
    return np.stack([np.cos(lon_rad), np.sin(lon_rad)], axis=-1)


@lru_cache(maxsize=8)
def rays(height: int) -> NDArray:
    """[H, 2H, 3] float32 unit vectors through the pixel centres; shared, so read-only."""
    lat = latitudes(height)[:, None, None]
    up = np.broadcast_to(np.sin(lat), (height, 2 * height, 1))
    table = np.concatenate([np.cos(lat) * headings(longitudes(2 * height)), up], axis=-1, dtype=np.float32)
    table.flags.writeable = False
    return table


def to_pixels(points: NDArray, height: int) -> tuple[NDArray, NDArray]:
    """Where [..., 3] points are seen, as fractional (column, row) indices."""
    x, y, z = (np.ascontiguousarray(points[..., axis]) for axis in range(3))
    per_radian = height / np.pi
    column = (height - 0.5) - np.arctan2(y, x) * per_radian
    row = (height / 2 - 0.5) - np.arctan2(z, np.sqrt(x * x + y * y)) * per_radian
    return column, row


def to_angles(column: NDArray, row: NDArray, height: int) -> tuple[NDArray, NDArray]:
    """The (longitude, latitude) in radians of fractional pixel indices."""
    return (height - 0.5 - column) * np.pi / height, (height / 2 - 0.5 - row) * np.pi / height


def _remap(picture: NDArray, column: NDArray, row: NDArray, nearest: bool) -> NDArray:
    interpolation = cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR
    picture = np.ascontiguousarray(picture)
    if picture.dtype == np.uint8 and picture.shape == (*column.shape, 3):  # four channels remap twice as fast
        padded = _remap(cv2.cvtColor(picture, cv2.COLOR_RGB2RGBA), column, row, nearest)
        return cv2.cvtColor(padded, cv2.COLOR_RGBA2RGB)
    return cv2.remap(picture, column, row, interpolation, borderMode=cv2.BORDER_WRAP)


def look_up(picture: NDArray, directions: NDArray, nearest: bool = False) -> NDArray:
    """Read a panorama along [h, w, 3] float32 directions, wrapping at the seam."""
    column, row = to_pixels(directions, len(picture))
    return _remap(picture, column, row.clip(0, len(picture) - 1), nearest)


def rotated_rays(height: int, rotation: NDArray) -> NDArray:
    """[H, 2H, 3] float32: `rotation @ ray` for each of `rays`, as a new array."""
    return cv2.transform(rays(height), rotation.astype(np.float32))


def _rotation_maps(rotation: NDArray, height: int, source_height: int) -> tuple[NDArray, NDArray]:
    """Where `rotated_rays` fall in a panorama of `source_height`, as [H, 2H] float32 columns and rows."""
    upper, lower = slice((height + 1) // 2), slice(height // 2)
    to_seam = np.diag([-1, 1, 1]) @ rotation  # columns count clockwise from straight behind
    behind, left, up = cv2.split(cv2.transform(rays(height)[upper], to_seam.astype(np.float32)))
    # OpenCV's arctangents are good to 0.01 degrees, and are vectorised on every processor, which NumPy's are not.
    reach, from_seam = cv2.cartToPolar(behind, left)
    from_zenith = cv2.phase(up, reach)

    per_radian = source_height / np.pi
    columns, rows = np.empty((2, height, 2 * height), np.float32)
    cv2.addWeighted(from_seam, per_radian, from_seam, 0, -0.5, dst=columns[upper])  # a * x + b in one pass
    cv2.addWeighted(from_zenith, per_radian, from_zenith, 0, -0.5, dst=rows[upper])
    np.clip(rows[upper], 0, source_height - 1, out=rows[upper])

    # Opposite rays stay opposite, so the lower half follows from the upper one.
    opposite = np.roll(columns[lower], height, axis=1)
    in_right_half = opposite >= source_height - 0.5
    half_turn = source_height - np.float32(2 * source_height) * in_right_half
    np.add(opposite, half_turn, out=columns[::-1][lower])
    np.subtract(source_height - 1, np.roll(rows[lower], height, axis=1), out=rows[::-1][lower])
    return columns, rows


def rotate(picture: NDArray, rotation: NDArray, nearest: bool = False, height: int | None = None) -> NDArray:
    """The panorama whose direction d shows what `picture` has at `rotation @ d`; as large, or `height` rows."""
    return _remap(picture, *_rotation_maps(rotation, height or len(picture), len(picture)), nearest)


def rotate_mask(seen: NDArray, rotation: NDArray) -> NDArray:
    """`rotate` for [H, W] bool. A pixel that mixes in anything false is false."""
    return rotate(np.logical_not(seen).view(np.uint8) * np.uint8(255), rotation) == 0


def rotate_depth(depth: NDArray, rotation: NDArray) -> NDArray:
    """`rotate` for depth: smooth along a surface, but never a blend of two surfaces."""
    maps = _rotation_maps(rotation, len(depth), len(depth))
    smooth, nearest = _remap(depth, *maps, nearest=False), _remap(depth, *maps, nearest=True)
    return np.where(np.abs(smooth - nearest) < 0.04 * nearest, smooth, nearest)


def rotation_about(axis: ArrayLike, angle_rad: float) -> NDArray:
    """[3, 3] right-handed rotation about a unit axis."""
    return cv2.Rodrigues(np.asarray(axis, np.float64) * angle_rad)[0]


def unit_up(up: ArrayLike) -> NDArray:
    """Check and normalise an up direction given by a caller."""
    if isinstance(up, str) and up == "level":
        return UP
    try:
        vector = np.asarray(up, np.float64)
    except (TypeError, ValueError):
        vector = np.empty(0)
    if vector.shape != (3,) or not 0 < np.linalg.norm(vector) < np.inf:
        raise InputError(f'up must be "auto", "level" or three finite numbers that are not all zero; got {up!r}')
    return vector / np.linalg.norm(vector)


def angle_between(a: NDArray, b: NDArray) -> float:
    """Radians between two unit vectors."""
    return math.acos(min(1.0, max(-1.0, float(a @ b))))


def level_frame(up: NDArray) -> NDArray:
    """The smallest rotation that takes z to the unit vector `up`: level frame to camera frame."""
    x, y, z = map(float, up)
    sine = math.hypot(x, y)
    axis = (-y / sine, x / sine, 0) if sine > 1e-9 else (1, 0, 0)
    return rotation_about(axis, math.atan2(sine, z))


def wall_distances(corners: NDArray, width: int) -> NDArray:
    """[W] distance to the nearest wall of an [N, 2] floor plan at each column; inf where there is none."""
    return distances_along(corners, headings(longitudes(width)))


def distances_along(corners: NDArray, directions: NDArray) -> NDArray:
    """[W] distance to the nearest wall along [W, 2] unit vectors."""
    ray = directions[:, None]
    edge = np.roll(corners, -1, axis=0) - corners
    with np.errstate(divide="ignore", invalid="ignore"):
        distance = cross(corners, edge) / cross(ray, edge)
        along = cross(corners, ray) / cross(ray, edge)
    return np.where((distance > 0) & (np.abs(along - 0.5) <= 0.5 + 1e-9), distance, np.inf).min(axis=1)


def in_view(corners: NDArray) -> NDArray:
    """[N] bool: which corners of a floor plan no wall hides from the camera."""
    reach = np.linalg.norm(corners, axis=1)
    return distances_along(corners, corners / reach[:, None]) > 0.999 * reach


def cross(a: NDArray, b: NDArray) -> NDArray:
    """The z component of the cross product of [..., 2] vectors."""
    return a[..., 0] * b[..., 1] - a[..., 1] * b[..., 0]
