"""From plans to photographs: textures, light, reflections and exposure."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from panoexport.runtime import sphere

from ..samples import Sample
from ..warping import ray_table, soften, warp
from . import textures
from .plans import LIGHTS, Plan
from .raycast import Caster, Hits
from .solids import FIELDS

#: Pictures are shaded at this many times their size, against jagged edges.
_OVERSAMPLE = 2


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a[:, :1] * b[:, :1]).addcmul_(a[:, 1:2], b[:, 1:2]).addcmul_(a[:, 2:], b[:, 2:])


def _surface(solids: Tensor, hits: Hits, points: Tensor) -> tuple[Tensor, Tensor]:
    """Linear albedo [B, 3, H, W] and the light given off [B, 1, H, W]."""
    table = dict(zip(FIELDS, solids.flatten(0, 1).T.contiguous()))
    index = hits.solid.flatten()

    def each(values: Tensor) -> Tensor:
        return values.index_select(0, index).view(hits.solid.shape)

    x, y, z = points.unbind(1)
    cos, sin, repeats = (each(table["yaw"].cos()), each(table["yaw"].sin()), each(table["repeats"] * textures.SIZE))
    u = torch.where(hits.flat, x * cos + y * sin, hits.along + each(table["x"]))
    v = torch.where(hits.flat, y * cos - x * sin, z - each(table["bottom"]))
    u, v = ((axis * repeats + 2**14).int() & (textures.SIZE - 1) for axis in (u, v))
    texel = (each(table["texture"].int() * textures.SIZE**2) + v * textures.SIZE + u).flatten()
    # Far patterns fade, as they do in a lens, instead of turning into noise.
    contrast = each(table["contrast"]) / (hits.reach * repeats * (1 / hits.solid.shape[1])).clamp_(min=1)
    channels = [
        (pattern.index_select(0, texel).view(contrast.shape) * contrast).add_(1).clamp_(min=0.05) * each(table[name])
        for name, pattern in zip(("red", "green", "blue"), textures.bank(solids.device))
    ]
    return torch.stack(channels, dim=1).square_(), each(table["glow"])[:, None]


def _light(hits: Hits, points: Tensor, lights: Tensor, finish: Tensor) -> Tensor:
    """Light falling on each point, [B, 3, H, W]: ambient and lamps, less in corners."""
    normal, height = hits.normal, points.shape[2]
    light = (finish[:, :1] * (1 + _dot(normal, finish[:, 1:4])).clamp_(min=0.2)).repeat(1, 3, 1, 1)
    for n in range(LIGHTS):
        towards = lights[:, n, :3] - points
        squared = _dot(towards, towards)
        facing = (_dot(towards, normal) * squared.rsqrt()).clamp_(min=0).add_(0.25)
        light.addcmul_(facing / (1 + 0.5 * squared), lights[:, n, 3:])
    closed = points.new_zeros(())
    for radius in (height // 64, height // 16):
        around = soften(points, max(radius, 2)) - points
        closed = closed + (_dot(around, normal) / (0.12 + 2 * _dot(around, around))).clamp_(0, 0.4)
    return light.mul_(1 - finish[:, 4:5] * closed)


def _reflect(radiance: Tensor, hits: Hits, on_floor: Tensor, gloss: Tensor) -> None:
    """Mirror in the floor whatever stands at the horizon of each column."""
    half = radiance.shape[2] // 2
    slope = radiance.new_tensor(sphere.latitudes(2 * half)[half:]).tan()[:, None]
    wall = hits.reach[:, half, None]
    mirrored = ((2 * hits.reach[:, half:] - wall) * slope / wall).atan()
    row = ((0.5 - mirrored / np.pi) * 2 * half).long().clamp_(0, 2 * half - 1)
    image = soften(radiance, 4).gather(2, row[:, None].expand(-1, 3, -1, -1))
    radiance[:, :, half:].addcmul_(image, gloss * on_floor[:, None] * (0.15 + 0.85 / (1 + slope**2) ** 2))


def render(plans: Sequence[Plan], height: int, device: torch.device, tilt_deg: float = 0) -> list[Sample]:
    """Photograph rooms at [height, 2 * height].

    With `tilt_deg`, each camera leans by up to that much. Depth then follows the picture, to a quarter
    of a pixel, and the layout stays in the level frame. Without it both labels are exact.
    """
    tables = [torch.from_numpy(plan.solids) for plan in plans]
    solids = torch.nn.utils.rnn.pad_sequence(tables, batch_first=True).to(device)
    lights = solids.new_tensor(np.stack([plan.lights for plan in plans]))[..., None, None]
    finish = solids.new_tensor([plan.finish for plan in plans])[..., None, None]

    rays = ray_table(_OVERSAMPLE * height, device)
    hits = Caster(solids, _OVERSAMPLE * height).hits()
    depth = hits.reach[:, None] / rays[:2].norm(dim=0)
    points = depth * rays
    lower = slice(rays.shape[1] // 2, None)
    on_floor = points[:, 2, lower] < solids[:, :1, FIELDS.index("top"), None] + 0.02

    albedo, glow = _surface(solids, hits, points)
    light = _light(hits, points, lights, finish)
    light[:, :, lower] *= (1 - 0.7 * hits.cover * on_floor)[:, None]
    lit = (albedo * light)[:, :, ::8, ::8].mean(dim=(1, 2, 3), keepdim=True)
    radiance = albedo.mul_(light.mul_(finish[:, 6:] / lit).add_(glow))
    _reflect(radiance, hits, on_floor * (hits.solid[:, lower] % solids.shape[1] == 0), finish[:, 5:6])
    picture = (1.08 * radiance / (radiance.square() + 1).sqrt_()).sqrt_().clamp_(max=1)

    if tilt_deg:
        leans = [sphere.about((*plan.tilt, 0), np.radians(tilt_deg) / np.sqrt(2)) for plan in plans]
        picture, depth = warp(picture, depth, solids.new_tensor(np.stack(leans)), height)
    else:
        depth = Caster(solids, height).depth()[:, None]
    image = F.avg_pool2d(picture, _OVERSAMPLE).mul_(255).round_().byte()
    return [
        Sample(
            f"room-{plan.seed}",
            image[n],
            depth[n],
            plan.corners / plan.camera_height,
            plan.room_height / plan.camera_height - 1,
            plan.camera_height,
        )
        for n, plan in enumerate(plans)
    ]
