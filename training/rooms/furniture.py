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
    shade = look.lamp()
    at.post(0, 0, look.rng.uniform(0.1, 0.19), (top, top + look.rng.uniform(0.15, 0.3)), shade)
    if shade.glow:
        at.light(top + 0.15, look.rng.uniform(2, 8), 0.3)


def bed(at: Spot, look: Palette, width: float, depth: float) -> None:
    rng, frame, cover = look.rng, look.furniture(), look.cloth()
    top, x = rng.uniform(0.42, 0.7), (0.45, width - 0.45)
    at.box(x, (0, 0.08), (0, rng.uniform(0.8, 1.5)), frame)
    at.box((0.5, width - 0.5), (0, depth - 0.05), (rng.choice([0, 0.12]), 0.3), frame)
    at.lump(x, (0.08, depth), (rng.uniform(0.02, 0.3), top), cover, round=False)
    if rng.random() < 0.6:
        throw = (0.43, width - 0.43), (depth - rng.uniform(0.6, 1.5), depth - 0.1), (0.25, top + 0.03)
        at.lump(*throw, look.cloth(), round=False)
    _clutter(at.at(0.45, 0.3), look, width - 0.9, depth - 0.3, top, most=2)
    pillow = look.cloth()
    for side in (0.5, width / 2):
        lying = at.at(side, 0.1, rng.gauss(0, 0.12))
        lying.lump((0, width / 2 - 0.5), (0, 0.4), (top, top + rng.uniform(0.1, 0.4)), pillow)
    for side in (0.2, width - 0.2):
        if rng.random() < 0.7:
            at.post(side, 0.22, 0.2, (0, 0.55), frame, round=False)
            _lamp(at.at(side, 0.22), look, 0.55, 0.85)


def sofa(at: Spot, look: Palette, width: float, depth: float) -> None:
    rng, cloth = look.rng, look.cloth()
    low, seat, arm = rng.choice([0, 0.06, 0.14]), rng.uniform(0.38, 0.48), rng.uniform(0.5, 0.7)
    count, back, plump = max(1, round(width / 0.75)), rng.uniform(0.7, 1.05), rng.random() < 0.5
    at.box((0.03, width - 0.03), (0, 0.2), (low, back - 0.1), cloth)
    for n in range(count):
        span = n * width / count, (n + 1) * width / count - 0.01
        at.lump(span, (0.05, depth if n == 0 else min(depth, 0.95)), (low, seat), cloth, round=False)
        at.lump(span, (0.05, 0.33), (seat, back), cloth, plump)
    for side in (0, width - 0.2):
        at.box((side - 0.01, side + 0.21), (0.02, min(depth, 0.95) - 0.02), (low, arm), cloth, plump)
    for _ in range(rng.randint(0, 3)):
        x = rng.uniform(0.35, width - 0.35)
        at.at(x, 0.38, rng.gauss(0, 0.3)).lump((-0.22, 0.22), (-0.1, 0.1), (seat, seat + 0.36), look.cloth())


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


def swivel_chair(at: Spot, look: Palette, width: float, depth: float) -> None:
    rng, centre = look.rng, at.at(width / 2, depth / 2, look.rng.uniform(0, 6.3))
    cover, frame, seat = rng.choice([look.dark, look.cloth])(), look.dark(), rng.choice([0.48, 0.48, 0.72])
    centre.post(0, 0, 0.23, (seat - 0.08, seat), cover)
    centre.post(0, 0, 0.03, (0.05, seat - 0.05), frame)
    if seat < 0.6:
        centre.lump((-0.23, 0.23), (0.18, 0.27), (0.55, rng.uniform(0.85, 1.25)), cover, round=False)
    for n in range(3):
        centre.at(0, 0, n * 1.047).box((-0.28, 0.28), (-0.02, 0.02), (0.03, 0.08), frame)


def desk(at: Spot, look: Palette, width: float, depth: float) -> None:
    rng, material = look.rng, look.furniture()
    at.box((0, width), (0, 0.7), (0.7, 0.74), material)
    for side in (0, width - rng.choice([0.03, 0.42])):
        at.box((side, width if side else 0.03), (0.02, 0.66), (0, 0.7), material)
    for n in range(int(width / 0.95)):
        seat = at.at(0.25 + 0.95 * n, 0.2, rng.gauss(0, 0.15))
        if rng.random() < 0.7:
            seat.box((0, 0.55), (0, 0.04), (0.85, 1.2), look.dark())
            seat.post(0.27, 0, 0.03, (0.74, 0.9), look.dark())
        swivel_chair(seat.at(0, 0.35), look, 0.55, depth - 0.6)
    _clutter(at, look, width, 0.7, 0.74, most=7)


def shelves(at: Spot, look: Palette, width: float, depth: float) -> None:
    rng, material = look.rng, look.furniture()
    count, pitch, bays = rng.randint(2, 6), rng.uniform(0.33, 0.42), 1 + int(width / 0.9)
    if rng.random() < 0.7:
        at.box((0, width), (0, 0.02), (0, count * pitch), material)
    for n in range(bays + 1):
        at.at(n * (width - 0.03) / bays).box((0, 0.03), (0, depth), (0, count * pitch), material)
    for n in range(count + 1):
        at.box((0, width), (0, depth), (n * pitch, n * pitch + 0.03), material)
        left = rng.uniform(0, 0.6) * width
        things = (left, rng.uniform(left + 0.1, width)), (0.03, depth - 0.05), (n * pitch, (n + 0.7) * pitch)
        if n < count:
            at.box(*things, look.busy("shelves shapes"))


