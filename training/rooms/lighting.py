"""How a room is lit and exposed, drawn at random."""

import math
from random import Random
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from panoexport.runtime.geometry import sphere

from .outlines import point_inside
from .solids import Contents, Lamp, Window

LAMPS = 8


class Lighting(NamedTuple):
    """The light in a room. To render a batch, each field is stacked and becomes a tensor."""

    positions: NDArray  # [LAMPS, 3]
    aims: NDArray  # [LAMPS, 3]
    spills: NDArray  # [LAMPS, 1]
    reaches: NDArray  # [LAMPS, 1]
    powers: NDArray  # [LAMPS, 3] RGB
    ambient: NDArray  # [3, 4]: from a normal, and one, to RGB
    sunbeam: NDArray  # [3, 4]: from a point, and one, to the window that lights it (each within ±1) and its distance
    sun: float  # the power of that beam
    band: tuple[float, float, float]  # the level, width and power of a wash of light or shade along the walls
    waves: NDArray  # [3, 4]: from a point, and one, to the phases of uneven light
    unevenness: float  # the strength of those waves
    bounce: float  # the share of reflected light that lights the surroundings
    corner_shade: float  # the strength of ambient occlusion
    floor_gloss: float  # the share of the room that the floor mirrors
    exposure: float  # the picture's mean linear brightness
    bloom: float  # the strength of the glare around highlights

    def seen_from(self, camera: NDArray, turn: NDArray) -> "Lighting":
        """The same light in a camera's frame, where the room's point p lies at `turn @ (p - camera)`."""
        to_room = np.eye(4)  # for points with a one appended
        to_room[:3, :3], to_room[:3, 3] = turn.T, camera
        level, width, power = self.band
        return self._replace(
            positions=(self.positions - camera) @ turn.T,
            aims=self.aims @ turn.T,
            ambient=np.c_[self.ambient[:, :3] @ turn.T, self.ambient[:, 3]],
            sunbeam=self.sunbeam @ to_room,
            band=(level - camera[2], width, power),
            waves=self.waves @ to_room,
        )


def _tint(warmth: float) -> NDArray:
    """[3] RGB factors: orange for a positive warmth, blue for a negative one."""
    return np.exp([warmth, 0, -1.4 * warmth])


def _lamps(rng: Random, contents: Contents, room: shapely.Geometry, top: float, daylight: float) -> list[Lamp]:
    """Some of the room's own lamps and windows, and soft lights that stand for all the rest."""
    lamps = list(contents.lamps)
    for centre, _, levels in contents.windows:
        inwards = -1.3 * math.sin(centre.yaw), 1.3 * math.cos(centre.yaw), -0.2
        power = daylight * rng.uniform(1, 5)
        outside = *centre.point(0, -0.3), sum(levels) / 2
        lamps.append(Lamp(outside, power, reach=1.4, aim=inwards, spill=0.05, daylight=True))
    lamps = rng.sample(lamps, min(len(lamps), LAMPS - 2))
    share = 2 / (LAMPS - len(lamps))
    while len(lamps) < LAMPS:
        position = *point_inside(rng, room), rng.uniform(0.9, top - 0.25)
        lamps.append(Lamp(position, share * rng.uniform(0, 1.5) ** 2, reach=1.4))
    return lamps


def _sunbeam(rng: Random, window: Window) -> NDArray:
    """[3, 4], as `Lighting.sunbeam`."""
    centre, width, (sill, head) = window
    across = width / 2, 0, 0
    upwards = 0, 0, (head - sill) / 2
    along_beam = rng.uniform(-1, 1), 1, -rng.uniform(0.4, 1.5)
    axes = sphere.rotation_about(sphere.UP, centre.yaw) @ np.transpose([across, upwards, along_beam])
    to_beam = np.linalg.inv(axes)
    return np.c_[to_beam, -to_beam @ [centre.x, centre.y, (sill + head) / 2]]


def draw_lighting(rng: Random, contents: Contents, room: shapely.Geometry, top: float) -> Lighting:
    """Light a room, in its own frame."""

    def gaussian(*shape: int) -> NDArray:
        return np.reshape([rng.gauss(0, 1) for _ in range(math.prod(shape))], shape)

    daylight, warmth = rng.choice([0.1, 1, 1]), rng.gauss(0.12, 0.2)
    lamps = _lamps(rng, contents, room, top, daylight)
    warmths = [(-0.1 if lamp.daylight else warmth) + rng.gauss(0, 0.08) for lamp in lamps]
    ambient_gradient = gaussian(3) * rng.uniform(0.02, 0.2)
    sunny = bool(contents.windows) and rng.random() < 0.2 * daylight
    band_level = top - rng.choice([0, 0, rng.uniform(0, 0.4)])
    return Lighting(
        positions=np.array([lamp.position for lamp in lamps]),
        aims=np.array([lamp.aim for lamp in lamps]),
        spills=np.array([[lamp.spill] for lamp in lamps]),
        reaches=np.array([[lamp.reach] for lamp in lamps]),
        powers=np.array([lamp.power * _tint(each) for lamp, each in zip(lamps, warmths)]),
        ambient=np.outer(_tint(warmth * rng.random()), [*ambient_gradient, 1]) * 1.2 * rng.uniform(0.2, 1) ** 2,
        sunbeam=_sunbeam(rng, rng.choice(contents.windows)) if sunny else np.zeros((3, 4)),
        sun=sunny * rng.uniform(1, 6),
        band=(band_level, rng.uniform(0.1, 0.6), rng.choice([0, 0, 0, rng.uniform(-0.4, 0), rng.uniform(0, 1.8)])),
        waves=gaussian(3, 4) * rng.uniform(0.7, 2.5),
        unevenness=0.35 * rng.random() ** 2,
        bounce=rng.uniform(0.1, 1),
        corner_shade=rng.uniform(0, 1),
        floor_gloss=rng.choice([0, 0, rng.uniform(0, 0.2), rng.uniform(0, 0.6)]),
        exposure=rng.uniform(0.05, 0.2) if rng.random() < 0.2 else rng.uniform(0.17, 0.45),
        bloom=0.25 * rng.random() ** 2,
    )
