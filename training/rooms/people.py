"""People, standing and seated. A figure faces along y at its spot, and lengths are in metres."""

import math
from typing import NamedTuple

import shapely

from .materials import Material, Palette
from .outlines import free_point
from .solids import Spot, Vector


class _Figure(NamedTuple):
    """A build and an outfit. `size` is 1 for someone 1.75 m tall, and `girth` is 1 for an average build."""

    size: float
    girth: float
    skin: Material
    hair: Material
    shirt: Material
    trousers: Material
    shoes: Material


def _draw_figure(palette: Palette) -> _Figure:
    rng = palette.rng
    size = rng.uniform(0.6, 0.85) if rng.random() < 0.08 else rng.uniform(0.88, 1.08)
    hair = rng.choice([palette.dark, palette.dark, palette.furniture])()._replace(soft=1)
    shoes = rng.choice([palette.dark, palette.clothes])()
    return _Figure(
        size, size * rng.uniform(0.85, 1.3), palette.skin(), hair, palette.clothes(), palette.clothes(), shoes
    )


def _leg(at: Spot, figure: _Figure, hip: Vector, knee: Vector, ankle: Vector) -> None:
    at.rod(hip, knee, 0.078 * figure.girth, figure.trousers)
    at.rod(knee, ankle, 0.056 * figure.girth, figure.trousers)
    x, y, z = ankle
    at.box((x - 0.05, x + 0.05), (y - 0.07, y + 0.19), (z - 0.07, z), figure.shoes, rounded=True)


def _upper_body(at: Spot, palette: Palette, figure: _Figure, hips: float) -> None:
    """Everything above the hips, which are at this height."""
    rng, size, girth = palette.rng, figure.size, figure.girth
    lean = rng.uniform(-0.02, 0.12)  # how far the shoulders are ahead of the hips

    def section(half_width: float, half_depth: float, ahead: float, low: float, high: float, wear: Material) -> None:
        levels = hips + low * size, hips + high * size
        at.box((-half_width, half_width), (ahead - half_depth, ahead + half_depth), levels, wear, rounded=True)

    section(0.18 * girth, 0.12 * girth, 0, -0.08, 0.08, figure.trousers)
    section(0.175 * girth, 0.125 * girth, lean / 3, 0.04, 0.3, figure.shirt)
    section(0.2 * girth, 0.125 * girth, lean * 2 / 3, 0.3, 0.51, figure.shirt)
    section(0.16 * girth, 0.09 * girth, lean, 0.51, 0.56, figure.shirt)
    section(0.05, 0.055, lean, 0.56, 0.62, figure.skin)
    section(0.075, 0.09, lean + 0.03, 0.6, 0.79, figure.skin)
    section(0.083, 0.085, lean, rng.choice([0.5, 0.67, 0.7]), 0.8, figure.hair)
    section(0.06, 0.075, lean + 0.015, 0.8, 0.835, figure.hair)
    if rng.random() < 0.2:  # a coat or a skirt
        section(0.21 * girth, 0.15 * girth, 0, -rng.uniform(0.15, 0.4), 0.1, figure.shirt)

    sleeve = rng.choice([figure.shirt, figure.skin])
    for side in (-1, 1):
        shoulder = side * 0.2 * girth, lean, hips + 0.52 * size
        elbow = side * rng.uniform(0.23, 0.3) * girth, lean + rng.uniform(-0.08, 0.12), hips + 0.22 * size
        bend = rng.choice([0.15, 0.15, rng.uniform(0.5, 2.2)])  # radians from hanging straight down
        forearm = 0.38 * size
        hand = (
            elbow[0] * rng.uniform(0.5, 1.1),
            elbow[1] + forearm * math.sin(bend),
            elbow[2] - forearm * math.cos(bend),
        )
        at.rod(shoulder, elbow, 0.05 * girth, figure.shirt)
        at.rod(elbow, hand, 0.038 * girth, sleeve)


def standing_person(at: Spot, palette: Palette) -> None:
    figure = _draw_figure(palette)
    hips = 0.92 * figure.size
    stride, stance = palette.rng.choice([0.03, palette.rng.uniform(0, 0.3)]), palette.rng.uniform(0.08, 0.18)
    for side in (-1, 1):
        hip = side * 0.09 * figure.girth, 0, hips
        knee = side * (0.05 + stance / 2), side * stride / 2 + 0.03, 0.54 * hips
        _leg(at, figure, hip, knee, ankle=(side * stance, side * stride, 0.07))
    _upper_body(at, palette, figure, hips)


def seated_person(at: Spot, palette: Palette, seat: float) -> None:
    """Someone on a seat of this height. On a high seat the feet do not reach the floor."""
    figure, rng = _draw_figure(palette), palette.rng
    hips = seat + 0.08
    for side in (-1, 1):
        hip = side * 0.09 * figure.girth, 0, hips
        knee = side * rng.uniform(0.08, 0.2), 0.42 * figure.size, hips
        ankle = knee[0], knee[1] + rng.uniform(-0.12, 0.2), max(0.07, hips - 0.48 * figure.size)
        _leg(at, figure, hip, knee, ankle)
    _upper_body(at, palette, figure, hips)


def add_people(world: Spot, palette: Palette, room: shapely.Geometry, taken: list[shapely.Geometry]) -> None:
    """Stand a few people on the free floor of some rooms."""
    rng = palette.rng
    for _ in range(rng.choices([0, 1, 2, 4], [66, 20, 9, 5])[0]):
        if point := free_point(rng, room, taken, radius=0.3):
            standing_person(world.at(*point, rng.uniform(0, math.tau)), palette)
