"""From a seed to a furnished room: its outline, its solids, its lights and where the camera stands."""

import math
from random import Random

import numpy as np
import shapely
from numpy.typing import NDArray

from panoexport.runtime.geometry import sphere

from .ceilings import draw_slopes, dress_ceiling
from .floors import lay_rug, scatter_clutter
from .furniture import PIECES
from .lighting import draw_lighting
from .materials import Palette
from .outlines import draw_outline, point_inside
from .people import add_people
from .solids import Contents, Spot
from .views import Plan, Room
from .walls import THICKNESS, Style, build_wall, draw_style

#: The share of rooms that are courtyards, with the sky for a ceiling.
_OPEN_SKY = 0.035


def _furnish(
    palette: Palette, walls: list[tuple[Spot, float]], room: shapely.Geometry, taken: list[shapely.Geometry]
) -> None:
    """Place furniture on the floor that is not `taken`, and add each footprint to it."""
    rng = palette.rng
    fullness = rng.choice([0, 0.5, 1, 1.5, 1.5, 2, 2, 2.5])
    wanted = fullness * min(3 + room.area / 4, 14)
    wall_lengths = [length for _, length in walls]
    tastes = [piece.weight * rng.gammavariate(0.8, 1) for piece in PIECES]  # so that one room is all desks
    for piece in rng.choices(PIECES, tastes, k=int(wanted)):
        width, depth = rng.uniform(*piece.width), rng.uniform(*piece.depth)
        for wall, length in rng.choices(walls, wall_lengths, k=6):  # six tries to find it a place
            spot = wall.at(rng.uniform(0.02, length - width - 0.02), 0.02)
            if rng.random() > piece.by_wall:
                from_wall = rng.uniform(0.3, max(3, room.area**0.5 / 2))
                turn = rng.choice([0, 0, math.pi, rng.uniform(-3, 3)])
                spot = spot.at(0, from_wall, turn)
            footprint = spot.footprint(width, depth)
            if room.contains(footprint) and not shapely.intersects(footprint, taken).any():
                piece.build(spot, palette, width, depth)
                taken.append(footprint)
                break


def _neighbour(at: Spot, palette: Palette, style: Style, room: shapely.Geometry) -> None:
    """What shows through an opening: another room's walls, and something standing in it."""
    rng = palette.rng
    material = style.wall if rng.random() < 0.5 else palette.wall()
    half, reach = rng.uniform(1.2, 3), rng.uniform(1.1, 4.5)
    footprint = at.at(-half - 0.2).footprint(2 * half + 0.4, -reach - 0.2, gap=-THICKNESS)
    if room.intersects(footprint):
        return
    far = at.at(-half, -reach)
    build_wall(far, palette, style, 2 * half, overlap=(0, 0))
    for side in (-half - 0.1, half):
        at.box((side, side + 0.1), (-reach, -THICKNESS), (0, style.height), material)
    if rng.random() < 0.4:
        at.box((-half, half), (-reach, -THICKNESS / 2), (0, 0.004), palette.floor())
    if rng.random() < 0.5:
        at.at(0, -reach * 0.7).light(style.height - 0.5, power=rng.uniform(1, 4), reach=0.7)
    piece = rng.choice(PIECES)
    width, depth = piece.width[0], piece.depth[0]
    if depth < reach - 0.6 and width < 2 * half:
        piece.build(far.at(rng.uniform(0, 2 * half - width)), palette, width, depth)


def _pillars(
    world: Spot, palette: Palette, style: Style, room: shapely.Geometry, taken: list[shapely.Geometry]
) -> None:
    rng = palette.rng
    radius, rounded = rng.uniform(0.1, 0.35), rng.random() < 0.3
    count = rng.randint(1, 3)
    if rng.random() >= (room.area - 25) / 120:  # the larger the room, the likelier it has any
        return
    for _ in range(count):
        at = world.at(*point_inside(rng, room))
        footprint = at.at(-radius, -radius).footprint(2 * radius, 2 * radius)
        if not shapely.dwithin(footprint, taken, 0.2).any():
            at.post(0, 0, radius, (0, style.height), style.wall, rounded)
            taken.append(footprint)


def _mount(at: Spot, palette: Palette, height: float) -> None:
    """The tripod, robot or hand under the camera."""
    rng, material = palette.rng, palette.dark()
    if height < 0.9 and rng.random() < 0.15:  # a robot
        radius, top = rng.uniform(0.12, 0.24), height * rng.uniform(0.2, 0.5)
        at.post(0, 0, radius, (0.02, top), material, rounded=rng.random() < 0.5)
    elif rng.random() < 0.25:  # a tripod
        at.post(0, 0, 0.02, (0, height - 0.15), material)
        for n in range(3):
            at.at(0, 0, n * math.tau / 3).box((0, 0.4), (-0.015, 0.015), (0.1, 0.13), material)
    elif rng.random() < 0.15:  # a hand
        for _ in range(3):
            level = max(height - rng.uniform(0.3, 0.6), 0.1)
            length = rng.uniform(0.05, 0.25)
            turned = at.at(0, 0, rng.uniform(0, 6))
            turned.box((-0.05, length), (-0.05, 0.06), (level - 0.08, level), palette.cloth(), rounded=True)


