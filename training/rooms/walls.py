"""One wall of a room, with its openings, doors, windows, pictures and trim."""

from dataclasses import dataclass

from .materials import Material, Palette
from .solids import Span, Spot, Window

THICKNESS = 0.14
_OPENINGS = {"none": 3.5, "way": 1.7, "wide way": 0.6, "glazed": 0.35, "door": 1.5, "glass door": 0.45, "window": 2.6}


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


def draw_style(palette: Palette, height: float) -> Style:
    def sometimes(chance: float, low: float, high: float) -> float:
        return palette.rng.uniform(low, high) if palette.rng.random() < chance else 0

    wall = palette.wall()
    ceiling = wall._replace(contrast=0.02) if palette.rng.random() < 0.25 else palette.ceiling()
    return Style(
        height=height,
        wall=wall,
        ceiling=ceiling,
        skirting=sometimes(0.68, 0.05, 0.18),
        cornice=sometimes(0.3, 0.04, 0.14),
        cove=sometimes(0.16, 0.25, 0.7),
        trim=palette.paint(),
        dado=sometimes(0.08, 0.8, 2.1),
        cove_light=palette.rng.random() < 0.35,
    )


def _frame(at: Spot, x: Span, z: Span, width: float, material: Material) -> None:
    y = -THICKNESS - 0.01, 0.025
    at.box((x[0] - width, x[0] + 0.005), y, z, material)
    at.box((x[1] - 0.005, x[1] + width), y, z, material)
    at.box((x[0] - width, x[1] + width), y, (z[1] - 0.005, z[1] + width), material)


def _window(at: Spot, palette: Palette, style: Style, x: Span, z: Span) -> None:
    rng = palette.rng
    at.box(x, (-THICKNESS, -0.1), z, palette.outdoors())
    at.contents.windows.append(Window(at.at(sum(x) / 2), x[1] - x[0], z))
    frame = style.trim if rng.random() < 0.7 else palette.dark()
    _frame(at, x, z, rng.uniform(0.02, 0.08), frame)
    at.box(x, (-0.1, 0.04), (z[0] - 0.04, z[0] + 0.01), frame)
    panes = rng.randint(1, 2 + int(x[1] - x[0]))
    for n in range(1, panes):
        at.post(x[0] + n * (x[1] - x[0]) / panes, -0.08, 0.025, z, frame, rounded=False)
    if rng.random() < 0.5:
        level = z[0] + rng.uniform(0.4, 0.8) * (z[1] - z[0])
        at.box(x, (-0.1, -0.06), (level, level + 0.04), frame)
    if rng.random() < 0.5:  # curtains
        cloth = palette.curtain()
        drawn = rng.choice([0.1, 0.25, 0.5]) * (x[1] - x[0])
        drop = rng.choice([0.03, 0.03, z[0]]), min(style.height, z[1] + rng.uniform(0.1, 1))
        at.box((x[0] - 0.12, x[0] + drawn), (0.04, 0.12), drop, cloth)
        at.box((x[1] - drawn, x[1] + 0.12), (0.04, 0.12), drop, cloth)
        if rng.random() < 0.35:
            at.box(x, (0.04, 0.06), drop, palette.curtain()._replace(glow=rng.uniform(0, 1.5)))
    elif rng.random() < 0.3:  # a blind
        at.box(x, (-0.05, -0.04), (rng.uniform(*z), z[1]), palette.curtain())


def _glazing(at: Spot, palette: Palette, x: Span, head: float) -> None:
    """The bars of a glass partition. Its panes are tinted, or else left out, as a depth sensor leaves them."""
    rng, frame = palette.rng, palette.furniture()
    panes = rng.randint(1, 2 + int(x[1] - x[0]))
    for n in range(panes + 1):
        at.post(x[0] + n * (x[1] - x[0]) / panes, -0.04, 0.02, (0, head), frame, rounded=False)
    at.box(x, (-0.06, -0.02), (0, rng.choice([0.05, 0.1, 0.9])), frame)
    if rng.random() < 0.5:
        at.box(x, (-0.045, -0.035), (0, head), palette.glass())


