"""From what each pixel sees to the light that leaves it: textures, lamps, shadows and reflections.

Maps are [B, C, H, W]. Many steps work in place, since making new maps would take most of the time.
"""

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
from .solids import FIELDS, FLOOR

#: Mirrors show the room as if all that they reflect were this many metres from them.
_MIRRORED_DISTANCE = 2.5


def _dot(a: Tensor, b: Tensor) -> Tensor:
    """[B, 1, H, W] dot products of two maps of vectors."""
    return (a[:, :1] * b[:, :1]).addcmul_(a[:, 1:2], b[:, 1:2]).addcmul_(a[:, 2:], b[:, 2:])


def _linear(weights: Tensor, offsets: Tensor, vectors: Tensor) -> Tensor:
    """[B, N, H, W]: [B, N, 3] weights times a map of vectors, plus [B, N, 1] offsets."""
    return torch.baddbmm(offsets, weights, vectors.flatten(2)).unflatten(2, vectors.shape[2:])


def _affine(matrices: Tensor, vectors: Tensor) -> Tensor:
    """`_linear` with the offsets as the last column of [B, N, 4] matrices."""
    return _linear(matrices[..., :3], matrices[..., 3:], vectors)


class Shader:
    """Shades a batch.

    Args:
        solids: [B, S, len(FIELDS)].
        points: [B, 3, H, W], where each ray ends.
        lighting: the fields of `Lighting` stacked over the batch, with each single number as [B, 1, 1, 1].
    """

    def __init__(self, solids: Tensor, hits: Hits, points: Tensor, lighting: SimpleNamespace) -> None:
        self.hits, self.points, self.lighting = hits, points, lighting
        self.fields = dict(zip(FIELDS, solids.flatten(0, 1).T.contiguous()))  # each [B * S]
        self.height = points.shape[2]
        self.lower_half = slice(self.height // 2, None)
        floor_level = solids[:, FLOOR, FIELDS.index("top")].view(-1, 1, 1, 1)
        self.on_floor_or_rug = points[:, 2:, self.lower_half] < floor_level + 0.02
        self.on_bare_floor = hits.solid[:, None, self.lower_half] % solids.shape[1] == FLOOR

    def radiance(self) -> Tensor:
        """Linear RGB [B, 3, H, W], exposed."""
        albedo, light = self._albedo(), self._incoming_light()
        bounced = soften(albedo * light, self.height // 4)
        light.addcmul_(bounced, self.lighting.bounce)

        brightness = (albedo[:, :, ::8, ::8] * light[:, :, ::8, ::8]).mean(dim=(1, 2, 3), keepdim=True)
        light.mul_(self.lighting.exposure / brightness)
        light.add_(self._per_pixel(self.fields["glow"])[:, None])
        radiance = albedo.mul_(light)

        self._polish_floor(radiance)
        self._mirror(radiance)
        glare = soften((radiance - 0.8).clamp_(min=0), self.height // 16)
        return radiance.addcmul_(glare, self.lighting.bloom)

    def _per_pixel(self, per_solid: Tensor) -> Tensor:
        """[B * S] values to [B, H, W], by the solid that each pixel sees."""
        return per_solid.index_select(0, self.hits.solid.flatten()).view(self.hits.solid.shape)

    def _surface_coordinates(self) -> tuple[Tensor, Tensor]:
        """Two [B, H, W] maps of metres along each surface. They are fixed to the solid, wherever the camera is."""
        x, y, z = self.points.unbind(1)
        x = x - self._per_pixel(self.fields["x"])
        y = y - self._per_pixel(self.fields["y"])
        z = z - self._per_pixel(self.fields["bottom"])
        cos = self._per_pixel(self.fields["yaw"].cos())
        sin = self._per_pixel(self.fields["yaw"].sin())
        across = torch.where(self.hits.flat, x * cos + y * sin, self.hits.along_side)
        upwards = torch.where(self.hits.flat, y * cos - x * sin, z)
        return across + self._per_pixel(self.fields["texture_shift"]), upwards

    def _albedo(self) -> Tensor:
        """[B, 3, H, W] linear surface colour."""
        size = textures.SIZE
        texels_per_metre = self._per_pixel(self.fields["repeats"] * size)
        # The large offset keeps them positive, so that the conversion to integers rounds down.
        column, row = ((metres * texels_per_metre + 2**14).int() & (size - 1) for metres in self._surface_coordinates())
        texture_start = self._per_pixel(self.fields["texture"].int() * size**2)
        texel = (texture_start + row * size + column).flatten()

        # Far patterns fade, as they do in a lens, instead of turning into noise.
        fading = (self.hits.reach * texels_per_metre * (1 / self.height)).clamp_(min=1)
        contrast = self._per_pixel(self.fields["contrast"]) / fading
        channels = []
        for name, patterns in zip(("red", "green", "blue"), textures.bank(texel.device)):
            pattern = patterns.index_select(0, texel).view(contrast.shape)
            shade = pattern.mul_(contrast).add_(1).clamp_(min=0.05)
            channels.append(shade.mul_(self._per_pixel(self.fields[name])))
        return torch.stack(channels, dim=1).square_()  # display colours have a gamma of about two

    def _incoming_light(self) -> Tensor:
        """[B, 3, H, W] light falling on each point."""
        softness = self._per_pixel(self.fields["soft"])[:, None]
        normal = torch.lerp(self.hits.normal, soften(self.hits.normal, max(self.height // 32, 2)), softness)
        light = self._lamplight(normal)
        light.add_(_affine(self.lighting.ambient, normal))
        light.addcmul_(self._sun_patch(), self.lighting.sun)

        share = self._unevenness()
        share.mul_(1 - self.lighting.corner_shade * self._ambient_occlusion())
        share[:, :, self.lower_half] *= 1 - 0.75 * self.hits.floor_shadow[:, None] * self.on_floor_or_rug
        return light.mul_(share)

    def _lamplight(self, normal: Tensor) -> Tensor:
        """[B, 3, H, W] light from all the lamps, as `Lamp` describes them.

        The dot products with `lamp - point` are multiplied out, so that each is one matrix product for every lamp.
        """
        lamps, points = self.lighting, self.points
        lamp_squared = lamps.positions.square().sum(dim=2, keepdim=True)
        distance_squared = _linear(-2 * lamps.positions, lamp_squared, points)  # [B, LAMPS, H, W]
        distance_squared.add_(_dot(points, points)).clamp_(min=1e-4)
        inverse_distance = distance_squared.rsqrt()

        facing = _linear(lamps.positions, torch.zeros_like(lamp_squared), normal)
        facing.sub_(_dot(points, normal)).mul_(inverse_distance)
        facing.clamp_(min=0).add_(0.25)  # a surface that faces away still gets a little

        in_cone = _linear(lamps.aims, -(lamps.aims * lamps.positions).sum(dim=2, keepdim=True), points)
        in_cone.mul_(inverse_distance).add_(lamps.spills[..., None]).clamp_(0, 1)

        strength = facing.mul_(in_cone).div_(distance_squared.add_(lamps.reaches[..., None] ** 2))
        colours = (lamps.powers * lamps.reaches**2).mT  # [B, 3, LAMPS]
        return (colours @ strength.flatten(2)).view_as(points)

    def _sun_patch(self) -> Tensor:
        """[B, 1, H, W] from 0 to 1: where the sun falls through a window of two panes."""
        across, upwards, distance = _affine(self.lighting.sunbeam, self.points).split(1, dim=1)
        across_pane = (2.1 * across.abs() - 1.1).abs_()
        from_edge = 1 - torch.maximum(across_pane, upwards.abs())
        return torch.minimum(from_edge.mul_(15), distance - 0.1).clamp_(0, 1)

    def _unevenness(self) -> Tensor:
        """[B, 1, H, W] factors around 1: a band of light or shade along the walls, and slow waves over everything."""
        level, width, power = self.lighting.band[..., None, None, None].unbind(1)
        from_band = (self.points[:, 2:] - level) / width
        band = from_band.square_().add_(1).reciprocal_()
        band.mul_(power * ~self.hits.flat[:, None])
        first, second, third = _affine(self.lighting.waves, self.points).sin_().split(1, dim=1)
        waves = first.addcmul_(second, third)
        return band.add_(1).addcmul_(waves, self.lighting.unevenness)

    def _ambient_occlusion(self) -> Tensor:
        """[B, 1, H, W] from 0 to 0.8: how far the surroundings close in above each point, as in a corner."""
        occlusion = self.points.new_zeros(())
        for radius in (self.height // 64, self.height // 16):
            to_surroundings = soften(self.points, max(radius, 2)).sub_(self.points)
            above = _dot(to_surroundings, self.hits.normal)
            occlusion = occlusion + (above / (0.12 + 2 * _dot(to_surroundings, to_surroundings))).clamp_(0, 0.4)
        return occlusion

    def _mirror(self, radiance: Tensor) -> None:
        """Show the room in mirrors, glass and polish. Reflections are worked out at half the size."""
        points, normal = self.points[:, :, ::2, ::2], self.hits.normal[:, :, ::2, ::2]
        reflected = points - 2 * _dot(points, normal) * normal
        direction = reflected * _dot(points, points).rsqrt()
        reflection = common.look_up(F.avg_pool2d(radiance, 2), points + _MIRRORED_DISTANCE * direction)
        shine = self._per_pixel(self.fields["shine"])[:, None]
        radiance.lerp_(common.stretch_columns(reflection, 2, rows=2), shine)

    def _polish_floor(self, radiance: Tensor) -> None:
        """Mirror in the floor whatever stands at the horizon of each column."""
        rise = radiance.new_tensor(sphere.latitudes(self.height)[self.lower_half]).tan()[:, None]  # [H/2, 1]
        floor_reach = self.hits.reach[:, self.lower_half]
        wall_reach = floor_reach[:, :1]
        level_on_wall = (2 * floor_reach - wall_reach) * rise  # where a ray that bounces off the floor ends
        lat = (level_on_wall / wall_reach).atan()
        row = ((0.5 - lat / np.pi) * self.height).long().clamp_(0, self.height - 1)
        reflection = soften(radiance, 4).gather(2, row[:, None].expand(-1, 3, -1, -1))
        grazing = 0.15 + 0.85 / (1 + rise**2) ** 2  # a floor mirrors most at a shallow angle
        gloss = self.lighting.floor_gloss * self.on_bare_floor * grazing
        radiance[:, :, self.lower_half].addcmul_(reflection, gloss)
