"""Geometry of an equirectangular picture. Every other module takes its conventions from here.

The frame is right-handed with the camera at the origin: x forward through the centre of the
picture, y left, z up. Pixel centres are at half-integers. Longitude is zero at the centre and grows
to the *left* (anticlockwise from above), so the seam at +-pi is straight behind the camera.
Latitude is positive above the horizon.
"""

from collections.abc import Callable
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


@lru_cache(maxsize=4)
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


def _reader(directions: NDArray, height: int) -> Callable[[NDArray, int], NDArray]:
    column, row = to_pixels(directions, height)
    np.clip(row, 0, height - 1, out=row)
    return lambda picture, mode: cv2.remap(np.ascontiguousarray(picture), column, row, mode, borderMode=cv2.BORDER_WRAP)


def _turned_rays(height: int, rotation: NDArray) -> NDArray:
    return cv2.transform(rays(height), rotation.astype(np.float32))


def look_up(picture: NDArray, directions: NDArray, nearest: bool = False) -> NDArray:
    """Read a panorama along [h, w, 3] float32 directions, wrapping at the seam."""
    return _reader(directions, len(picture))(picture, cv2.INTER_NEAREST if nearest else cv2.INTER_LINEAR)


def rotate(picture: NDArray, rotation: NDArray, nearest: bool = False) -> NDArray:
    """The panorama whose direction d shows what `picture` has at `rotation @ d`."""
    return look_up(picture, _turned_rays(len(picture), rotation), nearest)


def rotate_depth(depth: NDArray, rotation: NDArray) -> NDArray:
    """`rotate` for depth: smooth along a surface, but never a blend of two surfaces."""
    read = _reader(_turned_rays(len(depth), rotation), len(depth))
    smooth, nearest = read(depth, cv2.INTER_LINEAR), read(depth, cv2.INTER_NEAREST)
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


def level_frame(up: NDArray) -> NDArray:
    """The smallest rotation that takes z to the unit vector `up`: level frame to camera frame."""
    axis = np.cross(UP, up)
    sine = np.linalg.norm(axis)
    return rotation_about(axis / sine if sine > 1e-9 else (1, 0, 0), np.arctan2(sine, up[2]))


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
