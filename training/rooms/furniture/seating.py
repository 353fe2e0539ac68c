"""What people sit and lie on, and the tables that go with it."""

import math
from random import Random

from ..materials import Material, Palette
from ..people import seated_person
from ..solids import Spot
from . import parts

#: The chance that someone sits on a seat.
_OCCUPIED = 0.1


def _maybe_seat_someone(at: Spot, palette: Palette, seat: float) -> None:
    if palette.rng.random() < _OCCUPIED:
        seated_person(at, palette, seat)


def bed(at: Spot, palette: Palette, width: float, depth: float) -> None:
    rng, frame, cover = palette.rng, palette.furniture(), palette.cloth()
    top = rng.uniform(0.42, 0.7)
    x = 0.45, width - 0.45  # the rest of the width is for bedside tables
    at.box(x, (0, 0.08), (0, rng.uniform(0.8, 1.5)), frame)  # the headboard
    at.box((0.5, width - 0.5), (0, depth - 0.05), (rng.choice([0, 0.12]), 0.3), frame)
    at.lump(x, (0.08, depth), (rng.uniform(0.02, 0.3), top), cover, rounded=False)
    if rng.random() < 0.6:
        throw = (0.43, width - 0.43), (depth - rng.uniform(0.6, 1.5), depth - 0.1), (0.25, top + 0.03)
        at.lump(*throw, palette.cloth(), rounded=False)
    parts.clutter(at.at(0.45, 0.3), palette, width - 0.9, depth - 0.3, top, most=2)
    pillow = palette.cloth()
    for side in (0.5, width / 2):
        lying = at.at(side, 0.1, rng.gauss(0, 0.12))
        lying.lump((0, width / 2 - 0.5), (0, 0.4), (top, top + rng.uniform(0.1, 0.4)), pillow)
    for side in (0.2, width - 0.2):
        if rng.random() < 0.7:
            at.post(side, 0.22, 0.2, (0, 0.55), frame, rounded=False)
            parts.lamp(at.at(side, 0.22), palette, 0.55, 0.85)


def sofa(at: Spot, palette: Palette, width: float, depth: float) -> None:
    rng, cloth = palette.rng, palette.cloth()
    low = rng.choice([0, 0.06, 0.14])
    seat, arm, back = rng.uniform(0.38, 0.48), rng.uniform(0.5, 0.7), rng.uniform(0.7, 1.05)  # their heights
    plump = rng.random() < 0.5
    count = max(1, round(width / 0.75))
    at.box((0.03, width - 0.03), (0, 0.2), (low, back - 0.1), cloth)
    for n in range(count):
        span = n * width / count, (n + 1) * width / count - 0.01
        front = depth if n == 0 else min(depth, 0.95)  # a deep sofa has one long seat
        at.lump(span, (0.05, front), (low, seat), cloth, rounded=False)
        at.lump(span, (0.05, 0.33), (seat, back), cloth, plump)
    for side in (0, width - 0.2):
        at.box((side - 0.01, side + 0.21), (0.02, min(depth, 0.95) - 0.02), (low, arm), cloth, plump)
    for _ in range(rng.randint(0, 3)):
        cushion = at.at(rng.uniform(0.35, width - 0.35), 0.38, rng.gauss(0, 0.3))
        cushion.lump((-0.22, 0.22), (-0.1, 0.1), (seat, seat + 0.36), palette.cloth())
    _maybe_seat_someone(at.at(rng.uniform(0.37, width - 0.37), 0.45), palette, seat)


def chair(at: Spot, palette: Palette, width: float, depth: float, material: Material | None = None) -> None:
    material = material or palette.furniture()
    at.box((0, width), (0, depth), (0.4, 0.47), material, rounded=palette.rng.random() < 0.3)
    back = palette.rng.choice([0.45, 0.62]), palette.rng.uniform(0.78, 1.05)
    at.box((0.02, width - 0.02), (0, 0.05), back, material)
    parts.legs(at, (0.04, width - 0.04), (0.04, depth - 0.04), 0.42, palette.rng.uniform(0.012, 0.028), material)
    _maybe_seat_someone(at.at(width / 2, 0.18), palette, 0.47)


