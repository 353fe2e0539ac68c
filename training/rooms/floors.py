"""What lies about on a floor: rugs, cables, shoes, bags and boxes."""

import math

import shapely

from .materials import Palette
from .outlines import free_point, point_inside
from .solids import Spot


def lay_rug(world: Spot, palette: Palette, room: shapely.Geometry) -> None:
    rng = palette.rng
    if rng.random() < 0.4:
        half_x, half_y = rng.uniform(0.4, 1.5), rng.uniform(0.4, 1.2)
        rug = palette.busy("ornament") if rng.random() < 0.4 else palette.cloth()
        at = world.at(*point_inside(rng, room))
        at.box((-half_x, half_x), (-half_y, half_y), (0, 0.01), rug, rounded=rng.random() < 0.15)


def _cable(at: Spot, palette: Palette) -> None:
    """A lead that wanders off from a power strip."""
    rng = palette.rng
    sheath, radius = rng.choice([palette.dark, palette.dark, palette.china])(), rng.uniform(0.005, 0.012)
    at.box((-0.25, 0), (-0.03, 0.03), (0, 0.045), sheath)
    for _ in range(rng.randint(4, 9)):
        length = rng.uniform(0.15, 0.45)
        at.box((0, length), (-radius, radius), (0, 0.01 + 2 * radius), sheath)
        at = at.at(length, 0, rng.gauss(0, 0.6))


def _shoes(at: Spot, palette: Palette) -> None:
    leather = palette.clothes()
    for side in (-0.07, 0.07):
        at.at(side, 0, palette.rng.gauss(0, 0.3)).lump((-0.05, 0.05), (-0.14, 0.14), (0, 0.09), leather)


def _bag(at: Spot, palette: Palette) -> None:
    rng = palette.rng
    half_x, half_y = rng.uniform(0.1, 0.25), rng.uniform(0.08, 0.16)
    at.lump((-half_x, half_x), (-half_y, half_y), (0, rng.uniform(0.08, 0.5)), palette.clothes())


def _box(at: Spot, palette: Palette) -> None:
    rng = palette.rng
    half_x, half_y = rng.uniform(0.05, 0.25), rng.uniform(0.05, 0.2)
    material = rng.choice([palette.furniture, palette.busy])()
    at.box((-half_x, half_x), (-half_y, half_y), (0, rng.uniform(0.04, 0.4)), material, rounded=rng.random() < 0.25)


def scatter_clutter(world: Spot, palette: Palette, room: shapely.Geometry, taken: list[shapely.Geometry]) -> None:
    rng = palette.rng
    for _ in range(rng.choice([0, 0, 0, 1, 2, 4, 7])):
        if point := free_point(rng, room, taken, radius=0.15):
            build = rng.choice([_cable, _shoes, _bag, _box])
            build(world.at(*point, rng.uniform(0, math.tau)), palette)
