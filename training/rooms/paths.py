"""A camera that moves through a room at a fixed height, for test videos."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from random import Random
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from panoexport.runtime.geometry import sphere

from .materials import Palette
from .people import standing_person
from .solids import Contents, Spot
from .views import Plan, Room

FPS = 10
#: Per frame, in metres and radians: the robot drives at 0.3 m/s and turns at 40°/s, and a person walks at 1 m/s.
_DRIVE, _TURN, _WALK = 0.3 / FPS, math.radians(40) / FPS, 1 / FPS
#: The robot keeps this far from walls and furniture, and a person stops this far from the camera.
_ROBOT_RADIUS, _NEAREST_PERSON = 0.25, 0.7


class Frame(NamedTuple):
    """One moment of a path. The pose is in the room's frame, whose floor is at z = 0."""

    plan: Plan
    position: NDArray  # [3] metres
    yaw: float  # radians anticlockwise from x


def _obstacles(room: Room) -> shapely.Geometry:
    return shapely.union_all([shapely.polygons(room.corners).exterior, *room.footprints])


def drive(room: Room) -> Iterator[Frame]:
    """A robot that drives for two seconds, or until something is in its way, and then turns on the spot."""
    rng, obstacles = Random(room.seed), _obstacles(room)
    position, yaw = room.camera, room.yaw
    clearance = min(_ROBOT_RADIUS, obstacles.distance(shapely.Point(position[:2])))
    while True:
        for _ in range(2 * FPS):
            ahead = position + _DRIVE * np.array([math.cos(yaw), math.sin(yaw), 0])
            if obstacles.distance(shapely.Point(ahead[:2])) < clearance or room.head_room(ahead) < 0.15:
                break
            yield Frame(room.seen_from(position, yaw), position, yaw)
            position = ahead
        side = rng.choice([-1, 1])
        for _ in range(rng.randint(FPS, 3 * FPS)):
            yield Frame(room.seen_from(position, yaw), position, yaw)
            yaw += side * _TURN


def meet_someone(room: Room) -> Iterator[Frame]:
    """A camera that turns on the spot, while a person walks up to it along the longest free line, and back."""
    obstacles, camera = _obstacles(room), room.camera[:2]
    headings = sphere.headings(sphere.longitudes(72))
    lanes = [shapely.LineString([camera, camera + 6 * heading]) for heading in headings]
    blocked = shapely.intersection(lanes, obstacles)
    free_lengths = np.nan_to_num(shapely.distance(shapely.Point(camera), blocked), nan=6)
    heading = headings[free_lengths.argmax()]
    facing_camera = math.atan2(heading[1], heading[0]) + math.pi / 2
    farthest = max(free_lengths.max() - 0.3, _NEAREST_PERSON + _WALK)
    approach = np.arange(farthest, _NEAREST_PERSON, -_WALK).tolist()

    for n, distance in enumerate(itertools.cycle([*approach, *reversed(approach)])):
        x, y = camera + distance * heading
        person = Spot(Contents(), x, y, facing_camera)
        standing_person(person, Palette(Random(room.seed)))  # the same draws give the same person
        visited = replace(room, solids=np.concatenate([room.solids, person.contents.table()]))
        yaw = room.yaw + n * _TURN
        yield Frame(visited.seen_from(room.camera, yaw), room.camera, yaw)