def _glass_door(at: Spot, palette: Palette, x: Span, head: float) -> None:
    """A closed door of one or two framed panes. Depth ends at the glass, since a robot cannot pass it."""
    rng, frame = palette.rng, palette.rng.choice([palette.metal, palette.furniture, palette.paint])()
    pane = rng.choice([palette.glass, palette.outdoors])()
    at.box(x, (-0.06, -0.05), (0, head), pane._replace(shine=rng.uniform(0.1, 0.5)))
    stile, within = rng.uniform(0.02, 0.09), (-0.08, -0.03)
    leaves = 1 + int(x[1] - x[0] > 1.2)
    for n in range(leaves + 1):
        edge = x[0] + n * (x[1] - x[0]) / leaves
        at.box((edge - stile, edge + stile), within, (0, head), frame)
    at.box(x, within, (0, rng.uniform(0.04, 0.25)), frame)
    at.box(x, within, (head - stile, head), frame)
    handle, reach = x[0] + (x[1] - x[0]) / leaves - 0.12, rng.uniform(0.05, 0.4)
    at.post(handle, 0.02, 0.015, (1.05 - reach, 1.05 + reach), palette.metal())


def _facing(at: Spot, palette: Palette, style: Style, x: Span) -> None:
    """Panelling, tiles, a mirror or a curtain over much of a solid stretch."""
    rng = palette.rng
    margin = rng.choice([0, rng.uniform(0, 0.3)]) * (x[1] - x[0])
    z = rng.choice([0, 0, 0.9]), style.height - rng.choice([0, 0, rng.uniform(0.1, 0.7)])
    material = rng.choice(
        [palette.wall, palette.panelled, palette.panelled, palette.curtain, palette.mirror, palette.glass]
    )()
    at.box((x[0] + margin, x[1] - margin), (0, 0.018), z, material)


def _wall_lights(at: Spot, palette: Palette, style: Style, x: Span) -> None:
    rng = palette.rng
    sconce = rng.random() < 0.5  # or else a downlight that washes the wall
    lamp = palette.lamp()
    power = rng.uniform(2, 7)
    count = rng.randint(1, 2)
    for n in range(count):
        spot = at.at(x[0] + (n + 0.5) / count * (x[1] - x[0]), 0.12 if sconce else 0.3)
        if sconce:
            spot.post(0, 0, 0.07, (1.7, 1.88), lamp)
            spot.light(1.8, power if lamp.glow else 0, reach=0.25)
        else:
            spot.light(style.height - 0.05, power, reach=0.8, downwards=True)


def _hangings(at: Spot, palette: Palette, style: Style, x: Span) -> None:
    """Pictures, mirrors, screens, shelves and radiators on a solid stretch."""
    rng = palette.rng
    if x[1] - x[0] > 0.8:
        for extra in (_facing, _wall_lights):
            if rng.random() < 0.12:
                extra(at, palette, style, x)
    if rng.random() < 0.3:  # a switch or a socket
        level = rng.choice([0.3, 1.2])
        at.at(rng.uniform(*x)).box((-0.05, 0.05), (0, 0.02), (level, level + 0.1), palette.paint())
    for _ in range(rng.randint(0, min(3, int(x[1] - x[0] + 0.3)))):
        width = min(rng.uniform(0.2, rng.choice([0.7, 1.3, 2])), x[1] - x[0] - 0.1)
        left = rng.uniform(x[0], x[1] - width)
        tall = rng.uniform(0.25, 1)
        low = min(rng.uniform(1, 1.7), style.height - tall - 0.1)
        out = rng.uniform(0.02, 0.05)
        kind = rng.random()
        if kind < 0.7:  # a frame and what it holds
            at.box((left, left + width), (0, out), (low, low + tall), palette.furniture())
            face = rng.choices([palette.busy, palette.dark, palette.mirror, palette.china], [6, 1.5, 1.5, 0.7])[0]()
            at.box((left + 0.04, left + width - 0.04), (0, out + 0.004), (low + 0.04, low + tall - 0.04), face)
        elif kind < 0.88:  # a shelf
            level = rng.uniform(0.9, style.height - 0.3)
            at.box((left, left + width), (0, 0.22), (level, level + rng.choice([0.04, 0.3])), palette.furniture())
        else:  # a radiator
            at.box((left, left + width), (0.02, 0.1), (0.15, 0.7), palette.panelled())


