"""Textured triangle meshes of a scene, for the glTF and OBJ writers. Faces look towards the camera."""

from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from ..errors import InputError
from ..geometry import sphere, surfaces
from ..geometry.layout import Layout
from .prediction import Prediction, jpeg_bytes

#: How many pixels across each kind of texture takes from the picture, at most.
ROOM_WIDTH, SURFACE_WIDTH = 2048, 4096


class Mesh(NamedTuple):
    """Triangles with one texture.

    Attributes:
        vertices: [V, 3] in our axes.
        uv: [V, 2] from the texture's top left corner.
        faces: [F, 3] anticlockwise from the side that is seen.
        texture: a JPEG file.
    """

    name: str
    vertices: NDArray
    uv: NDArray
    faces: NDArray
    texture: bytes

    @property
    def y_up_vertices(self) -> NDArray:
        """[V, 3] in the axes of glTF and of most OBJ files: +X left, +Y up, +Z forward."""
        return self.vertices[:, [1, 2, 0]]


def room(prediction: Prediction) -> list[Mesh]:
    """The empty room's walls, floor and ceiling. It is level, with the origin on the floor under the camera."""
    layout = prediction.require_layout()
    panorama = prediction.colours(prediction.picture_height(2 * ROOM_WIDTH))  # seldom a resize
    width = ROOM_WIDTH if panorama.shape[1] > ROOM_WIDTH // 2 else ROOM_WIDTH // 2
    return [_walls(layout, panorama, width), *_floor_and_ceiling(layout, panorama, width // 4)]


def _centres(count: int) -> NDArray:
    return (np.arange(count) + 0.5) / count


def _texture(layout: Layout, panorama: NDArray, by_row: NDArray, by_column: NDArray) -> bytes:
    """The texel in row r and column c shows the room's point `by_row[r] + by_column[c]`, of [h, 3] and [w, 3]."""
    from_camera = by_row - (0, 0, layout.camera_height)
    rows, columns = ((layout.rotation @ points.T).astype(np.float32) for points in (from_camera, by_column))
    directions = rows[:, :, None] + columns[:, None, :]  # [3, h, w], since each axis is read by itself
    return jpeg_bytes(sphere.look_up(panorama, np.moveaxis(directions, 0, -1)))


def _walls(layout: Layout, panorama: NDArray, width: int) -> Mesh:
    """One strip right round the room, with a texture `width` across."""
    ring = np.concatenate([layout.corners, layout.corners[:1]])
    along = np.concatenate([[0], layout.wall_lengths.cumsum()]) / layout.wall_lengths.sum()
    vertices = np.concatenate([np.insert(ring, 2, z, axis=1) for z in (0, layout.height)])
    uv = np.column_stack([np.tile(along, 2), np.repeat([1, 0], len(ring))])
    above = len(ring)  # from a floor vertex to the ceiling vertex over it
    faces = np.add.outer(np.arange(len(layout.corners)), [0, above, above + 1, 0, above + 1, 1]).reshape(-1, 3)

    x, y = (np.interp(_centres(width), along, axis) for axis in ring.T)
    heights = layout.height * (1 - _centres(width * 3 // 16))
    texture = _texture(layout, panorama, np.outer(heights, sphere.UP), np.column_stack([x, y, np.zeros_like(x)]))
    return Mesh("walls", vertices, uv, faces, texture)


def _floor_and_ceiling(layout: Layout, panorama: NDArray, width: int) -> list[Mesh]:
    triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(shapely.polygons(layout.corners)))
    closed_rings = shapely.get_coordinates(shapely.orient_polygons(triangles)).reshape(-1, 4, 2)
    plan = closed_rings[:, :3].reshape(-1, 2)
    faces = np.arange(len(plan)).reshape(-1, 3)
    low, size = plan.min(axis=0), np.ptp(plan, axis=0)
    x, y = (low + size * _centres(width)[:, None]).T

    def flat(name: str, z: float, faces: NDArray) -> Mesh:
        texture = _texture(layout, panorama, np.outer(y, (0, 1, 0)) + z * sphere.UP, np.outer(x, (1, 0, 0)))
        return Mesh(name, np.insert(plan, 2, z, axis=1), (plan - low) / size, faces, texture)

    return [flat("floor", 0, faces), flat("ceiling", layout.height, faces[:, ::-1])]


def surface(prediction: Prediction) -> list[Mesh]:
    """The depth map itself, in the camera's frame, with gaps where one surface hides another."""
    depth = prediction.require_depth()
    height, width = depth.shape
    # The first column comes again at the end, where its texture coordinate is past one. Each pole adds a row.
    points = np.pad(depth[..., None] * sphere.rays(height), ((1, 1), (0, 1), (0, 0)), mode="wrap")
    whole = np.pad(surfaces.whole_cells(depth), ((1, 1), (0, 0)), mode="edge")
    for pole, beside in ((0, 1), (-1, -2)):
        points[pole] = points[beside] * sphere.UP
    u = (np.arange(width + 1) + 0.5) / width
    v = np.concatenate([[0], _centres(height), [1]])
    uv = np.stack(np.meshgrid(u, v), axis=-1)

    row, column = np.nonzero(whole)
    if not len(row):
        raise InputError(f"there is no surface to make a mesh of: {prediction.scene.reason or 'nothing was seen'}")
    below = width + 1
    faces = np.add.outer(row * below + column, [0, below, below + 1, 0, below + 1, 1]).reshape(-1, 3)
    used, faces = np.unique(faces.ravel(), return_inverse=True)
    texture = jpeg_bytes(prediction.colours(prediction.picture_height(SURFACE_WIDTH)))
    return [Mesh("surface", points.reshape(-1, 3)[used], uv.reshape(-1, 2)[used], faces.reshape(-1, 3), texture)]
