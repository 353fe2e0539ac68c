"""A labelled panorama, alone and in batches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from panoexport.runtime.geometry import floor


@dataclass(frozen=True)
class Sample:
    """One picture and whichever labels it has.

    Attributes:
        image: [3, H, W] uint8 RGB.
        depth: [1, H, W] float32 metres along the ray, NaN where invalid, and infinite on open sky.
        corners: [N, 2] floor plan in camera heights, anticlockwise.
        ratio: the ceiling's height above the camera, in camera heights.
        camera_height: in metres.
    """

    name: str
    image: Tensor
    depth: Tensor | None = None
    corners: NDArray | None = None
    ratio: float = np.nan
    camera_height: float = np.nan

    def with_camera_height(self) -> "Sample":
        """The same sample. If it states no camera height, that is measured from its depth, where a floor shows."""
        if self.depth is None or not np.isnan(self.camera_height):
            return self
        fit = floor.fit_floor(self.depth[0].cpu().numpy(), shifted=False)
        return self if fit is None else replace(self, camera_height=1 / fit[0])

    def pixels(self) -> NDArray:
        """[H, W, 3] uint8 RGB on the host."""
        return np.ascontiguousarray(self.image.permute(1, 2, 0).cpu().numpy())


@dataclass(frozen=True)
class Batch:
    """Samples stacked, with `image` as float32 in [0, 1]. Labels that a sample lacks are NaN or None."""

    image: Tensor
    depth: Tensor
    corners: list[NDArray | None]
    ratio: Tensor  # [B, 1]
    camera_height: Tensor  # [B, 1, 1, 1]

    @classmethod
    def of(cls, samples: Sequence[Sample], device: torch.device) -> "Batch":
        image = torch.stack([sample.image.to(device) for sample in samples]) / 255
        unknown = torch.full_like(image[0, :1], torch.nan)
        return cls(
            image,
            torch.stack([unknown if sample.depth is None else sample.depth.to(device) for sample in samples]),
            [sample.corners for sample in samples],
            image.new_tensor([[sample.ratio] for sample in samples]),
            image.new_tensor([sample.camera_height for sample in samples]).view(-1, 1, 1, 1),
        )
