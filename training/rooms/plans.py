"""From a seed to a furnished room: its outline, its solids, its lights and where the camera stands."""

import math
from dataclasses import dataclass
from random import Random

import numpy as np
import shapely
from numpy.typing import NDArray

from panoexport.runtime.geometry import sphere

from .ceilings import dress_ceiling
from .furniture import PIECES
from .lighting import Lighting, draw_lighting
from .materials import Palette
from .outlines import draw_outline, point_inside
from .solids import FIELDS, Contents, Spot
from .walls import THICKNESS, Style, build_wall, draw_style

#: No solid that reaches the camera's height comes closer than this, in metres.
_CLEARANCE = 0.12


@dataclass(frozen=True)
class Plan:
    """A room in the camera's frame, in metres.

    Attributes:
        solids: [S, len(FIELDS)] float32; the floor is the first.
        corners: [N, 2], anticlockwise.
        tilt: [2] in [-1, 1]: the share of the largest tilt about x and y.
    """

    seed: int
    solids: NDArray
    corners: NDArray
    camera_height: float
    room_height: float
    lighting: Lighting
    tilt: tuple[float, float]


def _furnish(
    look: Palette, walls: list[tuple[Spot, float]], room: shapely.Geometry, taken: list[shapely.Geometry]
) -> None:
    rng = look.rng
    wanted = rng.choice([0, 0.5, 1, 1.5, 1.5, 2, 2, 2.5]) * min(3 + room.area / 4, 14)
    tastes = [piece.weight * rng.gammavariate(0.8, 1) for piece in PIECES]  # so that one room is all desks
    for piece in rng.choices(PIECES, tastes, k=int(wanted)):
        width, depth = rng.uniform(*piece.width), rng.uniform(*piece.depth)
        for wall, length in rng.choices(walls, [length for _, length in walls], k=6):
            spot = wall.at(rng.uniform(0.02, length - width - 0.02), 0.02)
            if rng.random() > piece.by_wall:
                spot = spot.at(
                    0, rng.uniform(0.3, max(3, room.area**0.5 / 2)), rng.choice([0, 0, math.pi, rng.uniform(-3, 3)])
                )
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
    if rng.random() < 0.4:
        at.box((-half, half), (-reach, -THICKNESS / 2), (0, 0.004), look.floor())
    if rng.random() < 0.5:
        at.at(0, -reach * 0.7).light(style.height - 0.5, rng.uniform(1, 4), 0.7)
    piece = rng.choice(PIECES)
    if piece.depth[0] < reach - 0.6 and piece.width[0] < 2 * half:
        piece.build(far.at(rng.uniform(0, 2 * half - piece.width[0])), look, piece.width[0], piece.depth[0])


def _pillars(world: Spot, look: Palette, style: Style, room: shapely.Geometry, taken: list[shapely.Geometry]) -> None:
    rng = look.rng
    radius, rounded = rng.uniform(0.1, 0.35), rng.random() < 0.3
    for _ in range(rng.randint(1, 3) * (rng.random() < (room.area - 25) / 120)):
        at = world.at(*point_inside(rng, room))
        footprint = at.at(-radius, -radius).footprint(2 * radius, 2 * radius)
        if not shapely.dwithin(footprint, taken, 0.2).any():
            at.post(0, 0, radius, (0, style.height), style.wall, rounded)
            taken.append(footprint)


def _mount(at: Spot, look: Palette, height: float) -> None:
    """The tripod, robot or hand under the camera."""
    rng, material = look.rng, look.dark()
    if height < 0.9 and rng.random() < 0.6:
        at.post(0, 0, rng.uniform(0.12, 0.24), (0.02, height * rng.uniform(0.2, 0.5)), material, rng.random() < 0.5)
    elif rng.random() < 0.25:
        at.post(0, 0, 0.02, (0, height - 0.15), material)
        for n in range(3):
            at.at(0, 0, n * 2.094).box((0, 0.4), (-0.015, 0.015), (0.1, 0.13), material)
    elif rng.random() < 0.15:
        for _ in range(3):
            level = max(height - rng.uniform(0.3, 0.6), 0.1)
            part = (-0.05, rng.uniform(0.05, 0.25)), (-0.05, 0.06), (level - 0.08, level)
            at.at(0, 0, rng.uniform(0, 6)).box(*part, look.cloth(), True)


def _to_camera(solids: list[tuple[float, ...]], camera: NDArray, yaw: float) -> NDArray:
    table = np.array(solids)
    x, y, half_x, half_y, own_yaw, bottom, top = table.T[:7]  # views into the table
    table[:, :2] = (table[:, :2] - camera[:2]) @ sphere.rotation_about(sphere.UP, yaw)[:2, :2].T
    own_yaw += yaw
    bottom -= camera[2]
    top -= camera[2]
    cos, sin = np.cos(own_yaw), np.sin(own_yaw)
    gap = np.maximum(np.abs(x * cos + y * sin) - half_x, np.abs(y * cos - x * sin) - half_y)
    in_the_way = (gap < _CLEARANCE) & (bottom < _CLEARANCE) & (top > -_CLEARANCE)
    return table[~in_the_way].astype(np.float32).reshape(-1, len(FIELDS))


def draw_plan(seed: int) -> Plan:
    rng = Random(seed)
    look, world = Palette(rng), Spot(Contents())
    corners = draw_outline(rng)
    room = shapely.polygons(corners)
    shapely.prepare(room)
    camera_height = rng.uniform(0.3, 2) if rng.random() < 0.25 else min(max(rng.gauss(1.48, 0.17), 1), 2)
    top = max(2.3 + rng.gammavariate(1.7, 0.24 + room.area / 700), camera_height + 0.5)
    margins = (room.buffer(-margin) for margin in (rng.uniform(0.4, 1.1), 0.35, 0.15))
    camera = np.array([*point_inside(rng, next(area for area in margins if area.area > 0.05)), camera_height])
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

    _pillars(world, look, style, room, taken)
    _furnish(look, walls, room, taken)
    if rng.random() < 0.4:
        x, y = rng.uniform(0.4, 1.5), rng.uniform(0.4, 1.2)
        rug = look.busy("ornament") if rng.random() < 0.4 else look.cloth()
        world.at(*point_inside(rng, room)).box((-x, x), (-y, y), (0, 0.01), rug, rng.random() < 0.15)
    dress_ceiling(world, look, style, room)
    _mount(world.at(camera[0], camera[1], rng.uniform(0, 2)), look, camera_height)

    yaw = rng.uniform(0, 2 * math.pi)
    turn = sphere.rotation_about(sphere.UP, yaw)
    return Plan(
        seed,
        _to_camera(world.contents.solids, camera, yaw),
        (corners - camera[:2]) @ turn[:2, :2].T,
        camera_height,
        top,
        draw_lighting(rng, world.contents, room, top, camera, turn),
        (rng.uniform(-1, 1) ** 3, rng.uniform(-1, 1) ** 3),
    )
