"""The raw frame that known lenses would send, made from a panorama: for checks, tests and benchmarks."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..geometry import sphere
from .lenses import Lens, Lenses
from .optics import Optics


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
