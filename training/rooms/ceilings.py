"""What hangs from a ceiling: lamps, fans, vents, beams, ducts and dropped panels."""

import numpy as np
import shapely

from .materials import Palette
from .outlines import point_inside
from .solids import Spot
from .walls import Style


def _pendant(at: Spot, look: Palette, top: float) -> None:
    rng, shade = look.rng, look.lamp()
    level = top - rng.choice([0, 0, rng.uniform(0.15, 0.8), rng.uniform(0.15, 0.8)])
    at.post(0, 0, 0.012, (level - 0.01, top), look.dark())
    if level < top and rng.random() < 0.4:
        arms, frame, reach = rng.randint(3, 6), look.furniture(), rng.uniform(0.15, 0.4)
        for n in range(arms):
            arm, low = at.at(0, 0, n * 6.283 / arms), level - rng.uniform(0.03, 0.15)
            arm.box((0, reach), (-0.01, 0.01), (level - 0.02, level), frame)
            arm.post(reach, 0, 0.055, (low, low + 0.15), shade)
    else:
        at.post(0, 0, rng.uniform(0.08, 0.32), (level - rng.uniform(0.06, 0.25), level), shade)
    if shade.glow:
        at.light(level - 0.25, rng.uniform(0.5, 3), rng.uniform(0.4, 1.2))
    blades = look.furniture()
    for n in range(5 * (rng.random() < 0.12)):
        at.at(0, 0, n * 1.257).box((0.1, 0.62), (-0.06, 0.06), (level - 0.06, level - 0.05), blades)


def _grid_of_lights(world: Spot, look: Palette, top: float, room: shapely.Geometry) -> None:
    rng, lamp = look.rng, look.lamp()
    half_x, half_y = rng.choice([(0.05, 0.05), (0.07, 0.07), (0.3, 0.3), (0.6, 0.3), (0.6, 0.06), (0.06, 0.6)])
    left, low, right, high = room.bounds
    pitch = max(rng.uniform(1.5, 2.6), room.envelope.area**0.5 / 4)
    for x in np.arange(left + rng.uniform(0.4, 1.2), right - half_x, pitch).tolist():
        for y in np.arange(low + 0.7, high - half_y, pitch).tolist():
            if shapely.contains_xy(room, x, y):
                world.at(x, y).box((-half_x, half_x), (-half_y, half_y), (top - 0.02, top), lamp, half_x + half_y < 0.2)


def dress_ceiling(world: Spot, look: Palette, style: Style, room: shapely.Geometry) -> None:
    rng, top = look.rng, style.height
    left, low, right, high = room.bounds
    if rng.random() < 0.3 + room.area / 150:
        _grid_of_lights(world, look, top, room)
    for _ in range(rng.choice([0, 0, 1, 1, 1, 2])):
        _pendant(world.at(*point_inside(rng, room)), look, top)
    for _ in range(rng.choice([0, 0, 1, 3])):
        x, y = rng.uniform(0.05, 0.4), rng.uniform(0.05, 0.4)
        vent = world.at(*point_inside(rng, room))
        vent.box((-x, x), (-y, y), (top - rng.uniform(0.01, 0.08), top), look.grille(), rng.random() < 0.2)

    beam = style.ceiling if rng.random() < 0.6 else look.furniture()
    width, drop = rng.uniform(0.08, 0.4), rng.uniform(0.06, 0.3)
    gap = rng.choice([0, 0, 0, 0.1])  # a duct hangs clear of the ceiling
    count = rng.choices([0, 1, rng.randint(2, 7)], [8.2, 1, 0.8])[0]
    for x in np.linspace(left, right, count + 2)[1:-1] + rng.uniform(-0.5, 0.5):
        world.box((x, x + width), (low, high), (top - drop - gap, top - gap), beam)
    if rng.random() < 0.14:
        reach, level = rng.uniform(0.1, 0.35), top - rng.uniform(0.08, 0.35)
        x_part, y_part = (right - left) * reach, (high - low) * reach
        spans = [((left, left + x_part), (low, high)), ((right - x_part, right), (low, high))]
        spans += [((left, right), (low, low + y_part)), ((left, right), (high - y_part, high))]
        world.box(*rng.choice(spans), (level, top), style.ceiling)
