"""What rooms are made of: lamps, and upright prisms with a rectangle or an ellipse as their base."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from .materials import Material

Span = tuple[float, float]
Vector = tuple[float, float, float]
#: A solid's row of numbers, in metres and radians.
FIELDS = ("x", "y", "half_x", "half_y", "yaw", "bottom", "top", "rounded", "texture_shift", *Material._fields)
#: The rows of the floor and the ceiling among a room's solids.
FLOOR, CEILING = 0, 1
_MOST_SLICES = 4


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

    def table(self) -> NDArray:
        """The solids as [S, len(FIELDS)] float64."""
        return np.reshape(self.solids, (-1, len(FIELDS)))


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

    def box(self, x: Span, y: Span, z: Span, material: Material, rounded: bool = False) -> None:
        """A prism over these spans. With `rounded`, its base is the ellipse that fits them."""
        centre = self.point(sum(x) / 2, sum(y) / 2)
        half_sizes = abs(x[1] - x[0]) / 2, abs(y[1] - y[0]) / 2
        texture_shift = sum(centre)  # so that two solids of one material do not look copied
        self.contents.solids.append((*centre, *half_sizes, self.yaw, *z, rounded, texture_shift, *material))

    def post(self, x: float, y: float, radius: float, z: Span, material: Material, rounded: bool = True) -> None:
        self.box((x - radius, x + radius), (y - radius, y + radius), z, material, rounded)

    def lump(self, x: Span, y: Span, z: Span, material: Material, rounded: bool = True) -> None:
        """A box with its shoulders taken off, for things that are stuffed or draped."""
        inset = min(x[1] - x[0], y[1] - y[0], 0.5) / 7
        shoulder = max(z[1] - inset, (z[0] + z[1]) / 2)
        self.box(x, y, (z[0], shoulder), material, rounded)
        self.box((x[0] + inset, x[1] - inset), (y[0] + inset, y[1] - inset), (shoulder, z[1]), material, rounded)

    def rod(self, start: Vector, end: Vector, radius: float, material: Material) -> None:
        """A leaning limb or leg between two points, as a short stack of upright slices."""
        run = math.dist(start[:2], end[:2])
        rise = abs(end[2] - start[2])
        heading = math.atan2(end[1] - start[1], end[0] - start[0])
        slices = min(1 + int(min(run, rise) / radius), _MOST_SLICES)
        half_length = radius + run / slices / 2
        half_height = max(rise / slices / 2, radius)
        for n in range(slices):
            share = (n + 0.5) / slices
            x, y, z = (a + share * (b - a) for a, b in zip(start, end))
            levels = z - half_height, z + half_height
            self.at(x, y, heading).box((-half_length, half_length), (-radius, radius), levels, material, rounded=True)

    def light(self, z: float, power: float, reach: float, downwards: bool = False) -> None:
        lamp = Lamp((self.x, self.y, z), power, reach)
        self.contents.lamps.append(lamp._replace(aim=(0, 0, -4), spill=-2.2) if downwards else lamp)

    def footprint(self, width: float, depth: float, gap: float = 0.01) -> shapely.Geometry:
        corners = [(0, gap), (width, gap), (width, depth), (0, depth)]
        return shapely.polygons([self.point(x, y) for x, y in corners])
