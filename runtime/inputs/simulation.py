"""Known lenses, and the raw frames that they would send of a panorama: for checks, tests and benchmarks."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..geometry import sphere
from .lenses import BACK_TO_BACK, Lens, Lenses
from .optics import Optics
from .resizing import Size


def camera(
    size: Size = (1280, 640),
    fov: float = 196,
    radius: float = 0.98,
    k1: float = -0.02,
    turns: tuple[int, int] = (0, 0),
    lean_deg: ArrayLike = (0, 0, 0),
    off_centre: ArrayLike = (0, 0),
    top: int = 0,
) -> Lenses:
    """Two equidistant lenses back to back.

    Args:
        radius: of each circle, in quarters of the frame's width.
        lean_deg: the second lens's rotation vector away from straight back.
        off_centre: pixels by which the first lens is off the centre of its image, and the second the other way.
        top: the height of a black bar above.
    """
    side, reach = size[0] // 2, np.radians(fov / 2)
    focal = radius * side / 2 / (reach + k1 * reach**3)
    transform = np.eye(4)
    transform[:3, :3] = cv2.Rodrigues(np.radians(lean_deg))[0] @ BACK_TO_BACK
    camchain = {}
    for number, sign in enumerate((1, -1)):
        camchain[f"cam{number}"] = {
            "camera_model": "pinhole",
            "intrinsics": [focal, focal, *((side - 1) / 2 + sign * np.array(off_centre))],
            "distortion_model": "equidistant",
            "distortion_coeffs": [k1, 0, 0, 0],
            "resolution": [side, side],
            "T_cn_cnm1": transform.tolist(),
            "fov": fov,
            "frame_size": list(size),
            "frame_offset": [number * side, top],
            "frame_turn": turns[number],
        }
    return Lenses.from_dict(camchain)


def worst_error_deg(fitted: Lenses, true: Lenses) -> float:
    """How far apart two calibrations put the same ray, at most, within 90 degrees of each lens's axis."""
    rays, errors = sphere.rays(45).astype(np.float64), []
    for found, lens in zip(fitted.lenses, true.lenses):
        column, row, margin = lens.locate(rays)
        other_column, other_row, _ = found.locate(rays)
        pixels = np.hypot(column - other_column, row - other_row)[margin > lens.reach - np.pi / 2]
        errors.append(pixels.max() / lens.pixels_per_radian)
    return float(np.degrees(max(errors)))


def photograph(panorama: NDArray, lenses: Lenses, gains: Sequence[ArrayLike] = (1, 1), corners: int = 0) -> NDArray:
    """The [h, w, 3] uint8 frame of `lenses.frame_size`, taken from where the panorama was.

    Args:
        gains: each lens's brightness, as one number or one for each channel.
        corners: the grey level outside the circles.
    """
    frame = np.full((*lenses.frame_size[::-1], 3), corners, np.uint8)
    for lens, gain in zip(lenses.lenses, gains):
        directions, coverage = _view(lens)
        lit = sphere.look_up(panorama, directions) * np.asarray(gain, np.float32)
        image = np.rot90(corners + coverage * (lit - corners), -lens.turn // 90)
        left, top = lens.offset
        frame[top : top + image.shape[0], left : left + image.shape[1]] = image.round().clip(0, 255)
    return frame


@lru_cache(maxsize=2)
def _view(lens: Lens) -> tuple[NDArray, NDArray]:
    """[h, w, 3] the direction that each pixel of its image sees, and [h, w, 1] how much of it is inside the circle."""
    rays = _pixel_rays(lens.optics)
    inside_px = (lens.reach - np.arccos(rays[..., 2:])) * lens.pixels_per_radian
    return rays @ lens.to_optical.astype(np.float32), np.clip(inside_px + 0.5, 0, 1)


def _pixel_rays(optics: Optics) -> NDArray:
    """[h, w, 3] float32 unit rays. Radial distortion is inverted by a table, and the rest by iterating."""
    width, height = optics.resolution
    *_, centre_x, centre_y = optics.intrinsics
    rows, columns = np.indices((height, width), np.float32)
    guess_x, guess_y = columns - centre_x, rows - centre_y
    angles = np.linspace(0, optics.widest_angle, 300)
    for _ in range(3):
        radius = np.maximum(np.hypot(guess_x, guess_y), 1e-6)
        angle = np.interp(radius, optics.radii(angles), angles).astype(np.float32)
        scale = np.sin(angle) / radius
        rays = guess_x * scale, guess_y * scale, np.cos(angle)
        column, row = optics.project(*rays)
        guess_x += columns - column
        guess_y += rows - row
    return np.stack(rays, axis=-1)
