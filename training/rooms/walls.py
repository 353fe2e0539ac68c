"""One wall of a room, with its openings, doors, windows, pictures and trim."""

from dataclasses import dataclass

from .materials import Material, Palette
from .solids import Span, Spot, Window

THICKNESS = 0.14
_OPENINGS = {"none": 3.5, "way": 1.7, "wide way": 0.6, "glazed": 0.35, "door": 1.5, "window": 2.6}


@dataclass(frozen=True)
class Style:
    """What the walls of one room share. Heights are in metres; zero leaves the feature out."""

    height: float
    wall: Material
    trim: Material
    ceiling: Material
    skirting: float
    cornice: float
    cove: float
    dado: float
    cove_light: bool


def draw_style(look: Palette, height: float) -> Style:
    def sometimes(chance: float, low: float, high: float) -> float:
        return look.rng.uniform(low, high) if look.rng.random() < chance else 0

    wall = look.wall()
    ceiling = wall._replace(contrast=0.02) if look.rng.random() < 0.25 else look.ceiling()
    features = sometimes(0.68, 0.05, 0.18), sometimes(0.3, 0.04, 0.14), sometimes(0.16, 0.25, 0.7)
    return Style(height, wall, look.paint(), ceiling, *features, sometimes(0.08, 0.8, 2.1), look.rng.random() < 0.35)


def _frame(at: Spot, x: Span, z: Span, width: float, material: Material) -> None:
    y = -THICKNESS - 0.01, 0.025
    at.box((x[0] - width, x[0] + 0.005), y, z, material)
    at.box((x[1] - 0.005, x[1] + width), y, z, material)
    at.box((x[0] - width, x[1] + width), y, (z[1] - 0.005, z[1] + width), material)


def _window(at: Spot, look: Palette, style: Style, x: Span, z: Span) -> None:
    rng = look.rng
    at.box(x, (-THICKNESS, -0.1), z, look.outdoors())
    at.contents.windows.append(Window(at.at(sum(x) / 2), x[1] - x[0], z))
    frame = style.trim if rng.random() < 0.7 else look.dark()
    _frame(at, x, z, rng.uniform(0.02, 0.08), frame)
    at.box(x, (-0.1, 0.04), (z[0] - 0.04, z[0] + 0.01), frame)
    panes = rng.randint(1, 2 + int(x[1] - x[0]))
    for n in range(1, panes):
        at.post(x[0] + n * (x[1] - x[0]) / panes, -0.08, 0.025, z, frame, round=False)
    if rng.random() < 0.5:
        level = z[0] + rng.uniform(0.4, 0.8) * (z[1] - z[0])
        at.box(x, (-0.1, -0.06), (level, level + 0.04), frame)
    if rng.random() < 0.5:
        cloth, drawn = look.curtain(), rng.choice([0.1, 0.25, 0.5]) * (x[1] - x[0])
        drop = rng.choice([0.03, 0.03, z[0]]), min(style.height, z[1] + rng.uniform(0.1, 1))
        at.box((x[0] - 0.12, x[0] + drawn), (0.04, 0.12), drop, cloth)
        at.box((x[1] - drawn, x[1] + 0.12), (0.04, 0.12), drop, cloth)
        if rng.random() < 0.35:
            at.box(x, (0.04, 0.06), drop, look.curtain()._replace(glow=rng.uniform(0, 1.5)))
    elif rng.random() < 0.3:
        at.box(x, (-0.05, -0.04), (rng.uniform(*z), z[1]), look.curtain())


def _glazing(at: Spot, look: Palette, x: Span, head: float) -> None:
    """The bars of a glass partition. Its panes are tinted, or else left out, as a depth sensor leaves them."""
    rng, frame = look.rng, look.furniture()
    panes = rng.randint(1, 2 + int(x[1] - x[0]))
    for n in range(panes + 1):
        at.post(x[0] + n * (x[1] - x[0]) / panes, -0.04, 0.02, (0, head), frame, round=False)
    at.box(x, (-0.06, -0.02), (0, rng.choice([0.05, 0.1, 0.9])), frame)
    if rng.random() < 0.5:
        at.box(x, (-0.045, -0.035), (0, head), look.glass())


def _facing(at: Spot, look: Palette, style: Style, x: Span) -> None:
    """Panelling, tiles, a mirror or a curtain over much of a solid stretch."""
    rng = look.rng
    margin = rng.choice([0, rng.uniform(0, 0.3)]) * (x[1] - x[0])
    z = rng.choice([0, 0, 0.9]), style.height - rng.choice([0, 0, rng.uniform(0.1, 0.7)])
    material = rng.choice([look.wall, look.panelled, look.panelled, look.curtain, look.mirror, look.glass])()
    at.box((x[0] + margin, x[1] - margin), (0, 0.018), z, material)


