"""Parts that several pieces of furniture share."""

from ..materials import Material, Palette
from ..solids import Span, Spot


def legs(at: Spot, x: Span, y: Span, height: float, radius: float, material: Material) -> None:
    for leg_x in x:
        for leg_y in y:
            at.post(leg_x, leg_y, radius, (0, height), material)


def clutter(at: Spot, palette: Palette, width: float, depth: float, level: float, most: int = 4) -> None:
    """Up to `most` small things on a surface at this level."""
    rng = palette.rng
    for _ in range(rng.randint(0, most)):
        spot = at.at(rng.uniform(0.2, 0.8) * width, rng.uniform(0.3, 0.7) * depth, rng.uniform(0, 3))
        half_x, half_y = rng.uniform(0.03, 0.14), rng.uniform(0.03, 0.1)
        levels = level, level + rng.uniform(0.03, 0.35)
        spot.box((-half_x, half_x), (-half_y, half_y), levels, palette.cloth(), rounded=rng.random() < 0.5)


def lamp(at: Spot, palette: Palette, bottom: float, top: float) -> None:
    at.post(0, 0, palette.rng.uniform(0.012, 0.04), (bottom, top), palette.furniture())
    shade = palette.lamp()
    at.post(0, 0, palette.rng.uniform(0.1, 0.19), (top, top + palette.rng.uniform(0.15, 0.3)), shade)
    if shade.glow:
        at.light(top + 0.15, power=palette.rng.uniform(2, 8), reach=0.3)
