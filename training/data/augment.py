"""Augmentation of whole batches, on their device. Labels follow the picture."""

from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from panoexport.models.layers import common
from panoexport.runtime.geometry import sphere

from .samples import Batch
from .warping import soften, warp


def _either_way(rng: Generator, most: float, shape: tuple[int, ...]) -> NDArray:
    """Factors uniform on [1, most], inverted half of the time."""
    return rng.uniform(1, most, shape) ** rng.choice([-1, 1], shape)


def _moved_plan(plan: NDArray, matrix: NDArray) -> NDArray:
    """[N, 2] corners as `warp` moves them, and still anticlockwise."""
    moved = plan @ np.linalg.inv(matrix[:2, :2]).T
    mirrored = np.linalg.det(matrix) < 0
    return moved[::-1] if mirrored else moved


def move(batch: Batch, rng: Generator, stretch: float = 1, chance: float = 1) -> Batch:
    """With `chance`, stretch the plan along x and y by up to `stretch`. Turn by whole columns, and maybe mirror."""
    count, _, height, width = batch.image.shape
    matrices = []
    for factors in _either_way(rng, stretch, (count, 2)):
        scale = np.diag([*1 / factors, 1]) if rng.random() < chance else np.eye(3)
        turn = sphere.rotation_about(sphere.UP, 2 * np.pi * rng.integers(width) / width)
        mirror = np.diag([1, rng.choice([-1, 1]), 1])
        matrices.append(scale @ turn @ mirror)
    image, depth = warp(batch.image, batch.depth, batch.image.new_tensor(np.stack(matrices)), height)
    corners = [None if plan is None else _moved_plan(plan, matrix) for plan, matrix in zip(batch.corners, matrices)]
    return replace(batch, image=image, depth=depth, corners=corners)


def for_layout(batch: Batch, rng: Generator) -> Batch:
    """The layout papers' recipe: stretch, roll, mirror, gamma."""
    batch = move(batch, rng, stretch=2)
    power = batch.image.new_tensor(_either_way(rng, 2, (len(batch.image), 1, 1, 1)))
    return replace(batch, image=batch.image.clamp(min=0) ** power)


def like_a_camera(batch: Batch, rng: Generator) -> Batch:
    """A mild stretch, then what real cameras and stitchers do to a picture."""
    batch = move(batch, rng, stretch=1.35, chance=0.5)
    image = batch.image
    count, _, height, _ = image.shape

    def draw(low: float, high: float, chance: float = 1, channels: int = 1) -> Tensor:
        """[B, channels, 1, 1]: uniform with `chance`, and otherwise zero."""
        values = rng.uniform(low, high, (count, channels, 1, 1))
        return image.new_tensor(values * (rng.random((count, 1, 1, 1)) < chance))

    def blotches(rows: int) -> Tensor:
        """[B, 1, H, W] smooth noise, of about this many blotches from top to bottom."""
        field = torch.randn(count, 1, rows, 2 * rows, device=image.device)
        return common.stretch_columns(field, height // rows, rows=height // rows)

    grey = image.mean(dim=1, keepdim=True)
    image = grey + draw(0.4, 1.25) * (image - grey)  # saturation
    image = image * (1 + draw(0, 0.14) * blotches(4) + draw(0, 0.05) * blotches(16))  # uneven exposure
    brightness = draw(0.8, 1.25)
    white_balance = 1 + draw(-0.06, 0.06, channels=3) + draw(-0.1, 0.1, chance=0.25, channels=3)
    image = image * brightness * white_balance
    image = image + draw(-0.15, 0.5, chance=0.4) * (image - soften(image, height // 16))  # flare, or local contrast
    padded = F.pad(common.wrap(image, 1), (0, 0, 1, 1), mode="replicate")
    image = image + draw(-0.6, 0.6, chance=0.6) * (image - F.avg_pool2d(padded, 3, stride=1))  # blur, or sharpening
    image = image.clamp(0, 1) ** draw(-0.35, 0.35).exp()  # gamma
    image = torch.lerp(image, torch.ones_like(image), draw(0, 0.15, chance=0.3))  # haze

    # Stitchers blur or blacken a cap at the bottom, and often one at the top too.
    from_top = torch.linspace(0, 1, height, device=image.device)[:, None]
    cap = draw(0.04, 0.17, chance=0.45)
    bottom_cap = torch.maximum(cap, draw(0.1, 0.33, chance=0.1))  # a masked robot is painted over in this way too
    into_bottom_cap = from_top - (1 - bottom_cap)
    into_top_cap = (cap - from_top) * draw(1, 1, chance=0.7)
    hidden = (torch.maximum(into_bottom_cap, into_top_cap) * height / 3).clamp(0, 1)
    image = torch.lerp(image, soften(image, height // 8) * draw(1, 1, chance=0.65), hidden)

    # A 3D scan has holes, mostly towards the poles.
    holes = blotches(8) + 5 * (from_top - 0.5).abs() > 1 / draw(0.2, 0.3, chance=0.1)
    image = image * ~holes
    noise = draw(0, 0.02, chance=0.6) * torch.randn_like(image)
    return replace(batch, image=(image + noise).clamp(0, 1))
