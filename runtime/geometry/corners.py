"""From wall distances all round the camera to a floor plan's corners."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from ..errors import InputError
from . import sphere
from .steps import is_room, remove_steps

#: Bends smaller than this share of the typical wall distance are noise.
_TOLERANCE = 0.06
#: Networks bow long walls and round corners off. In a free plan, so slight a turn or so short a cut is no corner.
_BOW, _CUT_TOLERANCES = np.radians(20), 6
#: A wall is square to the others if it strays by less than this slope, and by less than this from end to end.
_SKEW, _SKEW_TOLERANCES = 0.2, 3


class _Wall(NamedTuple):
    """A line, as its two ends [2, 2], and the run of floor points that it was fitted to."""

    ends: NDArray
    run: NDArray

    @classmethod
    def fit(cls, run: NDArray) -> "_Wall":
        ends = run[[0, -1]]
        if len(run) > 5:  # the ends may belong to the neighbours, so they do not steer the line
            line = cv2.fitLine(run[1:-1].astype(np.float32), cv2.DIST_L2, 0, 0.01, 0.01)
            along, centre = line.reshape(2, 2).astype(np.float64)
            ends = centre + np.outer((ends - centre) @ along, along)
        return cls(ends, run)

    @property
    def points(self) -> int:
        return len(self.run) - 1

    @property
    def vector(self) -> NDArray:
        return self.ends[1] - self.ends[0]


def _floor_points(horizon: NDArray) -> NDArray:
    """[N, 2] anticlockwise, starting from the farthest, which is sure to be a corner."""
    points = (horizon[:, None] * sphere.headings(sphere.longitudes(len(horizon))))[::-1]
    return np.roll(points, -horizon[::-1].argmax(), axis=0)


def _walls(points: NDArray, tolerance: float) -> list[_Wall]:
    """Split the outline where it bends, and fit a line to each piece."""
    closed = np.concatenate([points, points[:1]])
    kept = shapely.get_coordinates(shapely.simplify(shapely.linestrings(closed), tolerance, preserve_topology=False))
    breaks = np.flatnonzero(np.isin(closed[:, 0] + 1j * closed[:, 1], kept[:, 0] + 1j * kept[:, 1]))
    return [_Wall.fit(closed[start : stop + 1]) for start, stop in zip(breaks, breaks[1:])]


def _tidy(walls: list[_Wall], tolerance: float) -> list[_Wall]:
    """Join the pieces of a bowed wall, and drop those that only cut across a corner; the plainest case first."""
    walls = list(walls)
    while len(walls) > 4:
        vectors = np.array([complex(*wall.vector) for wall in walls])
        before, after = np.roll(vectors, 1), np.roll(vectors, -1)
        into, out_of = np.angle(vectors * before.conj()), np.angle(after * vectors.conj())
        is_cut = (into * out_of > 0) & (np.abs(into + out_of) < np.radians(120))
        bows = np.abs(into) / _BOW
        cuts = np.where(is_cut, np.abs(vectors) / (_CUT_TOLERANCES * tolerance), np.inf)
        if min(bows.min(), cuts.min()) >= 1:
            break
        if cuts.min() < bows.min():
            del walls[cuts.argmin()]
        else:
            n = bows.argmin()
            walls[n - 1] = _Wall.fit(np.concatenate([walls[n - 1].run[:-1], walls[n].run]))
            del walls[n]
    return walls


def _join(walls: list[_Wall], reach: float) -> NDArray:
    """Corners where neighbouring lines cross, or else where the pieces met."""
    before, after = np.roll([wall.ends for wall in walls], 1, axis=0), np.array([wall.ends for wall in walls])
    met, u, v = (before[:, 1] + after[:, 0]) / 2, before[:, 1] - before[:, 0], after[:, 1] - after[:, 0]
    with np.errstate(divide="ignore", invalid="ignore"):
        crossing = before[:, 1] + u * (sphere.cross(after[:, 0] - before[:, 1], v) / sphere.cross(u, v))[:, None]
    return np.where((np.linalg.norm(crossing - met, axis=1) < reach)[:, None], crossing, met)


def _squared(walls: list[_Wall], tolerance: float) -> list[_Wall]:
    """Turn each wall that is square to the others, to within noise, until it is so exactly."""
    axes, squared = _axes(walls), []
    for wall in walls:
        along, across = np.abs(axes @ wall.vector)
        axis = axes[0] if along > across else axes[1]
        skew, length = sorted([along, across])
        if skew < min(_SKEW * length, _SKEW_TOLERANCES * tolerance):
            centre = (wall.run[1:-1] if wall.points > 4 else wall.ends).mean(axis=0)
            wall = _Wall(centre + np.outer((wall.ends - centre) @ axis, axis), wall.run)
        squared.append(wall)
    return squared


def _free(points: NDArray, walls: list[_Wall], tolerance: float) -> NDArray:
    # A step of a column or two across a corner is the corner itself, not a wall.
    solid = [wall for wall in walls if wall.points > 2 or np.linalg.norm(wall.vector) > 4 * tolerance]
    for some in (_tidy(solid, tolerance), solid) if len(solid) >= 3 else ():
        if is_room(corners := _join(_squared(some, tolerance), _CUT_TOLERANCES * tolerance)):
            return corners
    return points  # one point per direction can never cross itself


def _common_heading(vectors: NDArray, weights: NDArray) -> float:
    """Radians, within 45 degrees of zero, that most of [N, 2] vectors run along or square to."""
    angles = 4 * np.arctan2(vectors[:, 1], vectors[:, 0])  # a quarter turn makes no difference
    weights = weights * np.linalg.norm(vectors, axis=1)
    agree = np.cos(angles[:, None] - angles) > np.cos(np.radians(24))
    chosen = agree[(agree @ weights).argmax()]
    return float(np.angle((weights * np.exp(1j * angles))[chosen].sum()) / 4)


def main_heading(outlines: Sequence[NDArray]) -> float:
    """The heading that the walls of these [N, 2] floor plans mostly follow, in radians within 45 degrees of zero."""
    vectors = np.concatenate([np.roll(outline, -1, axis=0) - outline for outline in outlines])
    longest = vectors[np.argsort(-np.linalg.norm(vectors, axis=1))[:256]]  # the cost grows with the square
    return _common_heading(longest, np.linalg.norm(longest, axis=1))


def _axes(walls: list[_Wall]) -> NDArray:
    """[2, 2] whose rows are the two perpendicular headings that most of the walls follow."""
    yaw = _common_heading(np.array([wall.vector for wall in walls]), np.array([wall.points for wall in walls]))
    return sphere.headings(np.array([yaw, yaw + np.pi / 2]))


def _cuboid(points: NDArray, walls: list[_Wall], tolerance: float) -> NDArray:
    """The rectangle that overlaps the outline best, found one side at a time."""
    axes = _axes(walls)
    outward = points @ np.concatenate([axes, -axes]).T  # [N, 4]
    area = (points**2).sum(axis=1)
    options = np.sort(outward.clip(min=1e-6), axis=0)[len(points) * 5 // 8 :: 2]
    sides = options[len(options) * 3 // 4].copy()
    for side in [0, 1, 2, 3] * 2:
        others = np.delete(outward / sides, side, axis=1).max(axis=1)
        boxed = area / np.maximum(others, outward[:, side] / options[:, side, None]) ** 2
        overlap = np.minimum(boxed, area).sum(axis=1) / np.maximum(boxed, area).sum(axis=1)
        sides[side] = options[overlap.argmax(), side]
    front, left, back, right = sides
    return np.array([[front, -right], [front, left], [-back, left], [-back, -right]]) @ axes


def _grid_lines(walls: list[_Wall], axes: NDArray, tolerance: float) -> list[NDArray]:
    """Positions along each axis where a wall may stand."""
    votes: list[list[tuple[float, float]]] = [[], []]
    for wall in walls:
        ends = wall.ends @ axes.T
        extent, reach = np.abs(ends[1] - ends[0]), np.linalg.norm(ends, axis=1)
        square_on = extent.min() < 0.25 * extent.max()
        for axis in (0, 1):
            if wall.points <= 3:  # a jump in depth: a hidden wall starts at its near end
                votes[axis].append((ends[reach.argmin(), axis], 0.01))
            elif not square_on or axis == extent.argmin():
                votes[axis].append((ends[:, axis].mean(), wall.points if square_on else 0.1))
            # Past the outermost wall there must still be a line to close the grid.
            votes[axis] += [(end, 0.001) for end in ends[:, axis] if not square_on or axis != extent.argmin()]
    lines = []
    for each in votes:
        position, weight = np.array(sorted(each)).T
        group = np.cumsum(np.diff(position, prepend=position[0]) > 1.5 * tolerance)
        lines.append(np.bincount(group, weight * position) / np.bincount(group, weight))
    return lines


def _manhattan(points: NDArray, walls: list[_Wall], tolerance: float) -> NDArray:
    """The cells of the walls' grid that the outline fills well enough, which completes hidden corners."""
    axes = _axes(walls)
    x, y = _grid_lines(walls, axes, tolerance)
    outline = shapely.make_valid(shapely.polygons(_free(points, walls, tolerance) @ axes.T))
    if 2 <= min(len(x), len(y)) <= max(len(x), len(y)) <= 32:
        cells = shapely.box(x[:-1, None], y[:-1], x[1:, None], y[1:]).ravel()
        filled = shapely.area(shapely.intersection(cells, outline)) > 0.35 * shapely.area(cells)
        for part in shapely.get_parts(shapely.union_all(cells[filled])):
            ring = shapely.simplify(shapely.orient_polygons(part).exterior, 1e-9)
            if is_room(corners := shapely.get_coordinates(ring)[:-1]):
                return remove_steps(corners, points @ axes.T) @ axes
    return _cuboid(points, walls, tolerance)


SHAPES: dict[str, Callable[[NDArray, list[_Wall], float], NDArray]] = {
    "free": _free,
    "manhattan": _manhattan,
    "cuboid": _cuboid,
}


def fit_corners(horizon: NDArray, shape: str = "free") -> NDArray:
    """[N, 2] anticlockwise corners of a valid polygon round the camera, from positive wall distances."""
    if shape not in SHAPES:
        raise InputError(f"unknown room shape {shape!r}; choose from {', '.join(SHAPES)}")
    points, tolerance = _floor_points(horizon), _TOLERANCE * float(np.median(horizon))
    return SHAPES[shape](points, _walls(points, tolerance), tolerance)