def _wall_lights(at: Spot, look: Palette, style: Style, x: Span) -> None:
    rng = look.rng
    sconce, lamp, power = rng.random() < 0.5, look.lamp(), rng.uniform(2, 7)
    count = rng.randint(1, 2)
    for n in range(count):
        spot = at.at(x[0] + (n + 0.5) / count * (x[1] - x[0]), 0.12 if sconce else 0.3)
        if sconce:
            spot.post(0, 0, 0.07, (1.7, 1.88), lamp)
            spot.light(1.8, power * bool(lamp.glow), 0.25)
        else:
            spot.light(style.height - 0.05, power, 0.8, downwards=True)


def _hangings(at: Spot, look: Palette, style: Style, x: Span) -> None:
    """Pictures, mirrors, screens, shelves and radiators on a solid stretch."""
    rng = look.rng
    if x[1] - x[0] > 0.8:
        for extra in (_facing, _wall_lights):
            if rng.random() < 0.12:
                extra(at, look, style, x)
    if rng.random() < 0.3:  # a switch or a socket
        level = rng.choice([0.3, 1.2])
        at.at(rng.uniform(*x)).box((-0.05, 0.05), (0, 0.02), (level, level + 0.1), look.paint())
    for _ in range(rng.randint(0, min(3, int(x[1] - x[0] + 0.3)))):
        width = min(rng.uniform(0.2, rng.choice([0.7, 1.3, 2])), x[1] - x[0] - 0.1)
        left, tall = rng.uniform(x[0], x[1] - width), rng.uniform(0.25, 1)
        low, out = min(rng.uniform(1, 1.7), style.height - tall - 0.1), rng.uniform(0.02, 0.05)
        kind = rng.random()
        if kind < 0.7:
            at.box((left, left + width), (0, out), (low, low + tall), look.furniture())
            face = rng.choices([look.busy, look.dark, look.mirror, look.china], [6, 1.5, 1.5, 0.7])[0]()
            at.box((left + 0.04, left + width - 0.04), (0, out + 0.004), (low + 0.04, low + tall - 0.04), face)
        elif kind < 0.88:
            level = rng.uniform(0.9, style.height - 0.3)
            at.box((left, left + width), (0, 0.22), (level, level + rng.choice([0.04, 0.3])), look.furniture())
        else:
            at.box((left, left + width), (0.02, 0.1), (0.15, 0.7), look.panelled())


def build_wall(at: Spot, look: Palette, style: Style, length: float, overlap: Span) -> list[Span]:
    """Build a wall along x from 0 to `length`, behind y = 0, and return the spans one can walk through.

    `overlap` lengthens it at each end, so that no ray slips between two walls.
    """
    rng, top, behind = look.rng, style.height, (-THICKNESS, 0.0)
    material = style.wall if rng.random() < 0.85 else look.wall()
    stretches, ways, start = [], [], 0.0
    for _ in range(1 + int(length / 2.5)):
        kind = rng.choices(list(_OPENINGS), list(_OPENINGS.values()))[0]
        width = rng.uniform(0.72, 1) if kind in ("way", "door") else rng.uniform(0.9, max(2, min(length - 0.3, 4)))
        if kind == "none" or length - start < width + 0.25:
            continue
        left = rng.uniform(start + 0.12, length - width - 0.12)
        x = left, left + width
        head = min(top - 0.1, rng.uniform(1.98, 2.15) if width < 1.05 else rng.uniform(2, top))
        at.box(x, behind, (head, top), material)
        if kind == "window":
            sill = rng.choice([0.08, rng.uniform(0.4, 1.2), 0.9])
            at.box(x, behind, (0, sill), material)
            _window(at, look, style, x, (sill, head))
        else:
            if rng.random() < 0.8:
                _frame(at, x, (0, head), rng.uniform(0.04, 0.11), style.trim)
            if kind == "door":
                at.box(x, (-0.08, -0.03), (0, head), look.panelled())
                at.post(left + 0.08, 0, 0.03, (0.98, 1.04), look.dark())
            else:
                ways.append(x)
            if kind == "glazed":
                _glazing(at, look, x, head)
            if kind == "way" and rng.random() < 0.45:
                leaf = at.at(left, 0, rng.choice([-1, -1, 1]) * rng.uniform(1, 1.7))
                leaf.box((0, width), (-0.02, 0.02), (0.01, head), look.panelled())
        stretches.append((start, left))
        start = x[1]
    stretches.append((start, length))

    dado = look.wall()
    for x in stretches:
        at.box((x[0] or -overlap[0], x[1] + overlap[1] * (x[1] == length)), behind, (0, top), material)
        if style.skirting:
            at.box(x, (0, 0.015), (0, style.skirting), style.trim)
        if style.dado:
            at.box(x, (0, 0.008), (0, style.dado), dado)
        _hangings(at, look, style, x)
    if style.cornice:
        at.box((0, length), (0, 0.6 * style.cornice), (top - style.cornice, top), style.trim)
    if style.cove:
        level = top - 0.08 - 0.25 * style.cove
        at.box((0, length), (0, style.cove), (level, top), style.ceiling)
        if style.cove_light:
            at.box((0, length), (0, style.cove + 0.01), (level + 0.06, top), style.ceiling._replace(glow=1.2))
    return ways
