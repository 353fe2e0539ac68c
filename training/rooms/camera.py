"""From plans to labelled photographs."""

from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np
import torch
from torch.nn import functional as F

from panoexport.runtime.geometry import sphere

from ..data.samples import Sample
from ..data.warping import ray_table, warp
from .lighting import Lighting
from .plans import Plan
from .raycast import Caster
from .shading import Shader

#: Pictures are shaded at this many times their size, against jagged edges.
_OVERSAMPLE = 2


def _stack(lightings: Sequence[Lighting], device: torch.device) -> SimpleNamespace:
    fields = [torch.tensor(np.array(field), dtype=torch.float32, device=device) for field in zip(*lightings)]
    fields = [field.view(-1, 1, 1, 1) if field.ndim == 1 else field for field in fields]
    return SimpleNamespace(**dict(zip(Lighting._fields, fields)))


def render(plans: Sequence[Plan], height: int, device: torch.device, tilt_deg: float = 0) -> list[Sample]:
    """Photograph rooms at [height, 2 * height].

    With `tilt_deg`, each camera leans by up to that much. Depth then follows the picture, to a quarter
    of a pixel, and the layout stays in the level frame. Without it both labels are exact.
    """
    tables = [torch.from_numpy(plan.solids) for plan in plans]
    solids = torch.nn.utils.rnn.pad_sequence(tables, batch_first=True).to(device)

    rays = ray_table(_OVERSAMPLE * height, device)
    hits = Caster(solids, _OVERSAMPLE * height).hits()
    depth = hits.reach[:, None] / rays[0].hypot(rays[1])
    radiance = Shader(solids, hits, depth * rays, _stack([plan.lighting for plan in plans], device)).radiance()
    picture = (1.08 * radiance / (radiance.square() + 1).sqrt_()).clamp_(0, 1).sqrt_()

    if tilt_deg:
        leans = [sphere.rotation_about((*plan.tilt, 0), np.radians(tilt_deg) / np.sqrt(2)) for plan in plans]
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
