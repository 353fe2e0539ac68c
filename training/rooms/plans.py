"""From a seed to a furnished room: its outline, its solids, its lights and where the camera stands."""

import math
from dataclasses import dataclass
from random import Random

import numpy as np
import shapely
from numpy.typing import NDArray

from panoexport.runtime import sphere

from .furniture import PIECES
from .materials import Palette
from .solids import FIELDS, Spot
from .walls import THICKNESS, Style, build_wall, draw_style

LIGHTS = 3
#: No solid that reaches the camera's height comes closer than this, in metres.
_CLEARANCE = 0.12


@dataclass(frozen=True)
class Plan:
    """A room in the camera's frame, in metres.

    Attributes:
        solids: [S, len(FIELDS)] float32; the floor is the first.
        corners: [N, 2], anticlockwise.
        lights: [LIGHTS, 6] position and RGB power.
        finish: ambient light, its slope along x, y and z, corner shade, floor gloss, exposure.
        tilt: [2] in [-1, 1]: the share of the largest tilt about x and y.
    """

    seed: int
    solids: NDArray
    corners: NDArray
    camera_height: float
    room_height: float
    lights: NDArray
    finish: tuple[float, ...]
    tilt: tuple[float, float]


def _outline(rng: Random) -> NDArray:
    """A rectangle whose corners may be notched or cut off, and which is sometimes out of square."""
    size = np.exp([rng.gauss(1.5, 0.36), rng.gauss(1.33, 0.33)]).clip(1.9, 12)
    if rng.random() < 0.08:
        size = np.array([rng.uniform(4, 14), rng.uniform(1.2, 2.4)])
    box = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * size
    odd, corners = rng.choice([0, 0.3, 0.5]), []
    for n, corner in enumerate(box):
        back, ahead = ((box[(n + step) % 4] - corner) * rng.uniform(0.13, 0.45) for step in (-1, 1))
        if rng.random() >= odd:
            corners.append(corner)
        elif rng.random() < 0.85:
            corners += [corner + back, corner + back + ahead, corner + ahead]
        else:
            corners += [corner + back, corner + ahead]
    return np.array(corners) @ [[1, 0], [rng.uniform(-0.25, 0.25) * (rng.random() < 0.06), 1]]


def _inside(rng: Random, area: shapely.Geometry) -> tuple[float, float]:
    left, low, right, high = area.bounds
    while True:
        point = rng.triangular(left, right), rng.triangular(low, high)
        if shapely.contains_xy(area, *point):
            return point


def _furnish(
    look: Palette, walls: list[tuple[Spot, float]], room: shapely.Geometry, taken: list[shapely.Geometry]
) -> None:
    rng = look.rng
    wanted = rng.choice([0, 0.5, 1, 1, 1, 1.5, 1.5]) * min(3 + room.area / 4, 13)
    for piece in rng.choices(PIECES, [piece.weight for piece in PIECES], k=int(wanted)):
        width, depth = rng.uniform(*piece.width), rng.uniform(*piece.depth)
        for _ in range(5):
            wall, length = rng.choice(walls)
            spot = wall.at(rng.uniform(0.02, length - width - 0.02), 0.02)
            if rng.random() > piece.by_wall:
                spot = spot.at(0, rng.uniform(0.3, 3), rng.choice([0, 0, math.pi, rng.uniform(-3, 3)]))
            footprint = spot.footprint(width, depth)
            if room.contains(footprint) and not shapely.intersects(footprint, taken).any():
                piece.build(spot, look, width, depth)
                taken.append(footprint)
                break


def _neighbour(at: Spot, look: Palette, style: Style, room: shapely.Geometry) -> None:
    """What shows through an opening: another room's walls, and something standing in it."""
    rng, material = look.rng, style.wall if look.rng.random() < 0.5 else look.wall()
    half, reach = rng.uniform(1.2, 3), rng.uniform(1.1, 4.5)
    if room.intersects(at.at(-half - 0.2).footprint(2 * half + 0.4, -reach - 0.2, -THICKNESS)):
        return
    far = at.at(-half, -reach)
    build_wall(far, look, style, 2 * half, (0, 0))
    for side in (-half - 0.1, half):
        at.box((side, side + 0.1), (-reach, -THICKNESS), (0, style.height), material)
    piece = rng.choice(PIECES)
    if piece.depth[0] < reach - 0.6 and piece.width[0] < 2 * half:
        piece.build(far.at(rng.uniform(0, 2 * half - piece.width[0])), look, piece.width[0], piece.depth[0])


def _overhead(world: Spot, look: Palette, style: Style, room: shapely.Geometry) -> None:
    rng, top = look.rng, style.height
    lamp, radius, rounded = look.lamp(), rng.choice([0.05, 0.07, 0.3]), rng.random() < 0.7
    for _ in range(rng.choice([0, 0, 2, 4, 7])):
        world.post(*_inside(rng, room), radius, (top - 0.015, top), lamp, rounded)
    if rng.random() < 0.6:
        at, drop = world.at(*_inside(rng, room)), rng.choice([0, 0, rng.uniform(0.15, 0.7)])
        at.post(0, 0, 0.012, (top - drop - 0.01, top), look.dark())
        at.post(0, 0, rng.uniform(0.1, 0.32), (top - drop - rng.uniform(0.06, 0.25), top - drop), look.lamp())
        blades = look.furniture()
        for n in range(5 * (rng.random() < 0.15)):
            at.at(0, 0, n * 1.257).box((0.1, 0.62), (-0.06, 0.06), (top - drop - 0.06, top - drop - 0.05), blades)
    beam = style.ceiling if rng.random() < 0.6 else look.furniture()
    for _ in range(rng.choices([0, 1, 4], [8.7, 0.9, 0.4])[0]):
        x = _inside(rng, room)[0]
        world.box((x, x + 0.2), room.bounds[1::2], (top - 0.18, top), beam)


