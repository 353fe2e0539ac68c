"""Random floor plans, and random points on them."""

from random import Random

import numpy as np
import shapely
from numpy.typing import NDArray


def point_inside(rng: Random, area: shapely.Geometry) -> tuple[float, float]:
    left, low, right, high = area.bounds
    while True:
        point = rng.triangular(left, right), rng.triangular(low, high)
        if shapely.contains_xy(area, *point):
            return point


def _size(rng: Random) -> NDArray:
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
    along, outwards = edge / length, np.array([edge[1], -edge[0]]) / length
    steps = np.array([[left, 0], [left + width, 0], [left + width, reach], [left, reach]])
    return shapely.polygons(start + steps @ [along, outwards])


def draw_outline(rng: Random) -> NDArray:
    """[N, 2] anticlockwise: a rectangle with some corners notched or cut, some wings, and now and then a shear."""
    box = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * _size(rng)
    odd, corners = rng.choice([0, 0, 0.25, 0.45]), []
    for n, corner in enumerate(box):
        back, ahead = ((box[(n + step) % 4] - corner) * rng.uniform(0.07, 0.45) for step in (-1, 1))
        if rng.random() >= odd:
            corners.append(corner)
        elif rng.random() < 0.85:
            corners += [corner + back, corner + back + ahead, corner + ahead]
        else:
            corners += [corner + back, corner + ahead]
    room = shapely.polygons(corners)
    for n in rng.sample(range(len(corners)), rng.choices([0, 1, 2], [6.5, 2.6, 0.9])[0]):
        edge = corners[(n + 1) % len(corners)] - corners[n]
        if np.hypot(*edge) > 1.3 and not edge.all():
            wing = _wing(rng, corners[n], edge)
            joined = shapely.union(room, wing, grid_size=0.01).simplify(0.02)
            if joined.geom_type == "Polygon" and not joined.interiors and shapely.minimum_clearance(joined) > 0.15:
                room = joined
    outline = np.array(shapely.geometry.polygon.orient(room).exterior.coords[:-1])
    return outline @ [[1, 0], [rng.uniform(-0.25, 0.25) * (rng.random() < 0.05), 1]]
