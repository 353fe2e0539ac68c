"""Exact ray casting against upright prisms and sloping ceilings.

A column's rays share one vertical plane, so each solid is met once per column on the floor plan. Only
the few solids that a column crosses are then tested row by row.

Shapes: S is a room's solids, and K the most of them that one column crosses. A "reach" is a distance
along the floor, and a ray's "rise" is how far it climbs per metre of reach. All lengths are metres.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from panoexport.runtime.geometry import sphere

from .solids import CEILING, FLOOR

_FAR = 1e4
#: A column's slot number is kept in these low bits of a float32 distance.
_SLOT_BITS = 0xFF


class Hits(NamedTuple):
    """What each pixel sees."""

    solid: Tensor  # [B, H, W] index into the batch's flattened solids
    reach: Tensor  # [B, H, W]
    flat: Tensor  # [B, H, W] bool: a top or bottom face, or a sloping ceiling
    normal: Tensor  # [B, 3, H, W]
    along_side: Tensor  # [B, H, W] position across a side face, for its texture
    floor_shadow: Tensor  # [B, H/2, W] how far under a low solid each floor point is, from 0 to 1


def _through_square(x: Tensor, y: Tensor, step_x: Tensor, step_y: Tensor) -> tuple[Tensor, Tensor]:
    """After how many steps a ray from (x, y) enters and leaves the square from -1 to 1."""
    middle_x, half_x = -x / step_x, 1 / step_x.abs()
    middle_y, half_y = -y / step_y, 1 / step_y.abs()
    enter = torch.maximum(middle_x - half_x, middle_y - half_y)
    leave = torch.minimum(middle_x + half_x, middle_y + half_y)
    return enter, leave


def _through_circle(x: Tensor, y: Tensor, step_x: Tensor, step_y: Tensor) -> tuple[Tensor, Tensor]:
    """The same for the unit circle; NaN where the ray passes it by."""
    step_squared = step_x * step_x + step_y * step_y
    middle = -(x * step_x + y * step_y) / step_squared
    half = (step_squared - (x * step_y - y * step_x) ** 2).sqrt() / step_squared
    return middle - half, middle + half


def _unhidden(enter: Tensor, leave: Tensor, bottom: Tensor, top: Tensor) -> Tensor:
    """[B, S, W] bool: the solids that a column crosses, up to the first that runs from floor to ceiling."""
    crossed = enter < leave
    from_floor = bottom <= top[:, FLOOR, None] + 1e-4
    to_ceiling = top >= bottom[:, CEILING, None] - 1e-4
    first_wall = torch.where(crossed & from_floor & to_ceiling, enter, _FAR).amin(dim=1, keepdim=True)
    return crossed & (enter <= first_wall)


class Caster:
    """Casts the rays of an [H, 2H] panorama.

    Args:
        solids: [B, S, len(FIELDS)], padded with zeros.
        slopes: [B, 2, 3], as `Plan` holds them.
    """

    def __init__(self, solids: Tensor, slopes: Tensor, height: int) -> None:
        self.slopes, self.solid_count = slopes, solids.shape[1]
        self.rise = solids.new_tensor(sphere.latitudes(height)).tan()[:, None]  # [H, 1]
        self.lon = solids.new_tensor(sphere.longitudes(2 * height))  # [W]
        x, y, half_x, half_y, yaw, bottom, top, rounded = solids[..., :8, None].unbind(2)  # each [B, S, 1]
        self.floor_level = top[:, FLOOR, None]

        # The rays in each solid's own frame, scaled so that its base is the unit square or circle.
        cos, sin = yaw.cos(), yaw.sin()
        camera_x = -(x * cos + y * sin) / half_x
        camera_y = (x * sin - y * cos) / half_y
        step_x = (self.lon - yaw).cos() / half_x  # [B, S, W]
        step_y = (self.lon - yaw).sin() / half_y
        enter_square, leave_square = _through_square(camera_x, camera_y, step_x, step_y)
        enter_circle, leave_circle = _through_circle(camera_x, camera_y, step_x, step_y)
        enter = torch.where(rounded > 0, enter_circle, enter_square).clamp(min=1e-4)
        leave = torch.where(rounded > 0, leave_circle, leave_square)

        # Each column's solids go into its first slots, and the slots that no column uses are dropped.
        crossed = _unhidden(enter, leave, bottom, top)
        slots = int(crossed.sum(dim=1).max())
        assert slots <= _SLOT_BITS + 1
        self.solid_in_slot = (~crossed).byte().argsort(dim=1, stable=True)[:, :slots]

        def by_slot(values: Tensor) -> Tensor:
            return values.expand_as(enter).gather(1, self.solid_in_slot)  # [B, K, W]

        self.crossed = by_slot(crossed)
        self.enter, self.leave = by_slot(enter), by_slot(leave)
        self.bottom, self.top = by_slot(bottom), by_slot(top)

        # Where a column enters a solid decides that side's normal and its texture.
        entry_x = by_slot(camera_x) + self.enter * by_slot(step_x)
        entry_y = by_slot(camera_y) + self.enter * by_slot(step_y)
        half_x, half_y, cos, sin, rounded = map(by_slot, (half_x, half_y, cos, sin, rounded))
        faces_x = entry_x.abs() > entry_y.abs()
        normal_x = torch.where(rounded > 0, entry_x / half_x, entry_x * faces_x)
        normal_y = torch.where(rounded > 0, entry_y / half_y, entry_y * ~faces_x)
        length = torch.hypot(normal_x, normal_y).clamp(min=1e-9)
        self.normal_x = (normal_x * cos - normal_y * sin) / length
        self.normal_y = (normal_x * sin + normal_y * cos) / length
        self.along_side = torch.where(faces_x, entry_y * half_y, entry_x * half_x)

    def depth(self) -> Tensor:
        """[B, H, W] metres along the ray."""
        reach = torch.minimum(self._nearest_solid()[0], self._nearest_slope()[0])
        return reach * (1 + self.rise**2).sqrt()

    def hits(self) -> Hits:
        reach, slot = self._nearest_solid()
        solid = self.solid_in_slot.gather(1, slot)
        flat = reach > self.enter.gather(1, slot)
        is_side = (~flat).float()
        normal_x = self.normal_x.gather(1, slot) * is_side
        normal_y = self.normal_y.gather(1, slot) * is_side
        normal_z = (is_side - 1) * self.rise.sign()
        normal = torch.stack([normal_x, normal_y, normal_z], dim=1)

        if self.slopes.any():
            slope_reach, which = self._nearest_slope()
            on_slope = slope_reach < reach
            first, second = -F.normalize(self.slopes, dim=2)[..., None, None].transpose(0, 1)  # each [B, 3, 1, 1]
            normal = torch.where(on_slope[:, None], torch.where(which[:, None] == 0, first, second), normal)
            solid = solid.masked_fill(on_slope, CEILING)
            reach = torch.minimum(reach, slope_reach)
            flat = flat | on_slope

        first_of_room = torch.arange(len(slot), device=slot.device)[:, None, None] * self.solid_count
        return Hits(first_of_room + solid, reach, flat, normal, self.along_side.gather(1, slot), self._floor_shadow())

    def _nearest_solid(self) -> tuple[Tensor, Tensor]:
        """Each pixel's reach, and the slot of the solid that it meets there; both [B, H, W]."""
        # The rays that meet a solid are those whose rise lies between these two.
        least_rise = torch.minimum(self.bottom / self.enter, self.bottom / self.leave).where(self.crossed, _FAR)
        most_rise = torch.maximum(self.top / self.enter, self.top / self.leave).where(self.crossed, _FAR)
        enter = self.enter.where(self.crossed, _FAR)
        face_level = self.top.clamp(max=0) + self.bottom.clamp(min=0)  # of the flat face in view, if there is one
        reach_per_level = 1 / self.rise

        # Positive floats sort as their bits do. With the slot in the low bits, one integer minimum finds both.
        nearest = None
        for slot in range(enter.shape[1]):
            reach = torch.maximum(face_level[:, slot, None] * reach_per_level, enter[:, slot, None])
            missed_by = torch.maximum(least_rise[:, slot, None] - self.rise, self.rise - most_rise[:, slot, None])
            torch.maximum(reach, missed_by.mul_(1e12), out=reach)  # a miss becomes a very distant hit
            packed = reach.view(torch.int32).bitwise_and_(~_SLOT_BITS).bitwise_or_(slot)
            nearest = packed if nearest is None else torch.minimum(nearest, packed, out=nearest)
        assert nearest is not None

        slots = (nearest & _SLOT_BITS).long()
        return torch.maximum(face_level.gather(1, slots) * reach_per_level, enter.gather(1, slots)), slots

    def _nearest_slope(self) -> tuple[Tensor, Tensor]:
        """Each pixel's reach to a sloping ceiling, very large where it meets none, and which one; both [B, H, W]."""
        x, y, z = self.slopes[..., None, None].unbind(2)  # each [B, 2, 1, 1]
        inverse_reaches = x * self.lon.cos() + y * self.lon.sin() + z * self.rise
        inverse_reach, which = inverse_reaches.max(dim=1)
        return 1 / inverse_reach.clamp(min=1e-6), which

    def _floor_shadow(self) -> Tensor:
        """Worked out on every second row and every fourth column of the lower half, then enlarged."""
        downward_rise = self.rise[len(self.rise) // 2 :]
        floor_reach = (self.floor_level / downward_rise)[:, None, ::2]  # [B, 1, H/4, 1]
        casts_shadow = self.crossed & (self.bottom < self.floor_level + 0.8) & (self.top > self.floor_level + 0.2)
        enter = self.enter.where(casts_shadow, _FAR)[:, :, None, ::4]  # [B, K, 1, W/4]
        leave = self.leave[:, :, None, ::4]
        from_edge = torch.minimum(floor_reach - enter, leave - floor_reach).nan_to_num(-1)
        shadow = (3 * from_edge.amax(dim=1, keepdim=True) + 0.45).clamp(0, 1)
        return F.interpolate(shadow, scale_factor=(2, 4), mode="bilinear")[:, 0]
