"""A room's layout, and how the layout networks' outputs describe one."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from . import sphere

#: Bounds on any distance read from a network, in camera heights, so that a polygon always exists.
_NEAREST, _FARTHEST = 1e-3, 1e3
#: A wall is taken to continue behind something this narrow, such as a mast.
_WIDEST_GAP_DEG = 12


@dataclass(frozen=True, eq=False)
class Layout:
    """An empty room with upright walls, in metres or in camera heights.

    Attributes:
        corners: [N, 2] as (x, y), anticlockwise from above, in a level frame centred on the camera.
        height: from the floor to the ceiling.
        camera_height: above the floor.
        rotation: [3, 3] from that level frame to the camera's own; the identity for a level camera.
    """

    corners: NDArray
    height: float
    camera_height: float
    rotation: NDArray

    @property
    def area(self) -> float:
        return float(sphere.cross(self.corners, np.roll(self.corners, -1, axis=0)).sum() / 2)

    @property
    def wall_lengths(self) -> NDArray:
        """[N]; wall n runs from corner n to the next."""
        return np.linalg.norm(np.roll(self.corners, -1, axis=0) - self.corners, axis=1)

    @property
    def pose(self) -> NDArray:
        """[4, 4] from the floor plan, with z = 0 on the floor, to the camera's frame."""
        pose = np.eye(4)
        pose[:3] = np.column_stack([self.rotation, -self.camera_height * self.rotation[:, 2]])
        return pose

    def vertices(self) -> NDArray:
        """[2, N, 3] floor corners, then ceiling corners, in the camera's frame."""
        levels = -self.camera_height, self.height - self.camera_height
        return np.stack([np.insert(self.corners, 2, z, axis=1) for z in levels]) @ self.rotation.T

    def depth(self, rows: int) -> NDArray:
        """[rows, 2 * rows] float32 distance along each ray to the empty room, in the camera's frame."""
        lat = sphere.latitudes(rows)[:, None]
        to_flat = (self.height * (lat > 0) - self.camera_height) / np.sin(lat)
        depth = np.minimum(to_flat, sphere.wall_distances(self.corners, 2 * rows) / np.cos(lat)).astype(np.float32)
        return depth if self.rotation[2, 2] == 1 else sphere.rotate_depth(depth, self.rotation.T)


def read_horizon(outputs: Mapping[str, NDArray]) -> tuple[NDArray, float]:
    """One picture's outputs as wall distances [N] and the ceiling's height above the camera."""
    if "bon" in outputs:
        ceiling, floor = np.tan(np.abs(outputs["bon"].astype(np.float64)).clip(1e-3, np.pi / 2 - 1e-3))
        horizon, ratio = (1 / floor).reshape(-1, 4).mean(axis=1), np.median(ceiling / floor)
    else:
        horizon, ratio = np.abs(outputs["horizon"].astype(np.float64)), abs(outputs["ratio"].item())
    return horizon.clip(_NEAREST, _FARTHEST), float(np.clip(ratio, _NEAREST, _FARTHEST))


def sees_all_walls(seen: NDArray) -> bool:
    """Whether a level [H, W] bool mask shows enough of the walls, all the way round, for a layout."""
    height, width = seen.shape
    horizon = height // 2
    above, below = seen[horizon // 2 : horizon].any(axis=0), seen[horizon : horizon + horizon // 2].any(axis=0)
    shown = np.flatnonzero(above & below)
    return len(shown) > 0 and np.diff(shown, append=shown[0] + width).max() - 1 <= width * _WIDEST_GAP_DEG / 360
