"""Storage, fittings and whatever else stands in a room."""

from ..materials import Palette
from ..solids import Spot
from . import parts


def shelves(at: Spot, palette: Palette, width: float, depth: float) -> None:
    rng, material = palette.rng, palette.furniture()
    count, pitch = rng.randint(2, 6), rng.uniform(0.33, 0.42)
    bays = 1 + int(width / 0.9)
    if rng.random() < 0.7:
        at.box((0, width), (0, 0.02), (0, count * pitch), material)
    for n in range(bays + 1):
        at.at(n * (width - 0.03) / bays).box((0, 0.03), (0, depth), (0, count * pitch), material)
    for n in range(count + 1):
        at.box((0, width), (0, depth), (n * pitch, n * pitch + 0.03), material)
        left = rng.uniform(0, 0.6) * width
        things = (left, rng.uniform(left + 0.1, width)), (0.03, depth - 0.05), (n * pitch, (n + 0.7) * pitch)
        if n < count:
            at.box(*things, palette.busy("shelves shapes"))


def washstand(at: Spot, palette: Palette, width: float, depth: float) -> None:
    at.box((0, width), (0, depth), (palette.rng.choice([0, 0.35, 0.7]), 0.82), palette.panelled())
    at.lump((width / 2 - 0.24, width / 2 + 0.24), (0.08, depth), (0.78, 0.92), palette.china())
    at.box((0, width), (0, 0.03), (1.05, palette.rng.uniform(1.8, 2.2)), palette.mirror())
    parts.clutter(at, palette, width, depth, 0.82)


def toilet(at: Spot, palette: Palette, width: float, depth: float) -> None:
    china = palette.china()
    at.box((0, width), (0, 0.2), (0.3, 0.8), china)
    at.lump((0, width), (0.15, depth), (0.25, 0.44), china)
    at.post(width / 2, depth / 2, 0.14, (0, 0.3), china)


def stairs(at: Spot, palette: Palette, width: float, depth: float) -> None:
    tread, side = palette.floor(), palette.paint()
    solid = palette.rng.random() < 0.6
    flip = palette.rng.random() < 0.5
    for n in range(int(width / 0.27)):
        step = at.at(width - 0.27 * (n + 1) if flip else 0.27 * n)
        level = 0.18 * (n + 1)
        step.box((0, 0.27), (0, depth), (level - 0.04, level), tread)
        step.post(0.13, depth - 0.03, 0.015, (level, level + 0.9), side)
        if solid:
            step.box((0, 0.27), (0, depth - 0.02), (0, level - 0.04), side)


def dresser(at: Spot, palette: Palette, width: float, depth: float) -> None:
    rng = palette.rng
    top = rng.uniform(0.4, 1.25)
    at.box((0, width), (0, depth), (rng.choice([0, 0, 0.12]), top), palette.panelled())
    if rng.random() < 0.4:  # a television
        at.box((0.12 * width, 0.88 * width), (0.1, 0.15), (top + 0.08, top + 0.08 + 0.4 * width), palette.dark())
    parts.clutter(at, palette, width, depth, top)


def wardrobe(at: Spot, palette: Palette, width: float, depth: float) -> None:
    top, body = palette.rng.uniform(1.4, 2.4), palette.panelled()
    at.box((0, width), (0, depth), (0, top), body)
    if palette.rng.random() < 0.35:
        front = palette.busy("shelves") if palette.rng.random() < 0.7 else palette.mirror()
        at.box((0.04, width - 0.04), (0.1, depth + 0.005), (0.08, top - 0.04), front)


def kitchen(at: Spot, palette: Palette, width: float, depth: float) -> None:
    rng, doors = palette.rng, palette.panelled()
    at.box((0, width), (0, depth - 0.03), (0.08, 0.87), doors)
    at.box((0.01, width - 0.01), (0, depth - 0.08), (0, 0.08), palette.dark())
    at.box((0, width), (0, depth), (0.87, 0.91), palette.furniture())
    if rng.random() < 0.5:  # a cooker or a refrigerator
        left = rng.uniform(0, width - 0.6)
        at.box((left, left + 0.6), (0, depth + 0.01), (0.05, rng.choice([0.92, 0.92, 1.85])), palette.furniture())
    if depth < 0.7 and rng.random() < 0.75:  # a deeper one is an island
        at.box((0, width), (0, 0.02), (0.91, 1.42), palette.wall())
        at.box((0, width * rng.uniform(0.5, 1)), (0, 0.33), (1.42, rng.uniform(2, 2.35)), doors)
    parts.clutter(at, palette, width, depth, 0.91, most=6)


def plant(at: Spot, palette: Palette, width: float, depth: float) -> None:
    rng, centre, leaves = palette.rng, at.at(width / 2, depth / 2), palette.leaves()
    centre.post(0, 0, width / 4, (0, 0.35), palette.furniture())
    top = rng.uniform(0.7, 1.8)
    centre.post(0, 0, 0.015, (0.35, top), leaves)
    for _ in range(9):
        level = rng.uniform(0.4, top)
        leaf = (0, rng.uniform(0.25, 0.5) * width), (-0.05, 0.05), (level, level + rng.uniform(0.04, 0.2))
        centre.at(0, 0, rng.uniform(0, 7)).box(*leaf, leaves, rounded=True)


def floor_lamp(at: Spot, palette: Palette, width: float, depth: float) -> None:
    parts.lamp(at.at(width / 2, depth / 2), palette, 0, palette.rng.uniform(1.2, 1.6))


def heap(at: Spot, palette: Palette, width: float, depth: float) -> None:
    """Anything else: bins, luggage, fittings."""
    rng, level = palette.rng, 0.0
    for _ in range(rng.randint(1, 3)):
        inset, height = rng.uniform(0, 0.3), rng.uniform(0.2, 0.65)
        x, y = ((inset * side, (1 - inset) * side) for side in (width, depth))
        at.lump(x, y, (level, level + height), palette.cloth(), rounded=rng.random() < 0.6)
        level += height
