"""Exact ray casting against upright prisms.

A column's rays share one vertical plane, so each solid is met once per column on the floor plan. Only
the few solids that a column crosses are then tested row by row.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from panoexport.runtime.geometry import sphere

_FAR = 1e4


class Hits(NamedTuple):
    """What each pixel sees; every field is [B, H, W] except `normal`, [B, 3, H, W]."""

    solid: Tensor  # index into the batch's flattened solids
    reach: Tensor  # metres along the floor
    flat: Tensor  # whether it is a top or a bottom face
    normal: Tensor
    along: Tensor  # metres around the solid, on side faces
    cover: Tensor  # [B, H/2, W]: how far under a low solid each floor point is, from 0 to 1


class Caster:
    """Casts the rays of an [H, 2H] panorama at [B, S, fields] solids, padded with zeros."""

    def __init__(self, solids: Tensor, height: int) -> None:
        self.slope = solids.new_tensor(sphere.latitudes(height)).tan()[:, None]
        lon = solids.new_tensor(sphere.longitudes(2 * height))
        x, y, half_x, half_y, yaw, bottom, top, rounded = solids[..., :8, None].unbind(2)

        # Rays in each solid's own frame, scaled so that its base is the unit square or circle.
        cos, sin = yaw.cos(), yaw.sin()
        ox, oy = -(x * cos + y * sin) / half_x, (x * sin - y * cos) / half_y
        dx, dy = (lon - yaw).cos() / half_x, (lon - yaw).sin() / half_y  # [B, S, W]
        x_mid, x_half, y_mid, y_half = -ox / dx, 1 / dx.abs(), -oy / dy, 1 / dy.abs()
        square = dx * dx + dy * dy
        mid, half = -(ox * dx + oy * dy) / square, (square - (ox * dy - oy * dx) ** 2).sqrt() / square
        enter = torch.where(rounded > 0, mid - half, torch.maximum(x_mid - x_half, y_mid - y_half)).clamp(min=1e-4)
        leave = torch.where(rounded > 0, mid + half, torch.minimum(x_mid + x_half, y_mid + y_half))
        crossed = enter < leave

        # Nothing shows behind a solid that runs from floor to ceiling.
        seals = crossed & (bottom <= top[:, :1] + 1e-4) & (top >= bottom[:, 1:2] - 1e-4)
        crossed &= enter <= torch.where(seals, enter, _FAR).amin(dim=1, keepdim=True)
        count = int(crossed.sum(dim=1).max())
        self.order = (~crossed).byte().argsort(dim=1, stable=True)[:, :count]  # [B, K, W]

        def pick(values: Tensor) -> Tensor:
            return values.expand_as(enter).gather(1, self.order)

        self.solids, self.crossed, self.floor = solids.shape[1], pick(crossed), top[:, :1]
        self.enter, self.leave, self.bottom, self.top = pick(enter), pick(leave), pick(bottom), pick(top)
        px, py = pick(ox) + self.enter * pick(dx), pick(oy) + self.enter * pick(dy)
        half_x, half_y, cos, sin, is_round = (pick(half_x), pick(half_y), pick(cos), pick(sin), pick(rounded) > 0)
        on_x = px.abs() > py.abs()
        nx, ny = torch.where(is_round, px / half_x, px * on_x), torch.where(is_round, py / half_y, py * ~on_x)
        length = torch.hypot(nx, ny).clamp(min=1e-9)
        self.normal = (nx * cos - ny * sin) / length, (nx * sin + ny * cos) / length
        self.along = torch.where(on_x, py * half_y, px * half_x)

    def nearest(self) -> tuple[Tensor, Tensor]:
        """Each pixel's distance along the floor, and which of its column's solids it meets there."""
        low = torch.minimum(self.bottom / self.enter, self.bottom / self.leave)
        high = torch.maximum(self.top / self.enter, self.top / self.leave)
        low, high = torch.where(self.crossed, low, _FAR), torch.where(self.crossed, high, _FAR)
        face = self.top.clamp(max=0) + self.bottom.clamp(min=0)  # the level of the flat face in view
        enter, run = torch.where(self.crossed, self.enter, _FAR), 1 / self.slope
        # The slot rides in the low bits of the distance, so that one integer minimum finds both.
        best = None
        for k in range(enter.shape[1]):
            reach = torch.maximum(face[:, k, None] * run, enter[:, k, None])
            miss = torch.maximum(low[:, k, None] - self.slope, self.slope - high[:, k, None]).mul_(1e12)
            packed = torch.maximum(reach, miss, out=reach).view(torch.int32).bitwise_and_(~127).bitwise_or_(k)
            best = packed if best is None else torch.minimum(best, packed, out=best)
        assert best is not None and enter.shape[1] <= 128
        slot = (best & 127).long()
        return torch.maximum(face.gather(1, slot) * run, enter.gather(1, slot)), slot

    def depth(self) -> Tensor:
        """[B, H, W] metres along the ray."""
        return self.nearest()[0] * (1 + self.slope**2).sqrt()

    def hits(self) -> Hits:
        reach, slot = self.nearest()
        flat = reach > self.enter.gather(1, slot)
        side = (~flat).float()
        normal = [part.gather(1, slot) * side for part in self.normal] + [(side - 1) * self.slope.sign()]
        first = torch.arange(len(slot), device=slot.device)[:, None, None] * self.solids
        solid = (self.order + first).gather(1, slot)
        return Hits(solid, reach, flat, torch.stack(normal, dim=1), self.along.gather(1, slot), self._cover())

    def _cover(self) -> Tensor:
        reach = (self.floor / self.slope[len(self.slope) // 2 :])[:, None, ::2]  # [B, 1, H/4, 1]
        low = self.crossed & (self.bottom < self.floor + 0.8) & (self.top > self.floor + 0.2)
        enter, leave = torch.where(low, self.enter, _FAR)[:, :, None, ::4], self.leave[:, :, None, ::4]
        inside = torch.minimum(reach - enter, leave - reach).nan_to_num(-1).amax(dim=1, keepdim=True)
        shadow = (3 * inside + 0.45).clamp(0, 1)
        return torch.nn.functional.interpolate(shadow, scale_factor=(2, 4), mode="bilinear")[:, 0]