def stool(at: Spot, palette: Palette, width: float, depth: float) -> None:
    """A low stool or a bar stool, on splayed legs or on one column."""
    rng, centre = palette.rng, at.at(width / 2, depth / 2, palette.rng.uniform(0, math.tau))
    frame = rng.choice([palette.metal, palette.furniture])()
    seat = rng.choice([0.45, 0.62, 0.76]) + rng.uniform(-0.04, 0.04)
    radius, leg_radius = rng.uniform(0.14, 0.2), rng.uniform(0.012, 0.026)
    cover = rng.choice([palette.cloth, palette.furniture, palette.dark])()
    centre.post(0, 0, radius, (seat - rng.uniform(0.03, 0.1), seat), cover, rounded=rng.random() < 0.7)
    if rng.random() < 0.3:
        centre.post(0, 0, 0.03, (0, seat - 0.03), frame)
        centre.post(0, 0, radius + 0.03, (0, 0.025), frame)
    else:
        foot, rung = radius + rng.uniform(-0.03, 0.04), rng.uniform(0.15, 0.35)
        for n in range(4):
            side = centre.at(0, 0, n * math.pi / 2)
            side.rod((foot, 0, 0), (radius - 0.03, 0, seat - 0.03), leg_radius, frame)
            side.rod((foot - 0.02, 0, rung), (0, foot - 0.02, rung), 0.01, frame)
    if rng.random() < 0.25:
        centre.box((-radius, radius), (-radius, 0.03 - radius), (seat, seat + rng.uniform(0.1, 0.3)), cover)
    _maybe_seat_someone(centre, palette, seat)


def bar(at: Spot, palette: Palette, width: float, depth: float) -> None:
    """A counter with a row of stools before it."""
    counter_depth, top = depth - 0.5, palette.rng.uniform(0.88, 1.1)
    at.box((0, width), (0, counter_depth - 0.15), (0, top - 0.04), palette.panelled())
    at.box((0, width), (0, counter_depth), (top - 0.04, top), palette.furniture())
    parts.clutter(at, palette, width, counter_depth, top)
    count, style = int(width / 0.55), palette.rng.random()
    for n in range(count):
        alike = Palette(Random(style))  # the same draws give the same stool
        place = at.at((n + 0.5) * width / count - 0.22, counter_depth + palette.rng.uniform(-0.1, 0.05))
        stool(place, alike, 0.44, 0.44)


def table(at: Spot, palette: Palette, width: float, depth: float) -> None:
    rng, material = palette.rng, palette.furniture()
    top, rounded = rng.choice([0.42, 0.74, 0.76]), rng.random() < 0.3
    at.box((0, width), (0, depth), (top - rng.uniform(0.03, 0.14), top), material, rounded)
    if rounded:
        at.post(width / 2, depth / 2, rng.uniform(0.04, 0.2), (0, top - 0.02), material)
    else:
        parts.legs(at, (0.06, width - 0.06), (0.06, depth - 0.06), top - 0.02, rng.uniform(0.015, 0.04), material)
    parts.clutter(at, palette, width, depth, top)


def dining(at: Spot, palette: Palette, width: float, depth: float) -> None:
    table(at.at(0, 0.35), palette, width, depth - 0.7)
    material, count = palette.furniture(), int(width / 0.62)
    for side in (at, at.at(width, depth, math.pi)):
        for n in range(count):
            place = side.at((n + 0.5) * width / count - 0.22, 0, palette.rng.gauss(0, 0.1))
            chair(place, palette, 0.44, 0.44, material)


def swivel_chair(at: Spot, palette: Palette, width: float, depth: float) -> None:
    rng, centre = palette.rng, at.at(width / 2, depth / 2, palette.rng.uniform(0, 6.3))
    cover = rng.choice([palette.dark, palette.cloth])()
    frame = palette.dark()
    seat = rng.choice([0.48, 0.48, 0.72])
    centre.post(0, 0, 0.23, (seat - 0.08, seat), cover)
    centre.post(0, 0, 0.03, (0.05, seat - 0.05), frame)
    if seat < 0.6:
        centre.lump((-0.23, 0.23), (0.18, 0.27), (0.55, rng.uniform(0.85, 1.25)), cover, rounded=False)
    for n in range(3):
        centre.at(0, 0, n * math.pi / 3).box((-0.28, 0.28), (-0.02, 0.02), (0.03, 0.08), frame)
    _maybe_seat_someone(centre.at(0, 0, math.pi), palette, seat)


def desk(at: Spot, palette: Palette, width: float, depth: float) -> None:
    rng, material = palette.rng, palette.furniture()
    at.box((0, width), (0, 0.7), (0.7, 0.74), material)
    for support in ((0, 0.03), (width - rng.choice([0.03, 0.42]), width)):  # the wide one is a chest of drawers
        at.box(support, (0.02, 0.66), (0, 0.7), material)
    for n in range(int(width / 0.95)):
        seat = at.at(0.25 + 0.95 * n, 0.2, rng.gauss(0, 0.15))
        if rng.random() < 0.7:  # a monitor
            seat.box((0, 0.55), (0, 0.04), (0.85, 1.2), palette.dark())
            seat.post(0.27, 0, 0.03, (0.74, 0.9), palette.dark())
        swivel_chair(seat.at(0, 0.35), palette, 0.55, depth - 0.6)
    parts.clutter(at, palette, width, 0.7, 0.74, most=7)
