"""Furniture. Each piece fills x from 0 to `width` and y from 0 to `depth` at its spot."""

import math
from collections.abc import Callable
from typing import NamedTuple

from .materials import Material, Palette
from .solids import Span, Spot


def _legs(at: Spot, x: Span, y: Span, height: float, radius: float, material: Material) -> None:
    for leg_x in x:
        for leg_y in y:
            at.post(leg_x, leg_y, radius, (0, height), material)


def _clutter(at: Spot, look: Palette, width: float, depth: float, level: float, most: int = 4) -> None:
    rng = look.rng
    for _ in range(rng.randint(0, most)):
        spot = at.at(rng.uniform(0.2, 0.8) * width, rng.uniform(0.3, 0.7) * depth, rng.uniform(0, 3))
        x, y = rng.uniform(0.03, 0.14), rng.uniform(0.03, 0.1)
        spot.box((-x, x), (-y, y), (level, level + rng.uniform(0.03, 0.35)), look.cloth(), rng.random() < 0.5)


def _lamp(at: Spot, look: Palette, bottom: float, top: float) -> None:
    at.post(0, 0, look.rng.uniform(0.012, 0.04), (bottom, top), look.furniture())
    at.post(0, 0, look.rng.uniform(0.1, 0.19), (top, top + look.rng.uniform(0.15, 0.3)), look.lamp())


def bed(at: Spot, look: Palette, width: float, depth: float) -> None:
    rng, frame, cover = look.rng, look.furniture(), look.cloth()
    top, x = rng.uniform(0.42, 0.7), (0.45, width - 0.45)
    at.box(x, (0, 0.08), (0, rng.uniform(0.8, 1.5)), frame)
    at.box((0.5, width - 0.5), (0, depth - 0.05), (rng.choice([0, 0.12]), 0.3), frame)
    at.box(x, (0.08, depth), (rng.uniform(0.05, 0.3), top), cover)
    at.box((0.43, width - 0.43), (depth - rng.uniform(0.6, 1.5), depth - 0.1), (0.25, top + 0.03), look.cloth())
    pillow = look.cloth()
    for side in (0.5, width / 2):
        at.box((side, side + width / 2 - 0.5), (0.1, 0.5), (top, top + rng.uniform(0.1, 0.35)), pillow, True)
    for side in (0.2, width - 0.2):
        if rng.random() < 0.7:
            at.post(side, 0.22, 0.2, (0, 0.55), frame, round=False)
            _lamp(at.at(side, 0.22), look, 0.55, 0.85)


def sofa(at: Spot, look: Palette, width: float, depth: float) -> None:
    rng, cloth = look.rng, look.cloth()
    low, seat, arm = rng.choice([0, 0.06, 0.14]), rng.uniform(0.38, 0.48), rng.uniform(0.5, 0.7)
    at.box((0.05, width - 0.05), (0.05, depth), (low, seat), cloth)
    at.box((0.03, width - 0.03), (0, 0.25), (low, rng.uniform(0.7, 1.05)), cloth)
    for side in (0, width - 0.2):
        at.box((side, side + 0.2), (0.02, depth - 0.02), (low, arm), cloth, rng.random() < 0.3)
    for _ in range(rng.randint(0, 3)):
        x = rng.uniform(0.35, width - 0.35)
        at.box((x - 0.22, x + 0.22), (0.22, 0.42), (seat, seat + 0.36), look.cloth(), True)


def chair(at: Spot, look: Palette, width: float, depth: float, material: Material | None = None) -> None:
    material = material or look.furniture()
    at.box((0, width), (0, depth), (0.4, 0.47), material, look.rng.random() < 0.3)
    at.box((0.02, width - 0.02), (0, 0.05), (look.rng.choice([0.45, 0.62]), look.rng.uniform(0.78, 1.05)), material)
    _legs(at, (0.04, width - 0.04), (0.04, depth - 0.04), 0.42, 0.018, material)


def table(at: Spot, look: Palette, width: float, depth: float) -> None:
    rng, material = look.rng, look.furniture()
    top, rounded = rng.choice([0.42, 0.74, 0.76]), rng.random() < 0.3
    at.box((0, width), (0, depth), (top - rng.uniform(0.03, 0.14), top), material, rounded)
    if rounded:
        at.post(width / 2, depth / 2, rng.uniform(0.04, 0.2), (0, top - 0.02), material)
    else:
        _legs(at, (0.06, width - 0.06), (0.06, depth - 0.06), top - 0.02, rng.uniform(0.015, 0.04), material)
    _clutter(at, look, width, depth, top)


