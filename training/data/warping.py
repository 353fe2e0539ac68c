"""Resampling batches of panoramas in torch, on any device."""

import math
from functools import cache

import torch
from torch import Tensor
from torch.nn import functional as F

from panoexport.models.layers import common
from panoexport.runtime.geometry import sphere


@cache
def ray_table(height: int, device: torch.device) -> Tensor:
    """[3, H, 2H] unit vectors through the pixel centres."""
    return torch.tensor(sphere.rays(height), device=device).permute(2, 0, 1).contiguous()


def warp(image: Tensor, depth: Tensor, matrices: Tensor, depth_height: int) -> tuple[Tensor, Tensor]:
    """The scene whose point p is the given scene's `matrix @ p`, for [B, 3, 3] matrices.

    The picture is read bilinearly and keeps its size. Depth takes the nearest value, so that it never
    blends two surfaces, and comes back with `depth_height` rows.
    """

    def read(maps: Tensor, height: int, mode: str) -> tuple[Tensor, Tensor]:
        source = (matrices @ ray_table(height, maps.device).flatten(1)).unflatten(2, (height, -1))
        return common.look_up(maps, source, mode), source

    warped_image, _ = read(image, image.shape[2], "bilinear")
    old_depth, source = read(depth, depth_height, "nearest")
    stretch = source.square().sum(dim=1, keepdim=True).sqrt()  # how much longer each ray is in the given scene
    return warped_image, old_depth / stretch


def soften(maps: Tensor, radius: int) -> Tensor:
    """Blur [B, C, H, W] over about `radius` pixels, across the seam."""
    factor = 2 ** int(math.log2(radius))
    return common.stretch_columns(F.avg_pool2d(maps, factor), factor, rows=factor)
