"""A room in its own frame, and the same room in the frame of a camera that stands in it."""

import math
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray

from panoexport.runtime.geometry import sphere

from .lighting import Lighting

#: No solid that reaches the camera's height comes closer than this, in metres.
_CLEARANCE = 0.12
_MOST_SLOPES = 2


@dataclass(frozen=True)
class Plan:
    """A room in the camera's frame, in metres.

    Attributes:
        solids: [S, len(FIELDS)] float32.
        slopes: [2, 3]. Each row m is a sloping ceiling, the plane m · p = 1; an unused row is zero.
        sky_level: what lies this far above the camera is sky; infinite under a ceiling.
        corners: [N, 2], anticlockwise.
        tilt: [2] in [-1, 1]: the share of the largest tilt about x and y.
    """

    seed: int
    solids: NDArray
    slopes: NDArray
    sky_level: float
    corners: NDArray
    camera_height: float
    room_height: float
    lighting: Lighting
    tilt: tuple[float, float]

    def lean(self, most_deg: float) -> NDArray:
        """[3, 3] rotation from the leaning camera's frame to the level one."""
        return sphere.rotation_about((*self.tilt, 0), math.radians(most_deg) / math.sqrt(2))


@dataclass(frozen=True)
class Room:
    """A room with its floor at z = 0, in metres.

    Attributes:
        solids: [S, len(FIELDS)].
        mount: [M, len(FIELDS)], what carries the camera, built around x = y = 0. It moves with the camera.
        footprints: the floor that furniture, people, clutter and doorways take up.
        slopes: [N, 4], as `draw_slopes` gives them.
        camera: [3], a free place for a camera.
        yaw: where that camera looks, in radians anticlockwise from x.
    """

    seed: int
    solids: NDArray
    mount: NDArray
    corners: NDArray
    footprints: list[shapely.Geometry]
    height: float
    slopes: NDArray
    open_sky: bool
    lighting: Lighting
    camera: NDArray
    yaw: float
    tilt: tuple[float, float]

    def _to_slopes(self, point: NDArray) -> NDArray:
        """[N] distances from a [3] point to each sloping ceiling."""
        return self.slopes[:, 3] - self.slopes[:, :3] @ point

    def head_room(self, point: NDArray) -> float:
        """The distance from a [3] point to the nearest sloping ceiling; infinite in a room without one."""
        return float(self._to_slopes(point).min(initial=math.inf))

    def seen_from(self, camera: NDArray, yaw: float) -> Plan:
        """The room around a level camera at this [3] position, which looks along `yaw`."""
        turn = sphere.rotation_about(sphere.UP, -yaw)
        solids = np.concatenate([_moved(self.solids, camera, -yaw), _moved(self.mount, camera * sphere.UP, 0)])

        normals = self.slopes[:, :3] @ turn.T
        slopes = np.zeros((_MOST_SLOPES, 3))
        slopes[: len(normals)] = normals / self._to_slopes(camera)[:, None]
        return Plan(
            seed=self.seed,
            solids=solids[~_in_the_way(solids)].astype(np.float32),
            slopes=slopes,
            sky_level=self.height - camera[2] if self.open_sky else math.inf,
            corners=(self.corners - camera[:2]) @ turn[:2, :2].T,
            camera_height=float(camera[2]),
            room_height=self.height,
            lighting=self.lighting.seen_from(camera, turn),
            tilt=self.tilt,
        )


def _moved(solids: NDArray, origin: NDArray, turn_rad: float) -> NDArray:
    """Solids measured from a new [3] origin, and then turned about it."""
    moved = solids.copy()
    moved[:, :2] = (solids[:, :2] - origin[:2]) @ sphere.rotation_about(sphere.UP, turn_rad)[:2, :2].T
    _, _, _, _, yaw, bottom, top = moved.T[:7]  # views into the table
    yaw += turn_rad
    bottom -= origin[2]
    top -= origin[2]
    return moved


def _in_the_way(solids: NDArray) -> NDArray:
    """[S] bool: which solids would touch a camera at the origin."""
    x, y, half_x, half_y, yaw, bottom, top = solids.T[:7]
    cos, sin = np.cos(yaw), np.sin(yaw)
    gap_x = np.abs(x * cos + y * sin) - half_x
    gap_y = np.abs(y * cos - x * sin) - half_y
    return (np.maximum(gap_x, gap_y) < _CLEARANCE) & (bottom < _CLEARANCE) & (top > -_CLEARANCE)
