"""Many views in one frame: a cloud with one point to a voxel, an occupancy grid, and rooms that do not overlap."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from . import sphere
from .scan import LaserScan

VOXEL_M, CELL_M = 0.02, 0.05
FREE, OCCUPIED, UNKNOWN = 0, 100, -1
_KEY_BITS = 21
#: Neighbouring beams that end this near each other have met one obstacle.
_SAME_OBSTACLE_M = 0.3
#: A view must be this much better to clear an obstacle than the one that saw it.
_OBSTACLE_WEIGHT = 2
#: Two views of one wall disagree by up to twice this. A piece of floor that is narrower is only that disagreement.
_SLIVER_M = 0.3


class VoxelCloud:
    """Of the points in each voxel, keeps the one that was seen from nearest. They must lie within 20 km of zero."""

    def __init__(self) -> None:
        self._parts: list[tuple[NDArray, NDArray]] = []

    def add(self, vertices: NDArray, distances: NDArray) -> None:
        """[N] records with an `xyz` field, and [N] how far each was from its camera."""
        self._parts.append((vertices, distances))
        sizes = [len(part) for part, _ in self._parts]
        if sum(sizes[1:]) > sizes[0]:  # seldom enough that the whole cost stays near that of one sort
            self._thin()

    def _thin(self) -> None:
        vertices, distances = map(np.concatenate, zip(*self._parts))
        voxels = np.floor(vertices["xyz"] / VOXEL_M).astype(np.int64) + 2 ** (_KEY_BITS - 1)
        keys = voxels @ (1 << _KEY_BITS * np.arange(3, dtype=np.int64))
        nearest_first = np.argsort(distances)
        kept = nearest_first[np.unique(keys[nearest_first], return_index=True)[1]]
        self._parts = [(vertices[kept], distances[kept])]

    def vertices(self) -> NDArray:
        self._thin()
        return self._parts[0][0]


class Grid(NamedTuple):
    """`cells` is [H, W] int8 as in a ROS `OccupancyGrid`: rows run up y, and `origin` is the corner of cell (0, 0)."""

    cells: NDArray
    origin: NDArray


class Occupancy:
    """Each scan votes on the cells that it saw. A near view counts for more, since depth error grows with range."""

    def __init__(self, positions: NDArray, range_m: float) -> None:
        """With room for scans that reach `range_m` from any of [K, 2] positions."""
        self._reach = int(range_m / CELL_M) + 2
        self._origin = (np.floor(positions.min(axis=0) / CELL_M) - self._reach - 1) * CELL_M
        columns, rows = self._cells_of(positions.max(axis=0)) + self._reach + 2
        self._free, self._occupied = np.zeros((2, rows, columns), np.float32)
        offsets_m = np.arange(-self._reach, self._reach + 1) * CELL_M
        self._weights = (1 / (1 + offsets_m**2 + offsets_m[:, None] ** 2)).astype(np.float32)

    def _cells_of(self, points: NDArray) -> NDArray:
        """[..., 2] as (column, row)."""
        return np.floor((points - self._origin) / CELL_M).astype(np.int32)

    def add(self, scan: LaserScan, position: NDArray, heading_rad: float) -> None:
        corner = self._cells_of(position) - self._reach
        is_hit, is_clear = np.isfinite(scan.ranges), scan.ranges > 0  # NaN and -inf say nothing of the space between
        ranges = np.where(is_clear, np.minimum(scan.ranges, scan.range_max), 0)

        def beam_ends(offset_rad: float) -> NDArray:
            points = position + ranges[:, None] * sphere.headings(scan.angles + heading_rad + offset_rad)
            return self._cells_of(points) - corner

        clear, hit = np.zeros((2, *self._weights.shape), np.uint8)
        centre = np.full((len(ranges), 2), self._reach, np.int32)
        wedges = np.stack([centre, beam_ends(-scan.angle_increment / 2), beam_ends(scan.angle_increment / 2)], axis=1)
        for wedge in wedges[is_clear]:
            cv2.fillConvexPoly(clear, wedge, 1)
        ends = beam_ends(0)
        following = np.roll(ends, -1, axis=0)
        is_joined = np.roll(is_hit, -1) & (np.linalg.norm(following - ends, axis=1) * CELL_M < _SAME_OBSTACLE_M)
        segments = np.stack([ends, np.where(is_joined[:, None], following, ends)], axis=1)
        for start, end in segments[is_hit].tolist():
            cv2.line(hit, start, end, 1, lineType=cv2.LINE_4)  # with no diagonal gap for a planner to slip through

        column, row = corner
        window = np.s_[row : row + len(hit), column : column + len(hit)]
        self._free[window] += self._weights * (clear > hit)
        self._occupied[window] += self._weights * hit

    def grid(self) -> Grid:
        """Cropped to what was seen, with a border of unknown cells."""
        cells = np.full(self._free.shape, UNKNOWN, np.int8)
        cells[self._free > 0] = FREE
        cells[_OBSTACLE_WEIGHT * self._occupied > self._free] = OCCUPIED
        column, row, width, height = cv2.boundingRect((cells != UNKNOWN).view(np.uint8))
        cropped = np.pad(cells[row : row + height, column : column + width], 2, constant_values=UNKNOWN)
        return Grid(cropped, self._origin + (np.array([column, row]) - 2) * CELL_M)


def merge_rooms(outlines: Sequence[NDArray], cameras: NDArray) -> list[NDArray]:
    """One anticlockwise outline for each room, from an [N, 2] outline for each of [K, 2] camera positions.

    The view from nearest a room's middle draws it. Another view from inside that room adds only what the first
    could not see, and a view from outside gives up the floor that is taken already.
    """
    views, standpoints = [shapely.polygons(outline) for outline in outlines], shapely.points(cameras)
    clearance = shapely.distance(shapely.boundary(views), standpoints)
    rooms: list[shapely.Polygon] = []
    for index in np.argsort(-clearance, kind="stable"):
        view, camera = views[index], standpoints[index]
        new_floor = _without_slivers(view.difference(shapely.union_all(rooms)))
        overlaps = shapely.area(shapely.intersection(view, rooms))
        is_inside = shapely.dwithin(camera, rooms, _SLIVER_M)
        is_same = is_inside & (overlaps > 0.5 * np.minimum(view.area, shapely.area(rooms)))
        if is_same.any():
            home = int((overlaps * is_same).argmax())
            joined = _offset(_offset(rooms[home].union(new_floor), 0.05), -0.05)
            rooms[home] = _largest_part(joined)
        elif not new_floor.is_empty:
            rooms.append(_largest_part(new_floor))
    return [shapely.get_coordinates(shapely.orient_polygons(room))[:-1] for room in rooms]


def _offset(shape: shapely.Geometry, metres: float) -> shapely.Geometry:
    return shapely.buffer(shape, metres, join_style="mitre")


def _without_slivers(shape: shapely.Geometry) -> shapely.Geometry:
    return _offset(_offset(shape, -_SLIVER_M), _SLIVER_M).intersection(shape)


def _largest_part(shape: shapely.Geometry) -> shapely.Polygon:
    """Without its holes, and without corners that stand out by only a few centimetres."""
    part = max(shapely.get_parts(shape), key=shapely.area)
    return shapely.polygons(part.exterior).simplify(0.03)
