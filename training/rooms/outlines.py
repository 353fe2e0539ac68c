"""Random floor plans, and random points on them."""

from random import Random

import numpy as np
import shapely
from numpy.typing import NDArray


def point_inside(rng: Random, area: shapely.Geometry) -> tuple[float, float]:
    """A random point of the area, likelier towards its middle."""
    left, low, right, high = area.bounds
    while True:
        point = rng.triangular(left, right), rng.triangular(low, high)
        if shapely.contains_xy(area, *point):
            return point


def free_point(
    rng: Random, room: shapely.Geometry, taken: list[shapely.Geometry], radius: float
) -> tuple[float, float] | None:
    """The centre of a free disc of floor, which is then added to `taken`; None if a few tries find none."""
    for _ in range(6):
        point = point_inside(rng, room)
        disc = shapely.Point(point).buffer(radius, 2)
        if room.contains(disc) and not shapely.intersects(disc, taken).any():
            taken.append(disc)
            return point
    return None


def _size(rng: Random) -> NDArray:
    """[2] length and width, in metres."""
    kind = rng.random()
    if kind < 0.08:  # a corridor
        return np.array([rng.uniform(4, 18), rng.uniform(1.1, 2.4)])
    if kind < 0.16:  # a hall or an open office
        return np.array([rng.uniform(7, 15), rng.uniform(5, 11)])
    return np.exp([rng.gauss(1.5, 0.34), rng.gauss(1.33, 0.3)]).clip(1.7, 12)


def _wing(rng: Random, start: NDArray, edge: NDArray) -> shapely.Geometry:
    """An alcove or a passage behind an edge of an anticlockwise outline, often flush with one end."""
    length = float(np.hypot(*edge))
    width = min(rng.uniform(0.9, 2.4), length - 0.3)
    left = rng.choice([0, length - width, rng.uniform(0.15, length - width - 0.15)])
    reach = rng.choice([rng.uniform(0.3, 1), rng.uniform(1, 3), rng.uniform(1, 6)])
    along = edge / length
    outwards = np.array([along[1], -along[0]])
    steps = np.array([[left, 0], [left + width, 0], [left + width, reach], [left, reach]])
    return shapely.polygons(start + steps @ [along, outwards])


def _notched_rectangle(rng: Random) -> list[NDArray]:
    """Anticlockwise corners of a rectangle, some of whose own corners are notched or cut off."""
    rectangle = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * _size(rng)
    chance_of_change = rng.choice([0, 0, 0.25, 0.45])
    corners = []
    for n, corner in enumerate(rectangle):
        towards_last = (rectangle[n - 1] - corner) * rng.uniform(0.07, 0.45)
        towards_next = (rectangle[(n + 1) % 4] - corner) * rng.uniform(0.07, 0.45)
        if rng.random() >= chance_of_change:
            corners.append(corner)
        elif rng.random() < 0.85:
            corners += [corner + towards_last, corner + towards_last + towards_next, corner + towards_next]
        else:
            corners += [corner + towards_last, corner + towards_next]
    return corners


def draw_outline(rng: Random) -> NDArray:
    """[N, 2] metres, anticlockwise: a notched rectangle with up to two wings, and now and then a shear."""
    corners = _notched_rectangle(rng)
    room = shapely.polygons(corners)
    wings = rng.choices([0, 1, 2], weights=[6.5, 2.6, 0.9])[0]
    for n in rng.sample(range(len(corners)), wings):
        edge = corners[(n + 1) % len(corners)] - corners[n]
        diagonal = edge.all()
        if np.hypot(*edge) > 1.3 and not diagonal:
            joined = shapely.union(room, _wing(rng, corners[n], edge), grid_size=0.01).simplify(0.02)
            one_piece = joined.geom_type == "Polygon" and not joined.interiors
            if one_piece and shapely.minimum_clearance(joined) > 0.15:
                room = joined
    outline = np.array(shapely.geometry.polygon.orient(room).exterior.coords[:-1])
    shear = rng.uniform(-0.25, 0.25)
    return outline @ [[1, 0], [shear, 1]] if rng.random() < 0.05 else outline
