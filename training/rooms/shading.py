"""From what each pixel sees to the light that leaves it: textures, lamps, shadows and reflections."""

from types import SimpleNamespace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from panoexport.models.layers import common
from panoexport.runtime.geometry import sphere

from ..data.warping import soften
from . import textures
from .raycast import Hits
from .solids import FIELDS


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a[:, :1] * b[:, :1]).addcmul_(a[:, 1:2], b[:, 1:2]).addcmul_(a[:, 2:], b[:, 2:])


def _affine(matrices: Tensor, vectors: Tensor) -> Tensor:
    """[B, N, 4] matrices applied to [B, 3, H, W] vectors, each with a one appended."""
    return torch.baddbmm(matrices[..., 3:], matrices[..., :3], vectors.flatten(2)).unflatten(2, vectors.shape[2:])


class Shader:
    """Shades a batch. `lighting` holds the fields of `Lighting`, with each single number as [B, 1, 1, 1]."""

    def __init__(self, solids: Tensor, hits: Hits, points: Tensor, lighting: SimpleNamespace) -> None:
        self.hits, self.points, self.lighting = hits, points, lighting
        self.table = dict(zip(FIELDS, solids.flatten(0, 1).T.contiguous()))
        self.lower = slice(points.shape[2] // 2, None)
        self.on_floor = (points[:, 2, self.lower] < solids[:, :1, FIELDS.index("top"), None] + 0.02)[:, None]
        self.bare_floor = (hits.solid[:, self.lower] % solids.shape[1] == 0)[:, None]

    def _each(self, values: Tensor) -> Tensor:
        """One value per solid to one per pixel, [B, H, W]."""
        return values.index_select(0, self.hits.solid.flatten()).view(self.hits.solid.shape)

    def _albedo(self) -> Tensor:
        table, each, hits = self.table, self._each, self.hits
        x, y, z = self.points.unbind(1)
        cos, sin, repeats = each(table["yaw"].cos()), each(table["yaw"].sin()), each(table["repeats"] * textures.SIZE)
        u = torch.where(hits.flat, x * cos + y * sin, hits.along + each(table["x"]))
        v = torch.where(hits.flat, y * cos - x * sin, z - each(table["bottom"]))
        u, v = ((axis * repeats + 2**14).int() & (textures.SIZE - 1) for axis in (u, v))
        texel = (each(table["texture"].int() * textures.SIZE**2) + v * textures.SIZE + u).flatten()
        # Far patterns fade, as they do in a lens, instead of turning into noise.
        contrast = each(table["contrast"]) / (hits.reach * repeats * (1 / hits.solid.shape[1])).clamp_(min=1)
        channels = [
            (pattern.index_select(0, texel).view(x.shape) * contrast).add_(1).clamp_(min=0.05) * each(table[name])
            for name, pattern in zip(("red", "green", "blue"), textures.bank(x.device))
        ]
        return torch.stack(channels, dim=1).square_()

    def _lamplight(self, normal: Tensor) -> Tensor:
        """Every lamp at once: its distance, its cone and the angle that it strikes at are all linear in the point."""
        lit, points = self.lighting, self.points

        def linear(factors: Tensor, constants: Tensor, vectors: Tensor) -> Tensor:
            return _affine(torch.cat([factors, constants], dim=2), vectors)

        squared = linear(-2 * lit.positions, lit.positions.square().sum(2, keepdim=True), points)
        nearness = squared.add_(_dot(points, points)).clamp_(min=1e-4).rsqrt()
        facing = linear(lit.positions, 0 * lit.spills, normal).sub_(_dot(points, normal)).mul_(nearness)
        cone = linear(lit.aims, -(lit.aims * lit.positions).sum(2, keepdim=True), points).mul_(nearness)
        strength = facing.clamp_(min=0).add_(0.25).mul_(cone.add_(lit.spills[..., None]).clamp_(0, 1))
        strength.div_(squared.add_(lit.reaches[..., None] ** 2))
        return ((lit.powers * lit.reaches**2).mT @ strength.flatten(2)).view_as(points)

    def _light(self) -> Tensor:
        """Light falling on each point, [B, 3, H, W]."""
        lit, points, hits = self.lighting, self.points, self.hits
        height = points.shape[2]
        rounded = torch.lerp(
            hits.normal, soften(hits.normal, max(height // 32, 2)), self._each(self.table["soft"])[:, None]
        )
        light = self._lamplight(rounded).add_(_affine(lit.ambient, rounded))

        level, width, power = lit.band[..., None, None, None].unbind(1)
        factor = ((points[:, 2:] - level) / width).square_().add_(1).reciprocal_().mul_(power * ~hits.flat[:, None])
        waves = _affine(lit.waves, points).sin_()
        factor.add_(1).addcmul_(waves[:, :1].addcmul_(waves[:, 1:2], waves[:, 2:]), lit.unevenness)
        closed = points.new_zeros(())
        for radius in (height // 64, height // 16):
            around = soften(points, max(radius, 2)).sub_(points)
            closed = closed + (_dot(around, hits.normal) / (0.12 + 2 * _dot(around, around))).clamp_(0, 0.4)
        factor.mul_(1 - lit.corner_shade * closed)

        across, up, distance = _affine(lit.sunbeam, points).split(1, dim=1)
        edge = torch.maximum((2.1 * across.abs() - 1.1).abs_(), up.abs())  # two panes, and the bar between them
        light.addcmul_(edge.neg_().add_(1).mul_(15).minimum(distance - 0.1).clamp_(0, 1), lit.sun)
        factor[:, :, self.lower] *= 1 - 0.75 * hits.cover[:, None] * self.on_floor
        return light.mul_(factor)

    def _mirror(self, radiance: Tensor) -> None:
        """Show the room in mirrors, glass and polish, as if all that they reflect were 2.5 m from them."""
        points, normal = self.points[:, :, ::2, ::2], self.hits.normal[:, :, ::2, ::2]
        reflected = (points - 2 * _dot(points, normal) * normal) * _dot(points, points).rsqrt()
        image = common.look_up(F.avg_pool2d(radiance, 2), points + 2.5 * reflected)
        radiance.lerp_(common.stretch_columns(image, 2, rows=2), self._each(self.table["shine"])[:, None])

    def _polish_floor(self, radiance: Tensor) -> None:
        """Mirror in the floor whatever stands at the horizon of each column."""
        half, reach = self.lower.start, self.hits.reach
        slope = radiance.new_tensor(sphere.latitudes(2 * half)[half:]).tan()[:, None]
        wall = reach[:, half, None]
        mirrored = ((2 * reach[:, half:] - wall) * slope / wall).atan()
        row = ((0.5 - mirrored / np.pi) * 2 * half).long().clamp_(0, 2 * half - 1)
        image = soften(radiance, 4).gather(2, row[:, None].expand(-1, 3, -1, -1))
        gloss = self.lighting.floor_gloss * self.bare_floor * (0.15 + 0.85 / (1 + slope**2) ** 2)
        radiance[:, :, half:].addcmul_(image, gloss)

    def radiance(self) -> Tensor:
        """Linear RGB [B, 3, H, W], exposed."""
        lit, albedo, light = self.lighting, self._albedo(), self._light()
        direct = albedo * light
        light.addcmul_(soften(direct, albedo.shape[2] // 4), lit.bounce)
        mean = (albedo[:, :, ::8, ::8] * light[:, :, ::8, ::8]).mean(dim=(1, 2, 3), keepdim=True)
        radiance = albedo.mul_(light.mul_(lit.exposure / mean).add_(self._each(self.table["glow"])[:, None]))
        self._polish_floor(radiance)
        self._mirror(radiance)
        return radiance.addcmul_(soften((radiance - 0.8).clamp_(min=0), albedo.shape[2] // 16), lit.bloom)