def _mount(at: Spot, look: Palette, height: float) -> None:
    """The tripod or robot under the camera."""
    rng, material = look.rng, look.dark()
    if height < 0.9 and rng.random() < 0.6:
        at.post(0, 0, rng.uniform(0.12, 0.24), (0.02, height * rng.uniform(0.2, 0.5)), material, rng.random() < 0.5)
    elif rng.random() < 0.25:
        at.post(0, 0, 0.02, (0, height - 0.15), material)
        for n in range(3):
            at.at(0, 0, n * 2.094).box((0, 0.4), (-0.015, 0.015), (0.1, 0.13), material)


def _to_camera(solids: list[tuple[float, ...]], camera: NDArray, yaw: float) -> NDArray:
    table = np.array(solids)
    x, y, half_x, half_y, own_yaw, bottom, top = table.T[:7]  # views into the table
    table[:, :2] = (table[:, :2] - camera[:2]) @ sphere.about(sphere.UP, yaw)[:2, :2].T
    own_yaw += yaw
    bottom -= camera[2]
    top -= camera[2]
    cos, sin = np.cos(own_yaw), np.sin(own_yaw)
    gap = np.maximum(np.abs(x * cos + y * sin) - half_x, np.abs(y * cos - x * sin) - half_y)
    in_the_way = (gap < _CLEARANCE) & (bottom < _CLEARANCE) & (top > -_CLEARANCE)
    return table[~in_the_way].astype(np.float32).reshape(-1, len(FIELDS))


def draw_plan(seed: int) -> Plan:
    rng = Random(seed)
    look, world = Palette(rng), Spot([])
    corners = _outline(rng)
    room = shapely.polygons(corners)
    shapely.prepare(room)
    camera_height = rng.uniform(0.3, 2) if rng.random() < 0.25 else min(max(rng.gauss(1.48, 0.17), 1), 2)
    top = max(2.3 + rng.gammavariate(1.7, 0.26), camera_height + 0.5)
    margins = (room.buffer(-margin) for margin in (rng.uniform(0.4, 1.1), 0.35, 0.15))
    camera = np.array([*_inside(rng, next(area for area in margins if area.area > 0.05)), camera_height])
    style = draw_style(look, top)

    # Floor, ceiling and an outer shell, so that every ray ends somewhere.
    world.at(0, 0, rng.choice([0, 0, 0, 1, 2, 2]) * math.pi / 4).post(0, 0, 60, (-1, 0), look.floor(), round=False)
    world.post(0, 0, 60, (top, top + 1), style.ceiling, round=False)
    for n in range(4):
        distance = np.ptp(corners, axis=0)[1 - n % 2] / 2 + rng.uniform(3, 6)
        side = world.at(*(corners.min(0) + corners.max(0)) / 2).at(0, 0, n * math.pi / 2)
        side.box((-25, 25), (distance, distance + 1), (0, top), look.wall())

    edges = np.roll(corners, -1, axis=0) - corners
    overlaps = 0.05 * (sphere.cross(np.roll(edges, 1, axis=0), edges) > 0)  # at convex corners only
    walls, taken = [], [shapely.Point(camera[:2]).buffer(0.3, 2)]
    for n, (corner, edge) in enumerate(zip(corners.tolist(), edges.tolist())):
        wall, length = world.at(corner[0], corner[1], math.atan2(edge[1], edge[0])), math.hypot(*edge)
        walls.append((wall, length))
        ways = build_wall(wall, look, style, length, (overlaps[n], overlaps[(n + 1) % len(edges)]))
        taken += [wall.at(left).footprint(right - left, 0.6) for left, right in ways]
        if ways:
            _neighbour(wall.at(sum(ways[0]) / 2), look, style, room)

    _furnish(look, walls, room, taken)
    if rng.random() < 0.4:
        x, y = rng.uniform(0.4, 1.5), rng.uniform(0.4, 1.2)
        rug = look.busy("ornament") if rng.random() < 0.4 else look.cloth()
        world.at(*_inside(rng, room)).box((-x, x), (-y, y), (0, 0.01), rug, rng.random() < 0.15)
    _overhead(world, look, style, room)
    _mount(world.at(camera[0], camera[1], rng.uniform(0, 2)), look, camera_height)

    yaw = rng.uniform(0, 2 * math.pi)
    turn = sphere.about(sphere.UP, yaw)
    lights = []
    for _ in range(LIGHTS):
        position = np.array([*_inside(rng, room), rng.uniform(0.9, top - 0.25)])
        warmth, power = rng.gauss(0.05, 0.16), rng.uniform(0, 1.7) ** 2
        lights.append([*turn @ (position - camera), power * (1 + warmth), power, power * (1 - 1.3 * warmth)])
    slope = rng.gauss(0, 0.13), rng.gauss(0, 0.13), rng.gauss(0.02, 0.14)
    gloss = rng.choice([0, 0, rng.uniform(0, 0.2), rng.uniform(0, 0.5)])
    return Plan(
        seed,
        _to_camera(world.solids, camera, yaw),
        (corners - camera[:2]) @ turn[:2, :2].T,
        camera_height,
        top,
        np.array(lights, np.float32),
        (rng.uniform(0.25, 1), *slope, rng.uniform(0.15, 1), gloss, rng.uniform(0.17, 0.42)),
        (rng.uniform(-1, 1) ** 3, rng.uniform(-1, 1) ** 3),
    )
