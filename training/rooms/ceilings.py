"""A ceiling's slopes, and what hangs from it: lamps, fans, vents, beams, ducts and dropped panels."""

import math
from random import Random

import numpy as np
import shapely
from numpy.typing import NDArray

from .materials import Palette
from .outlines import point_inside
from .solids import Spot
from .walls import Style


def draw_slopes(rng: Random, corners: NDArray, top: float, camera: NDArray) -> NDArray:
    """[N, 4] planes that cut the ceiling down towards opposite walls, as in an attic. Most rooms have none.

    A row holds a unit normal n and a distance d, and keeps the points p with n · p <= d.
    """
    planes = []
    outwards = np.array(rng.choice([(1, 0), (0, 1), (-1, 0), (0, -1)]))
    pitch = math.radians(rng.uniform(15, 50))
    room_width = np.ptp(corners @ outwards)
    drop = min(rng.uniform(0.3, top - 1), math.tan(pitch) * room_width / 2)
    for n in range(rng.choices([0, 1, 2], [93, 4, 3])[0]):
        side = outwards * (-1) ** n
        normal = np.array([*side * math.sin(pitch), math.cos(pitch)])
        distance = math.sin(pitch) * (corners @ side).max() + math.cos(pitch) * (top - drop)
        if distance - normal @ camera > 0.3:  # head room for the camera
            planes.append([*normal, distance])
    return np.reshape(planes, (-1, 4))


def _pendant(at: Spot, palette: Palette, top: float) -> None:
    rng, shade = palette.rng, palette.lamp()
    drop = rng.choice([0, 0, rng.uniform(0.15, 0.8), rng.uniform(0.15, 0.8)])
    level = top - drop
    at.post(0, 0, 0.012, (level - 0.01, top), palette.dark())
    if drop and rng.random() < 0.4:  # a chandelier
        arms = rng.randint(3, 6)
        frame = palette.furniture()
        reach = rng.uniform(0.15, 0.4)
        for n in range(arms):
            arm = at.at(0, 0, n * math.tau / arms)
            low = level - rng.uniform(0.03, 0.15)
            arm.box((0, reach), (-0.01, 0.01), (level - 0.02, level), frame)
            arm.post(reach, 0, 0.055, (low, low + 0.15), shade)
    else:
        radius, tall = rng.uniform(0.08, 0.32), rng.uniform(0.06, 0.25)
        at.post(0, 0, radius, (level - tall, level), shade)
    if shade.glow:
        at.light(level - 0.25, power=rng.uniform(0.5, 3), reach=rng.uniform(0.4, 1.2))
    blades = palette.furniture()
    if rng.random() < 0.12:  # a fan
        for n in range(5):
            at.at(0, 0, n * math.tau / 5).box((0.1, 0.62), (-0.06, 0.06), (level - 0.06, level - 0.05), blades)


def _grid_of_lights(world: Spot, palette: Palette, top: float, room: shapely.Geometry) -> None:
    rng, lamp = palette.rng, palette.lamp()
    half_x, half_y = rng.choice([(0.05, 0.05), (0.07, 0.07), (0.3, 0.3), (0.6, 0.3), (0.6, 0.06), (0.06, 0.6)])
    spotlight = half_x + half_y < 0.2
    left, low, right, high = room.bounds
    pitch = max(rng.uniform(1.5, 2.6), room.envelope.area**0.5 / 4)
    for x in np.arange(left + rng.uniform(0.4, 1.2), right - half_x, pitch).tolist():
        for y in np.arange(low + 0.7, high - half_y, pitch).tolist():
            if shapely.contains_xy(room, x, y):
                world.at(x, y).box((-half_x, half_x), (-half_y, half_y), (top - 0.02, top), lamp, rounded=spotlight)


def _vent(at: Spot, palette: Palette, half_x: float, half_y: float, top: float) -> None:
    levels = top - palette.rng.uniform(0.01, 0.08), top
    at.box((-half_x, half_x), (-half_y, half_y), levels, palette.grille(), rounded=palette.rng.random() < 0.2)


def _beams(world: Spot, palette: Palette, style: Style, room: shapely.Geometry) -> None:
    """Now and then, beams or ducts right across the room."""
    rng = palette.rng
    left, low, right, high = room.bounds
    material = style.ceiling if rng.random() < 0.6 else palette.furniture()
    width, drop = rng.uniform(0.08, 0.4), rng.uniform(0.06, 0.3)
    top = style.height - rng.choice([0, 0, 0, 0.1])  # a duct hangs clear of the ceiling
    count = rng.choices([0, 1, rng.randint(2, 7)], weights=[8.2, 1, 0.8])[0]
    evenly_spaced = np.linspace(left, right, count + 2)[1:-1]
    for x in evenly_spaced + rng.uniform(-0.5, 0.5):
        world.box((x, x + width), (low, high), (top - drop, top), material)


def _dropped_panel(world: Spot, rng: Random, style: Style, room: shapely.Geometry) -> None:
    """A lower ceiling along one side of the room."""
    left, low, right, high = room.bounds
    share = rng.uniform(0.1, 0.35)
    level = style.height - rng.uniform(0.08, 0.35)
    x_part, y_part = (right - left) * share, (high - low) * share
    sides = [
        ((left, left + x_part), (low, high)),
        ((right - x_part, right), (low, high)),
        ((left, right), (low, low + y_part)),
        ((left, right), (high - y_part, high)),
    ]
    world.box(*rng.choice(sides), (level, style.height), style.ceiling)


def dress_ceiling(world: Spot, palette: Palette, style: Style, room: shapely.Geometry) -> None:
    rng, top = palette.rng, style.height
    if rng.random() < 0.3 + room.area / 150:
        _grid_of_lights(world, palette, top, room)
    for _ in range(rng.choice([0, 0, 1, 1, 1, 2])):
        _pendant(world.at(*point_inside(rng, room)), palette, top)
    for _ in range(rng.choice([0, 0, 1, 3])):
        half_x, half_y = rng.uniform(0.05, 0.4), rng.uniform(0.05, 0.4)
        _vent(world.at(*point_inside(rng, room)), palette, half_x, half_y, top)
    _beams(world, palette, style, room)
    if rng.random() < 0.14:
        _dropped_panel(world, rng, style, room)
