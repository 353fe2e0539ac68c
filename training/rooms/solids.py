"""What rooms are made of: lamps, and upright prisms with a rectangle or an ellipse as their base."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import shapely

from .materials import Material

Span = tuple[float, float]
Vector = tuple[float, float, float]
#: A solid's row of numbers, in metres and radians.
FIELDS = ("x", "y", "half_x", "half_y", "yaw", "bottom", "top", "round", *Material._fields)


class Lamp(NamedTuple):
    """A light that gives `power / (1 + (distance / reach)²)`, times `aim · direction + spill` kept within [0, 1]."""

    position: Vector
    power: float
    reach: float
    aim: Vector = (0, 0, 0)
    spill: float = 1
    daylight: bool = False


class Window(NamedTuple):
    centre: "Spot"
    width: float
    levels: Span


@dataclass(frozen=True)
class Contents:
    solids: list[tuple[float, ...]] = field(default_factory=list)
    lamps: list[Lamp] = field(default_factory=list)
    windows: list[Window] = field(default_factory=list)


@dataclass(frozen=True)
class Spot:
    """A place to build at. Its x runs along a wall, its y out into the room, and z up from the floor."""

    contents: Contents
    x: float = 0
    y: float = 0
    yaw: float = 0

    def point(self, x: float, y: float) -> tuple[float, float]:
        cos, sin = math.cos(self.yaw), math.sin(self.yaw)
        return self.x + cos * x - sin * y, self.y + sin * x + cos * y

    def at(self, x: float, y: float = 0, turn: float = 0) -> "Spot":
        return Spot(self.contents, *self.point(x, y), self.yaw + turn)

    def box(self, x: Span, y: Span, z: Span, material: Material, round: bool = False) -> None:
        base = *self.point((x[0] + x[1]) / 2, (y[0] + y[1]) / 2), abs(x[1] - x[0]) / 2, abs(y[1] - y[0]) / 2
        self.contents.solids.append((*base, self.yaw, *z, round, *material))

    def post(self, x: float, y: float, radius: float, z: Span, material: Material, round: bool = True) -> None:
        self.box((x - radius, x + radius), (y - radius, y + radius), z, material, round)

    def lump(self, x: Span, y: Span, z: Span, material: Material, round: bool = True) -> None:
        """A box with its shoulders taken off, for things that are stuffed or draped."""
        inset = min(x[1] - x[0], y[1] - y[0], 0.5) / 7
        shoulder = max(z[1] - inset, (z[0] + z[1]) / 2)
        self.box(x, y, (z[0], shoulder), material, round)
        self.box((x[0] + inset, x[1] - inset), (y[0] + inset, y[1] - inset), (shoulder, z[1]), material, round)

    def light(self, z: float, power: float, reach: float, downwards: bool = False) -> None:
        lamp = Lamp((self.x, self.y, z), power, reach)
        self.contents.lamps.append(lamp._replace(aim=(0, 0, -4), spill=-2.2) if downwards else lamp)

    def footprint(self, width: float, depth: float, gap: float = 0.01) -> shapely.Geometry:
        corners = [(0, gap), (width, gap), (width, depth), (0, depth)]
        return shapely.polygons([self.point(x, y) for x, y in corners])