def dining(at: Spot, look: Palette, width: float, depth: float) -> None:
    table(at.at(0, 0.35), look, width, depth - 0.7)
    material, count = look.furniture(), int(width / 0.62)
    for side in (at, at.at(width, depth, math.pi)):
        for n in range(count):
            chair(side.at((n + 0.5) * width / count - 0.22, 0, look.rng.gauss(0, 0.1)), look, 0.44, 0.44, material)


def dresser(at: Spot, look: Palette, width: float, depth: float) -> None:
    rng = look.rng
    top = rng.uniform(0.4, 1.25)
    at.box((0, width), (0, depth), (rng.choice([0, 0, 0.12]), top), look.panelled())
    if rng.random() < 0.4:
        at.box((0.12 * width, 0.88 * width), (0.1, 0.15), (top + 0.08, top + 0.08 + 0.4 * width), look.dark())
    _clutter(at, look, width, depth, top)


def wardrobe(at: Spot, look: Palette, width: float, depth: float) -> None:
    top, body = look.rng.uniform(1.4, 2.25), look.panelled()
    at.box((0, width), (0, depth), (0, top), body)
    if look.rng.random() < 0.5:
        at.box((0.04, width - 0.04), (0.1, depth + 0.005), (0.08, top - 0.04), look.busy("shelves"))


def kitchen(at: Spot, look: Palette, width: float, depth: float) -> None:
    rng, doors = look.rng, look.panelled()
    at.box((0, width), (0, depth - 0.03), (0.08, 0.87), doors)
    at.box((0.01, width - 0.01), (0, depth - 0.08), (0, 0.08), look.dark())
    at.box((0, width), (0, depth), (0.87, 0.91), look.furniture())
    if rng.random() < 0.6:
        at.box((0, width * rng.uniform(0.5, 1)), (0, 0.33), (1.42, rng.uniform(2, 2.25)), doors)
    _clutter(at, look, width, depth, 0.91, most=6)


def plant(at: Spot, look: Palette, width: float, depth: float) -> None:
    rng, centre, leaves = look.rng, at.at(width / 2, depth / 2), look.leaves()
    centre.post(0, 0, width / 4, (0, 0.35), look.furniture())
    top = rng.uniform(0.7, 1.8)
    centre.post(0, 0, 0.015, (0.35, top), leaves)
    for _ in range(9):
        level = rng.uniform(0.4, top)
        leaf = (0, rng.uniform(0.25, 0.5) * width), (-0.05, 0.05), (level, level + rng.uniform(0.04, 0.2))
        centre.at(0, 0, rng.uniform(0, 7)).box(*leaf, leaves, True)


def floor_lamp(at: Spot, look: Palette, width: float, depth: float) -> None:
    _lamp(at.at(width / 2, depth / 2), look, 0, look.rng.uniform(1.2, 1.6))


def heap(at: Spot, look: Palette, width: float, depth: float) -> None:
    """Anything else: bins, luggage, fittings, a person."""
    rng, level = look.rng, 0.0
    for _ in range(rng.randint(1, 3)):
        inset, height = rng.uniform(0, 0.3), rng.uniform(0.2, 0.65)
        spans = [(inset * side, (1 - inset) * side) for side in (width, depth)]
        at.box(spans[0], spans[1], (level, level + height), look.cloth(), rng.random() < 0.6)
        level += height


class Piece(NamedTuple):
    build: Callable[[Spot, Palette, float, float], None]
    width: Span
    depth: Span
    by_wall: float  # the chance that it stands against a wall
    weight: float


PIECES = [
    Piece(bed, (1.9, 2.8), (1.95, 2.2), 1, 2.5),
    Piece(sofa, (1.5, 2.8), (0.8, 1.05), 0.7, 2),
    Piece(sofa, (0.75, 1), (0.75, 0.9), 0.4, 1.2),
    Piece(chair, (0.42, 0.55), (0.42, 0.55), 0.4, 1),
    Piece(table, (0.5, 1.8), (0.45, 0.9), 0.5, 2.2),
    Piece(dining, (0.9, 2.2), (1.5, 1.8), 0.1, 1.3),
    Piece(dresser, (0.6, 2.1), (0.35, 0.55), 0.95, 2.5),
    Piece(wardrobe, (0.6, 2.2), (0.3, 0.62), 1, 1.5),
    Piece(kitchen, (1, 3.6), (0.55, 0.65), 1, 1),
    Piece(plant, (0.5, 0.7), (0.5, 0.7), 0.8, 0.7),
    Piece(floor_lamp, (0.4, 0.45), (0.4, 0.45), 0.9, 0.5),
    Piece(heap, (0.3, 0.7), (0.3, 0.6), 0.6, 1.5),
]
