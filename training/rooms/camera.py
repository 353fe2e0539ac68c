"""From plans to labelled photographs."""

from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ..data.samples import Sample
from ..data.warping import ray_table, warp
from .lighting import Lighting
from .raycast import Caster
from .shading import Shader
from .views import Plan

#: Pictures are shaded at this many times their size, against jagged edges.
_OVERSAMPLE = 2


def _stack(lightings: Sequence[Lighting], device: torch.device) -> SimpleNamespace:
    """Each field over the batch. A single number becomes [B, 1, 1, 1]."""
    stacked = {}
    for name, values in zip(Lighting._fields, zip(*lightings)):
        field = torch.tensor(np.array(values), dtype=torch.float32, device=device)
        stacked[name] = field.view(-1, 1, 1, 1) if field.ndim == 1 else field
    return SimpleNamespace(**stacked)


def _develop(radiance: Tensor) -> Tensor:
    """Linear light to display values in [0, 1]: highlights roll off, and the gamma is two."""
    rolled_off = 1.08 * radiance / (radiance.square() + 1).sqrt_()
    return rolled_off.clamp_(0, 1).sqrt_()


def _open_sky(depth: Tensor, plans: Sequence[Plan]) -> Tensor:
    """Level [B, 1, H, W] depth, made infinite where it ends on a sky."""
    level = depth * ray_table(depth.shape[2], depth.device)[2]
    sky_level = depth.new_tensor([plan.sky_level for plan in plans]).view(-1, 1, 1, 1)
    return depth.masked_fill(level > sky_level - 1e-4, torch.inf)


def render(plans: Sequence[Plan], height: int, device: torch.device, tilt_deg: float = 0) -> list[Sample]:
    """Photograph rooms at [height, 2 * height].

    With `tilt_deg`, each camera leans by up to that much. Depth then follows the picture, to a quarter
    of a pixel, and the layout stays in the level frame. Without it both labels are exact.
    """
    tables = [torch.from_numpy(plan.solids) for plan in plans]
    solids = torch.nn.utils.rnn.pad_sequence(tables, batch_first=True).to(device)  # [B, S, len(FIELDS)]
    slopes = solids.new_tensor(np.stack([plan.slopes for plan in plans]))
    lighting = _stack([plan.lighting for plan in plans], device)

    rays = ray_table(_OVERSAMPLE * height, device)
    hits = Caster(solids, slopes, _OVERSAMPLE * height).hits()
    depth = hits.reach[:, None] / rays[0].hypot(rays[1])
    picture = _develop(Shader(solids, hits, depth * rays, lighting).radiance())

    if tilt_deg:
        leans = solids.new_tensor(np.stack([plan.lean(tilt_deg) for plan in plans]))
        picture, depth = warp(picture, _open_sky(depth, plans), leans, height)
    else:
        depth = _open_sky(Caster(solids, slopes, height).depth()[:, None], plans)
    image = F.avg_pool2d(picture, _OVERSAMPLE).mul_(255).round_().byte()
    return [
        Sample(
            name=f"room-{plan.seed}",
            image=image[n],
            depth=depth[n],
            corners=plan.corners / plan.camera_height,
            ratio=plan.room_height / plan.camera_height - 1,
            camera_height=plan.camera_height,
        )
        for n, plan in enumerate(plans)
    ]