def _doorway(at: Spot, palette: Palette, style: Style, kind: str, x: Span, head: float) -> None:
    """The frame of an opening that reaches the floor, and whatever closes it."""
    rng, left = palette.rng, x[0]
    if rng.random() < 0.8:
        _frame(at, x, (0, head), rng.uniform(0.04, 0.11), style.trim)
    if kind == "door":
        at.box(x, (-0.08, -0.03), (0, head), palette.panelled())
        at.post(left + 0.08, 0, 0.03, (0.98, 1.04), palette.dark())
    elif kind == "glass door":
        _glass_door(at, palette, x, head)
    elif kind == "glazed":
        _glazing(at, palette, x, head)
    elif kind == "way" and rng.random() < 0.45:  # an open door
        hinge = at.at(left, 0, rng.choice([-1, -1, 1]) * rng.uniform(1, 1.7))
        hinge.box((0, x[1] - left), (-0.02, 0.02), (0.01, head), palette.panelled())


def _ceiling_trim(at: Spot, style: Style, length: float) -> None:
    top = style.height
    if style.cornice:
        at.box((0, length), (0, 0.6 * style.cornice), (top - style.cornice, top), style.trim)
    if style.cove:
        level = top - 0.08 - 0.25 * style.cove
        at.box((0, length), (0, style.cove), (level, top), style.ceiling)
        if style.cove_light:
            at.box((0, length), (0, style.cove + 0.01), (level + 0.06, top), style.ceiling._replace(glow=1.2))


def build_wall(at: Spot, palette: Palette, style: Style, length: float, overlap: Span) -> list[Span]:
    """Build a wall along x from 0 to `length`, behind y = 0, and return the spans that show another room.

    `overlap` lengthens it at each end, so that no ray slips between two walls.
    """
    rng, top, behind = palette.rng, style.height, (-THICKNESS, 0.0)
    material = style.wall if rng.random() < 0.85 else palette.wall()
    solid_spans, ways = [], []
    start = 0.0
    for _ in range(1 + int(length / 2.5)):
        kind = rng.choices(list(_OPENINGS), list(_OPENINGS.values()))[0]
        widths = (0.72, 1.0) if kind in ("way", "door") else (0.9, max(2, min(length - 0.3, 4)))
        width = rng.uniform(*widths)
        if kind == "none" or length - start < width + 0.25:
            continue
        left = rng.uniform(start + 0.12, length - width - 0.12)
        opening = left, left + width
        heads = (1.98, 2.15) if width < 1.05 else (2.0, top)
        head = min(top - 0.1, rng.uniform(*heads))
        at.box(opening, behind, (head, top), material)
        if kind == "window":
            sill = rng.choice([0.08, rng.uniform(0.4, 1.2), 0.9])
            at.box(opening, behind, (0, sill), material)
            _window(at, palette, style, opening, (sill, head))
        else:
            _doorway(at, palette, style, kind, opening, head)
        if kind in ("way", "wide way", "glazed"):
            ways.append(opening)
        solid_spans.append((start, left))
        start = opening[1]
    solid_spans.append((start, length))

    dado = palette.wall()
    for span in solid_spans:
        left = -overlap[0] if span[0] == 0 else span[0]
        right = length + overlap[1] if span[1] == length else span[1]
        at.box((left, right), behind, (0, top), material)
        if style.skirting:
            at.box(span, (0, 0.015), (0, style.skirting), style.trim)
        if style.dado:
            at.box(span, (0, 0.008), (0, style.dado), dado)
        _hangings(at, palette, style, span)
    _ceiling_trim(at, style, length)
    return ways
