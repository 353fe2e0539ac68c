"""Taking the staircases out of a right-angled floor plan.

Such a plan is a ring of positions: wall n lies along y at x = positions[n] where n is even, and along x at
y = positions[n] where n is odd. Deleting two neighbours takes out one step and leaves the ring right-angled.
"""

import numpy as np
import shapely
from numpy.typing import NDArray

from . import sphere

#: A step stays if the walls' log distances, on average over all directions, are this much further off without it.
_STEP_COST = 0.002
#: In one direction. A far wall seen through a doorway must not outweigh the rest of the room.
_LARGEST_ERROR = 0.3
#: How many of the shortest walls are tried at a time.
_CANDIDATES = 8


def is_room(corners: NDArray) -> bool:
    """Whether [N, 2] corners run anticlockwise round the camera without crossing."""
    if len(corners) < 3:
        return False
    polygon = shapely.polygons(corners)
    return bool(polygon.is_valid and shapely.contains_xy(polygon, 0, 0) and polygon.exterior.is_ccw)


def _corners(positions: NDArray) -> NDArray:
    """[N, 2]: where each wall starts."""
    corners = np.column_stack([positions, np.roll(positions, 1)])
    corners[1::2] = corners[1::2, ::-1].copy()
    return corners


def _positions(corners: NDArray) -> NDArray:
    along = np.abs(corners[1] - corners[0])
    if along[0] > along[1]:  # start with a wall that lies along y
        corners = np.roll(corners, 1, axis=0)
    index = np.arange(len(corners))
    return corners[index, index % 2]


def _without(positions: NDArray, first: int) -> NDArray:
    """The ring without wall `first` and the next."""
    return np.roll(positions[1:-1], -1) if first == len(positions) - 1 else np.delete(positions, [first, first + 1])


def remove_steps(corners: NDArray, seen: NDArray) -> NDArray:
    """The plan without the steps that the evidence does not pay for.

    Args:
        corners: [N, 2] of a room whose walls lie along x and y.
        seen: [K, 2] where the network put the wall in each direction.
    """
    distances = np.linalg.norm(seen, axis=1)
    directions = seen / distances[:, None]

    def error(positions: NDArray) -> float:
        corners = _corners(positions)
        if not is_room(corners):
            return np.inf
        off = np.abs(np.log(sphere.distances_along(corners, directions) / distances))
        return float(np.minimum(off, _LARGEST_ERROR).mean())

    positions = _positions(corners)
    least = error(positions)
    while len(positions) > 4:
        lengths = np.abs(np.roll(positions, -1) - np.roll(positions, 1))
        shortest = np.argsort(lengths, kind="stable")[:_CANDIDATES]
        firsts = np.unique(np.concatenate([shortest, shortest - 1]) % len(positions))
        simpler = [_without(positions, first) for first in firsts]
        errors = [error(each) for each in simpler]
        if min(errors) > least + _STEP_COST:
            break
        positions, least = simpler[np.argmin(errors)], min(errors)
    return _corners(positions)
