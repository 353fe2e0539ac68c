"""Where a depth map is one surface, and where it only smears from a near one to a far one."""

import numpy as np
from numpy.typing import NDArray

from . import sphere

#: A step between pixels is steep if a surface would have to be seen this far from square on to make it.
_STEEP, _TOO_STEEP = np.tan(np.radians(72)), np.tan(np.radians(87.5))
#: A steep step is part of a plane if the steps beside it differ by less than this share of it.
_BEND = 0.4


def _links(inverse: NDArray, step_rad: float, axis: int) -> NDArray:
    """[H, W] bool: whether each pixel lies on one surface with the next along `axis`.

    Inverse depth changes evenly across a plane, however steeply it is seen, so a far floor or a corridor's wall
    holds together. A smear is as steep, but it starts and stops within a few pixels.
    """
    following = np.roll(inverse, -1, axis)
    step = following - inverse
    slope = np.abs(step) / (step_rad * (inverse + following) / 2)
    bend = np.abs(step - np.roll(step, 1, axis))
    bend_before = np.maximum.reduce([np.roll(bend, shift, axis) for shift in (0, 1, 2)])
    bend_after = np.roll(bend_before, -3, axis)
    is_even = np.fmin(bend_before, bend_after) < _BEND * np.abs(step)  # one side is enough: a plane may end here
    return (slope < _STEEP) | ((slope < _TOO_STEEP) & is_even)


def whole_cells(depth: NDArray) -> NDArray:
    """[H - 1, W] bool: whether four neighbouring pixels of an [H, W] depth map are seen and lie on one surface.

    Cell (r, c) has the pixels (r, c) and (r + 1, c + 1) at its corners. The last column's cells span the seam.
    """
    inverse, step_rad = 1 / depth, np.pi / len(depth)
    across, down = _links(inverse, step_rad, axis=1), _links(inverse, step_rad, axis=0)[:-1]
    return across[:-1] & across[1:] & down & np.roll(down, -1, axis=1)


def cell_normals(depth: NDArray) -> NDArray:
    """[H - 1, W, 3] float32 unit normals of the cells of `whole_cells`, facing the camera."""
    left = depth[..., None] * sphere.rays(len(depth))
    right = np.roll(left, -1, axis=1)
    normals = np.cross(left[1:] - right[:-1], right[1:] - left[:-1])  # of the two diagonals
    return normals / np.linalg.norm(normals, axis=-1, keepdims=True)
