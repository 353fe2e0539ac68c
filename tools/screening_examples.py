"""Pictures for the screening networks to learn from: rendered rooms, restyled, turned and photographed."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor

from panoexport.runtime import progress
from panoexport.runtime.geometry import sphere
from panoexport.training import rooms
from panoexport.training.data.samples import Sample

_FIRST_SEED = 700_000


class Example(NamedTuple):
    """A level [H, W, 3] uint8 RGB panorama, the heading of its longest wall in radians, and whether it is a room."""

    picture: NDArray
    heading: float
    indoors: bool


def render_rooms(count: int, height: int) -> Iterator[tuple[Example, Sample]]:
    for seed in progress.track(range(_FIRST_SEED, _FIRST_SEED + count), "Rendering"):
        plan = rooms.draw_plan(seed)
        (sample,) = rooms.render([plan], height, torch.device("cpu"))
        walls = np.roll(plan.corners, -1, axis=0) - plan.corners
        x, y = walls[np.linalg.norm(walls, axis=1).argmax()]
        yield Example(sample.pixels(), np.arctan2(y, x), True), sample


def _restyled(room: NDArray, other: NDArray, rng: Generator) -> NDArray:
    """A level room as float32, without the renderer's habit of a bright, bare ceiling over a patterned floor."""
    picture = room.astype(np.float32)
    half = len(picture) // 2
    from_pole = np.arange(half, dtype=np.float32)[:, None, None] / half
    for side in (picture[:half], picture[::-1][:half]):
        reach = ((rng.uniform(0.4, 0.9) - from_pole) * 8).clip(0, 1)
        if rng.random() < 0.35:
            side *= 1 + reach * (rng.uniform(0.15, 1.3) - 1)
        if rng.random() < 0.15:  # beams, ducts and trusses, or a busy floor
            pattern = np.roll(other[:: rng.choice([-1, 1]), :, 1:2], rng.integers(4 * half), axis=1)[:half] + 20.0
            side *= 1 + reach * (pattern / pattern.mean() - 1)
    return picture


def _cover_poles(picture: NDArray, rng: Generator) -> None:
    """A tripod, a logo or a stitcher's blur, which turn with the camera and so prove nothing."""
    for pole in (picture, picture[::-1]):
        if rng.random() < 0.3:
            cap = pole[: rng.integers(2, len(picture) // 5)]
            cap[:] = np.array(cv2.mean(np.ascontiguousarray(cap))[:3]) * rng.choice([1, rng.uniform(0, 1)])


def _photograph(view: NDArray, rng: Generator) -> NDArray:
    """What cameras do to colour, sharpness and exposure: float32 from 0 to 255 in, uint8 out."""
    saturation = rng.uniform(0.5, 1.5)
    mixing = (saturation * np.eye(3) + (1 - saturation) / 3) * rng.uniform(0.88, 1.12, (3, 1))
    view = cv2.transform(view, mixing / 255)
    sharpening = rng.uniform(-0.6, 0.6)
    view = cv2.addWeighted(view, 1 + sharpening, cv2.blur(view, (3, 3)), -sharpening, 0)
    for rows, most in [(3, 0.3), (10, 0.2), (32, 0.12)]:
        blotches = np.exp(rng.uniform(0, most) * rng.standard_normal((rows, 2 * rows), np.float32))
        view *= cv2.resize(cv2.merge([blotches] * 3), view.shape[1::-1])
    view = view.clip(min=1e-4) ** float(np.exp(rng.uniform(-0.4, 0.8)))
    return cv2.convertScaleAbs(view, alpha=255 * rng.uniform(0.7, 1.5))


def _draw(example: Example, other: Example, rng: Generator, height: int) -> tuple[NDArray, bool]:
    """The picture as some camera might give it, upright or far from it, and which of the two."""
    picture, heading, indoors = example
    tilt = rng.choice([0, np.pi / 2, rng.uniform(0.6, np.pi / 2)], p=[0.7, 0.22, 0.08])
    facing_a_wall = sphere.rotation_about(sphere.UP, heading + rng.integers(4) * np.pi / 2)
    wobble = sphere.rotation_about(rng.normal(size=3), 0.04)
    turn = sphere.rotation_about(sphere.UP, rng.uniform(0, 2 * np.pi)) * [1, rng.choice([-1, 1]), 1]
    rotation = facing_a_wall @ sphere.rotation_about((1, 0, 0), tilt) @ wobble @ turn
    styled = _restyled(picture, other.picture, rng) if indoors else picture.astype(np.float32)
    view = sphere.rotate(styled, rotation, height=height)
    _cover_poles(view, rng)
    return _photograph(view, rng), tilt == 0


def draw_batch(examples: list[Example], pairs: int, height: int, rng: Generator) -> tuple[Tensor, Tensor]:
    """[2 * pairs, H, W, 3] uint8 pictures, and their [2 * pairs, 2] labels of (upright, indoors).

    The second half is the first upside down, which is never upright.
    """
    chosen = rng.integers(len(examples), size=(pairs, 2))
    views, upright = zip(*(_draw(examples[n], examples[other], rng, height) for n, other in chosen))
    images = torch.from_numpy(np.stack(views))
    indoors = [examples[n].indoors for n, _ in chosen]
    labels = np.array([[*upright, *[False] * pairs], 2 * indoors], np.float32).T
    return torch.cat([images, images.flip(1)]), torch.from_numpy(labels)
