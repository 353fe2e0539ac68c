"""The one shape that rooms are made of: an upright prism with a rectangle or an ellipse as its base."""

import math
from dataclasses import dataclass

import shapely

from .materials import Material

Span = tuple[float, float]
#: A solid's row of numbers, in metres and radians.
FIELDS = ("x", "y", "half_x", "half_y", "yaw", "bottom", "top", "round", *Material._fields)


@dataclass(frozen=True)
class Spot:
    """A place to build at. Its x runs along a wall, its y out into the room, and z up from the floor."""

    solids: list[tuple[float, ...]]
    x: float = 0
    y: float = 0
    yaw: float = 0

    def point(self, x: float, y: float) -> tuple[float, float]:
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return self.x + cos * x - sin * y, self.y + sin * x + cos * y

    def at(self, x: float, y: float = 0, turn: float = 0) -> "Spot":
        return Spot(self.solids, *self.point(x, y), self.yaw + turn)

    def box(self, x: Span, y: Span, z: Span, material: Material, round: bool = False) -> None:
        centre = self.point((x[0] + x[1]) / 2, (y[0] + y[1]) / 2)
        self.solids.append((*centre, abs(x[1] - x[0]) / 2, abs(y[1] - y[0]) / 2, self.yaw, *z, round, *material))

    def post(self, x: float, y: float, radius: float, z: Span, material: Material, round: bool = True) -> None:
        self.box((x - radius, x + radius), (y - radius, y + radius), z, material, round)

    def footprint(self, width: float, depth: float, gap: float = 0.01) -> shapely.Geometry:
        corners = [(0, gap), (width, gap), (width, depth), (0, depth)]
        return shapely.polygons([self.point(x, y) for x, y in corners])