def _camera_height(rng: Random) -> float:
    kind = rng.random()
    if kind < 0.2:  # on a floor robot
        return rng.uniform(0.2, 0.7)
    if kind < 0.38:
        return rng.uniform(0.5, 2)
    return min(max(rng.gauss(1.48, 0.17), 1), 2)  # on a tripod or in the hand


def _shell(world: Spot, palette: Palette, style: Style, corners: NDArray, open_sky: bool) -> None:
    """The floor, the ceiling and four outer walls, so that every ray ends somewhere."""
    rng, top = palette.rng, style.height
    boards = world.at(0, 0, rng.choice([0, 0, 0, 1, 2, 2]) * math.pi / 4)
    boards.post(0, 0, 60, (-1, 0), palette.floor(), rounded=False)
    world.post(0, 0, 60, (top, top + 1), palette.sky() if open_sky else style.ceiling, rounded=False)
    middle = world.at(*(corners.min(axis=0) + corners.max(axis=0)) / 2)
    half_x, half_y = np.ptp(corners, axis=0) / 2
    for n, half_size in enumerate([half_y, half_x, half_y, half_x]):
        distance = half_size + rng.uniform(3, 6)
        middle.at(0, 0, n * math.pi / 2).box((-25, 25), (distance, distance + 1), (0, top), palette.wall())


def _walls(
    world: Spot, palette: Palette, style: Style, room: shapely.Geometry, taken: list[shapely.Geometry]
) -> list[tuple[Spot, float]]:
    """Build the walls, keep their doorways clear, and return each wall's start and length."""
    corners = shapely.get_coordinates(room)[:-1]
    edges = np.roll(corners, -1, axis=0) - corners
    convex = sphere.cross(np.roll(edges, 1, axis=0), edges) > 0
    overlaps = 0.05 * convex
    walls = []
    for n, ((x, y), (run_x, run_y)) in enumerate(zip(corners.tolist(), edges.tolist())):
        wall, length = world.at(x, y, math.atan2(run_y, run_x)), math.hypot(run_x, run_y)
        walls.append((wall, length))
        ways = build_wall(wall, palette, style, length, (overlaps[n], overlaps[(n + 1) % len(edges)]))
        taken += [wall.at(left).footprint(right - left, 0.6) for left, right in ways]
        if ways:
            _neighbour(wall.at(sum(ways[0]) / 2), palette, style, room)
    return walls


def draw_room(seed: int, camera_height: float | None = None) -> Room:
    """The room of a seed, in its own frame. `camera_height`, in metres, replaces the one that is drawn."""
    rng = Random(seed)
    palette, world = Palette(rng), Spot(Contents())
    corners = draw_outline(rng)
    room = shapely.polygons(corners)
    shapely.prepare(room)
    drawn_height = _camera_height(rng)
    camera_height = camera_height or drawn_height
    top = max(2.3 + rng.gammavariate(1.7, 0.24 + room.area / 700), camera_height + 0.5)
    away_from_walls = (room.buffer(-margin) for margin in (rng.uniform(0.4, 1.1), 0.35, 0.15))
    standing_room = next(area for area in away_from_walls if area.area > 0.05)
    camera = np.array([*point_inside(rng, standing_room), camera_height])
    style = draw_style(palette, top)
    open_sky = rng.random() < _OPEN_SKY

    taken = [shapely.Point(camera[:2]).buffer(0.3, 2)]  # floor that is in use; the first is the camera's
    _shell(world, palette, style, corners, open_sky)
    walls = _walls(world, palette, style, room, taken)
    _pillars(world, palette, style, room, taken)
    _furnish(palette, walls, room, taken)
    add_people(world, palette, room, taken)
    lay_rug(world, palette, room)
    scatter_clutter(world, palette, room, taken)
    if not open_sky:
        dress_ceiling(world, palette, style, room)
    mount = Spot(Contents(), yaw=rng.uniform(0, 2))
    _mount(mount, palette, camera_height)

    slopes = draw_slopes(rng, corners, top, camera)
    return Room(
        seed=seed,
        solids=world.contents.table(),
        mount=mount.contents.table(),
        corners=corners,
        footprints=taken[1:],
        height=top,
        slopes=slopes[:0] if open_sky else slopes,
        open_sky=open_sky,
        lighting=draw_lighting(rng, world.contents, room, top),
        camera=camera,
        yaw=rng.uniform(0, math.tau),
        tilt=(rng.uniform(-1, 1) ** 3, rng.uniform(-1, 1) ** 3),
    )


def draw_plan(seed: int) -> Plan:
    """The room of a seed, as its own camera sees it."""
    room = draw_room(seed)
    return room.seen_from(room.camera, room.yaw)
