"""Rough outdoor panoramas, for teaching the screening networks what is not a room."""

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from panoexport.runtime.geometry import sphere

# Colours are RGB from 0 to 1. Each sky is (overhead, at the horizon).
_SKIES = [
    ((0.2, 0.4, 0.75), (0.7, 0.8, 0.92)),
    ((0.08, 0.22, 0.5), (0.35, 0.55, 0.8)),
    ((0.45, 0.55, 0.75), (0.9, 0.85, 0.8)),
    ((0.3, 0.32, 0.55), (0.9, 0.7, 0.6)),
    ((0.7, 0.73, 0.8), (0.85, 0.87, 0.9)),
    ((1.2, 1.2, 1.25), (1.1, 1.1, 1.2)),
]
_GROUNDS = [
    (0.35, 0.45, 0.15),
    (0.2, 0.3, 0.1),
    (0.5, 0.5, 0.2),
    (0.45, 0.35, 0.25),
    (0.45, 0.45, 0.47),
    (0.7, 0.7, 0.66),
]
_SKYLINES = [(0.12, 0.18, 0.08), (0.25, 0.32, 0.15), (0.3, 0.35, 0.3), (0.25, 0.3, 0.38), (0.45, 0.37, 0.3)]
_FACADES = [(0.7, 0.68, 0.62), (0.5, 0.5, 0.52), (0.55, 0.35, 0.27), (0.8, 0.75, 0.6), (0.3, 0.4, 0.5)]
_ROADS = [(0.3, 0.3, 0.32), (0.5, 0.5, 0.5), (0.7, 0.68, 0.66), (0.55, 0.48, 0.42)]


def _noise(rng: Generator, across: NDArray, along: NDArray, roughness: float) -> NDArray:
    """[H, W, 1] fractal noise of unit variance, read at [H, W] coordinates in cells of its coarsest octave."""
    table = rng.standard_normal((64, 64), np.float32)
    strengths = roughness ** np.arange(5)
    total = np.zeros(across.shape, np.float32)
    for octave, strength in enumerate(strengths):
        x, y = (np.float32(axis * 2**octave + rng.uniform(0, 64)) for axis in (across, along))
        total += strength * cv2.remap(table, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
    return 1.5 * total[..., None] / np.linalg.norm(strengths)


def _pick(rng: Generator, palette: list) -> NDArray:
    colour = np.array(palette[rng.integers(len(palette))])
    return colour * rng.uniform(0.75, 1.25) * rng.uniform(0.93, 1.07, colour.shape)


def _sky(rng: Generator, rays: NDArray) -> NDArray:
    x, y, z = rays.transpose(2, 0, 1)
    overhead, low = _pick(rng, _SKIES)
    sky = low + (overhead - low) * np.abs(z[..., None]) ** rng.uniform(0.3, 0.9)
    spread = rng.uniform(0.5, 3) / (np.abs(z) + 0.15)
    cover = (rng.uniform(0.3, 2) * _noise(rng, x * spread, y * spread, 0.6) + rng.uniform(-3, 1.5)).clip(0, 1)
    cloud = rng.uniform(0.6, 1) + 0.1 * _noise(rng, x * spread, y * spread, 0.5)
    sun = sphere.unit_up([*rng.normal(size=2), rng.uniform(0, 1)])
    glow = rng.uniform(0, 0.7) * np.exp((rays @ sun - 1) * rng.uniform(5, 150))
    return sky + cover * (cloud - sky) + glow[..., None]


def paint(rng: Generator, room: NDArray) -> NDArray:
    """A landscape, a wood or a street, as uint8 RGB of the size of `room`, whose walls and floor a street borrows."""
    height, width, _ = room.shape
    rays = sphere.rays(height)
    x, y, z = rays.transpose(2, 0, 1)
    rows, columns = np.indices((height, width)) / height

    spread = rng.uniform(0.3, 2) / (np.abs(z) + 0.05)
    patches = np.tanh(2 * _noise(rng, x * spread, y * spread, 0.5) - rng.uniform(0, 4)) / 2 + 0.5
    ground = (1 - patches) * _pick(rng, _GROUNDS) + patches * _pick(rng, _GROUNDS)
    ground *= 1 + rng.uniform(0.03, 0.25) * _noise(rng, 2 * x * spread, 2 * y * spread, 0.9)
    if rng.random() < 0.15:
        ground = room / 255

    outline = _noise(rng, columns * rng.uniform(1, 5), 0 * rows, rng.uniform(0.4, 0.8))
    leaves = _noise(rng, columns * rng.uniform(8, 25), rows * rng.uniform(4, 16), 0.9)
    skyline = _pick(rng, _SKYLINES) * (1 + rng.uniform(0.1, 0.5) * _noise(rng, 16 * columns, 10 * rows, 0.9))
    top = rng.uniform(0.03, 0.6) * (1 + 0.5 * outline + rng.uniform(0, 0.6) * leaves)
    if rng.random() < 0.3:
        skyline, top = room / 255, rng.uniform(0.1, 0.3) * np.round(0.8 + outline)

    sines = z[..., None]
    picture = np.where(sines < rng.uniform(-0.12, 0), ground, np.where(sines < top, skyline, _sky(rng, rays)))
    return (255 * cv2.GaussianBlur(picture, (3, 3), 0.6).clip(0, 1)).astype(np.uint8)


def _facade(rng: Generator, along: NDArray, above: NDArray) -> NDArray:
    """[H, W, 3] a wall with rows of windows, at [H, W] metres along it and above the road."""
    bay, storey = rng.uniform(1.2, 3.5), rng.uniform(2.6, 3.6)
    in_window = (along / bay % 1 < rng.uniform(0.4, 0.95)) & (above / storey % 1 < rng.uniform(0.35, 0.7))
    wall = _pick(rng, _FACADES) * np.where(in_window, rng.uniform(0.15, 0.7), 1)[..., None]
    return wall * (1 + rng.uniform(0.05, 0.35) * _noise(rng, along / 2, above / 2, 0.9))


def paint_street(rng: Generator, room: NDArray) -> NDArray:
    """A road along x between two rows of buildings, as uint8 RGB of the size of `room`, which lends them clutter."""
    height = len(room)
    rays = sphere.rays(2 * height)
    x, y, z = rays.transpose(2, 0, 1)
    camera_height = rng.uniform(1, 2.8)

    spread = camera_height / (np.abs(z) + 0.02) / 3
    road = _pick(rng, _ROADS) * (1 + rng.uniform(0.02, 0.15) * _noise(rng, x * spread, y * spread, 0.7))
    sky = _sky(rng, rays)
    sky += rng.uniform(0, 0.9) * (sky.mean() - sky)  # haze
    picture = np.where(z[..., None] < 0, road, sky)
    clutter = np.tile(room[height // 3 : -height // 3], (8, 2, 1))[: 2 * height] / room.mean()
    clutter = clutter ** rng.uniform(0, 0.8)
    for side in (-1, 1):
        reach = rng.uniform(2, 10) / np.maximum(side * y, 1e-3)
        along, above = x * reach, z * reach + camera_height
        plots = (along / rng.uniform(5, 20) + rng.random()).astype(int) % 4
        for plot, top in enumerate(rng.uniform(6, 25) * rng.uniform(0.4, 1, 4) * (rng.random(4) < 0.85)):
            is_building = (plots == plot) & (above > 0) & (above < top)
            picture = np.where(is_building[..., None], _facade(rng, along, above) * clutter, picture)
    return cv2.resize((255 * picture.clip(0, 1)).astype(np.uint8), (2 * height, height), interpolation=cv2.INTER_AREA)