def washstand(at: Spot, look: Palette, width: float, depth: float) -> None:
    at.box((0, width), (0, depth), (look.rng.choice([0, 0.35, 0.7]), 0.82), look.panelled())
    at.lump((width / 2 - 0.24, width / 2 + 0.24), (0.08, depth), (0.78, 0.92), look.china())
    at.box((0, width), (0, 0.03), (1.05, look.rng.uniform(1.8, 2.2)), look.mirror())
    _clutter(at, look, width, depth, 0.82)


def toilet(at: Spot, look: Palette, width: float, depth: float) -> None:
    china = look.china()
    at.box((0, width), (0, 0.2), (0.3, 0.8), china)
    at.lump((0, width), (0.15, depth), (0.25, 0.44), china)
    at.post(width / 2, depth / 2, 0.14, (0, 0.3), china)


def stairs(at: Spot, look: Palette, width: float, depth: float) -> None:
    tread, side, solid = look.floor(), look.paint(), look.rng.random() < 0.6
    flip = look.rng.random() < 0.5
    for n in range(int(width / 0.27)):
        step, level = at.at(width - 0.27 * (n + 1) if flip else 0.27 * n), 0.18 * (n + 1)
        step.box((0, 0.27), (0, depth), (level - 0.04, level), tread)
        step.post(0.13, depth - 0.03, 0.015, (level, level + 0.9), side)
        if solid:
            step.box((0, 0.27), (0, depth - 0.02), (0, level - 0.04), side)


def dresser(at: Spot, look: Palette, width: float, depth: float) -> None:
    rng = look.rng
    top = rng.uniform(0.4, 1.25)
    at.box((0, width), (0, depth), (rng.choice([0, 0, 0.12]), top), look.panelled())
    if rng.random() < 0.4:
        at.box((0.12 * width, 0.88 * width), (0.1, 0.15), (top + 0.08, top + 0.08 + 0.4 * width), look.dark())
    _clutter(at, look, width, depth, top)


def wardrobe(at: Spot, look: Palette, width: float, depth: float) -> None:
    top, body = look.rng.uniform(1.4, 2.4), look.panelled()
    at.box((0, width), (0, depth), (0, top), body)
    if look.rng.random() < 0.35:
        front = look.busy("shelves") if look.rng.random() < 0.7 else look.mirror()
        at.box((0.04, width - 0.04), (0.1, depth + 0.005), (0.08, top - 0.04), front)


def kitchen(at: Spot, look: Palette, width: float, depth: float) -> None:
    rng, doors = look.rng, look.panelled()
    at.box((0, width), (0, depth - 0.03), (0.08, 0.87), doors)
    at.box((0.01, width - 0.01), (0, depth - 0.08), (0, 0.08), look.dark())
    at.box((0, width), (0, depth), (0.87, 0.91), look.furniture())
    if rng.random() < 0.5:
        left = rng.uniform(0, width - 0.6)
        at.box((left, left + 0.6), (0, depth + 0.01), (0.05, rng.choice([0.92, 0.92, 1.85])), look.furniture())
    if depth < 0.7 and rng.random() < 0.75:  # a deeper one is an island
        at.box((0, width), (0, 0.02), (0.91, 1.42), look.wall())
        at.box((0, width * rng.uniform(0.5, 1)), (0, 0.33), (1.42, rng.uniform(2, 2.35)), doors)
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
        at.lump(spans[0], spans[1], (level, level + height), look.cloth(), rng.random() < 0.6)
        level += height


class Piece(NamedTuple):
    build: Callable[[Spot, Palette, float, float], None]
    width: Span
    depth: Span
    by_wall: float  # the chance that it stands against a wall
    weight: float


PIECES = [
    Piece(bed, (1.9, 2.9), (1.95, 2.2), 1, 4),
    Piece(sofa, (2, 3.2), (1.4, 1.7), 0.6, 0.8),
    Piece(sofa, (1.5, 2.8), (0.8, 1.05), 0.7, 2),
    Piece(sofa, (0.75, 1), (0.75, 0.9), 0.4, 1.2),
    Piece(chair, (0.42, 0.55), (0.42, 0.55), 0.4, 1),
    Piece(table, (0.5, 1.8), (0.45, 0.9), 0.5, 2.2),
    Piece(dining, (0.9, 2.2), (1.5, 1.8), 0.1, 1.3),
    Piece(dresser, (0.6, 2.1), (0.35, 0.55), 0.95, 2.5),
    Piece(wardrobe, (0.6, 2.2), (0.3, 0.62), 1, 1.5),
    Piece(kitchen, (1, 3.6), (0.55, 0.65), 1, 1),
    Piece(kitchen, (1.2, 2.6), (0.75, 1), 0, 0.5),
    Piece(desk, (1, 3), (1.15, 1.3), 0.7, 2),
    Piece(swivel_chair, (0.55, 0.6), (0.55, 0.6), 0.2, 0.6),
    Piece(shelves, (0.6, 2.6), (0.28, 0.4), 0.95, 1.2),
    Piece(washstand, (0.6, 1.6), (0.45, 0.55), 1, 0.5),
    Piece(toilet, (0.38, 0.42), (0.62, 0.7), 1, 0.3),
    Piece(stairs, (2, 3.4), (0.8, 1.1), 1, 0.3),
    Piece(plant, (0.5, 0.7), (0.5, 0.7), 0.8, 0.7),
    Piece(floor_lamp, (0.4, 0.45), (0.4, 0.45), 0.9, 0.5),
    Piece(heap, (0.3, 0.7), (0.3, 0.6), 0.6, 1.5),
]
