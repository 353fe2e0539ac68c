"""Each network's training loss, as named terms that are summed."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from panoexport.runtime.geometry import sphere

from .data.samples import Batch

Terms = dict[str, Tensor]


def _known_mean(errors: Tensor) -> Tensor:
    """The mean of the errors whose label is known, that is, not NaN."""
    known = ~errors.isnan()
    return torch.where(known, errors, 0).abs().sum() / known.sum().clamp(min=1)


def _edges(errors: Tensor) -> Tensor:
    """Differences between known neighbours, on grids thinned by 1, 2, 4 and 8 along both axes."""
    grids = [errors[..., ::step, ::step] for step in (1, 2, 4, 8)]
    return torch.stack([_known_mean(grid.diff(dim=axis)) for grid in grids for axis in (-1, -2)]).sum()


def _horizons(batch: Batch, width: int) -> Tensor:
    """[B, width] true wall distances; NaN for a sample with no layout."""
    rows = [np.full(width, np.nan) if plan is None else sphere.wall_distances(plan, width) for plan in batch.corners]
    return batch.image.new_tensor(np.stack(rows))


def _boundary_angles(batch: Batch, width: int) -> Tensor:
    """[B, 2, width] radians from the horizon up to the ceiling line and down to the floor line."""
    horizon = _horizons(batch, width)
    return torch.stack([batch.ratio / horizon, 1 / horizon], dim=1).atan()


def scale_and_shift(outputs: Terms, batch: Batch) -> Terms:
    """EGformer: L1 and gradient terms after each image's least-squares scale and shift."""
    predicted, known = outputs["depth"], ~batch.depth.isnan()
    target = (batch.depth / 8).nan_to_num()

    def mean(values: Tensor) -> Tensor:
        axes = 1, 2, 3
        return (values * known).sum(axes, keepdim=True) / known.sum(axes, keepdim=True).clamp(min=1)

    centred = predicted - mean(predicted)
    scale = mean(centred * (target - mean(target))) / mean(centred**2).clamp(min=1e-12)
    errors = torch.where(known, scale * centred + mean(target) - target, torch.nan)
    return {"depth": _known_mean(errors) / 2, "gradient": 0.5 * _edges(errors)}


def berhu(outputs: Terms, batch: Batch) -> Terms:
    """PanoFormer: reverse Huber on metres, and on the size of the Sobel response along each axis."""

    def penalty(errors: Tensor, known: Tensor) -> Tensor:
        size = errors.abs() * known
        knee = (0.2 * size.detach().max()).clamp(min=1e-6)
        return torch.where(size <= knee, size, (size**2 + knee**2) / (2 * knee)).sum() / known.sum().clamp(min=1)

    predicted, known, target = outputs["depth"], ~batch.depth.isnan(), batch.depth.nan_to_num()
    sobel = predicted.new_tensor([[1, 0, -1], [2, 0, -2], [1, 0, -1]])
    kernels = torch.stack([sobel, sobel.T])[:, None]
    slopes = F.conv2d(predicted, kernels).abs() - F.conv2d(target, kernels).abs()
    whole = F.max_pool2d((~known).float(), 3, stride=1) == 0
    return {
        "depth": penalty(predicted - target, known),
        "gradient": penalty(slopes[:, :1], whole) + penalty(slopes[:, 1:], whole),
    }


def wall_shape(horizon: Tensor, true_horizon: Tensor) -> tuple[Tensor, Tensor]:
    """LGT-Net's normal and gradient losses, on the directions from each floor point to the next."""
    heading = horizon.new_tensor(sphere.headings(sphere.longitudes(horizon.shape[1])))
    points = torch.stack([horizon, true_horizon])[..., None] * heading
    tangent = F.normalize(points.roll(-1, dims=2) - points, dim=-1)
    turning = (tangent.roll(1, dims=2) - tangent.roll(-1, dims=2))[..., 0]
    return 1 - (tangent[0] * tangent[1]).sum(dim=-1).mean(), F.l1_loss(turning[0], turning[1])


def lgtnet(outputs: Terms, batch: Batch) -> Terms:
    horizon = _horizons(batch, outputs["horizon"].shape[1])
    normal, gradient = wall_shape(outputs["horizon"], horizon)
    return {
        "depth": 0.9 * F.l1_loss(outputs["horizon"], horizon),
        "ratio": 0.1 * F.l1_loss(outputs["ratio"], batch.ratio),
        "normal": 0.1 * normal,
        "gradient": 0.1 * gradient,
    }


def wall_mask(batch: Batch) -> Tensor:
    """[B, 1, H, W]: one between the visible ceiling and floor lines."""
    height, width = batch.image.shape[2:]
    ceiling, floor = _boundary_angles(batch, width)[:, :, None, None].unbind(1)
    lat = batch.image.new_tensor(sphere.latitudes(height))[:, None]
    return ((lat <= ceiling) & (lat > -floor)).float()


def dopnet(outputs: Terms, batch: Batch) -> Terms:
    mask = wall_mask(batch)
    logits = F.interpolate(outputs["segmentation"], size=mask.shape[2:], mode="bilinear")
    segmentation = F.binary_cross_entropy_with_logits(logits, mask, weight=0.8 + 0.2 * mask)
    return {**lgtnet(outputs, batch), "segmentation": 0.75 * segmentation}


def led2net(outputs: Terms, batch: Batch) -> Terms:
    horizon = _horizons(batch, outputs["horizon"].shape[1])
    return {
        "floor": 1.6 * F.l1_loss(outputs["horizon"], horizon),
        "ceiling": 1.6 * F.l1_loss(outputs["ceiling_horizon"] * batch.ratio, horizon),
    }


def horizonnet(outputs: Terms, batch: Batch) -> Terms:
    width = outputs["cor"].shape[-1]
    heading, closeness = sphere.headings(sphere.longitudes(width)), []
    for plan in batch.corners:
        assert plan is not None
        visible = (plan / np.linalg.norm(plan, axis=1, keepdims=True))[sphere.in_view(plan)]
        nearest = np.arccos((heading @ visible.T).max(axis=1, initial=-1).clip(-1, 1))
        closeness.append(0.96 ** (nearest * 1024 / (2 * np.pi)))
    corners = batch.image.new_tensor(np.stack(closeness))[:, None]
    downwards = _boundary_angles(batch, width) * batch.image.new_tensor([[-1], [1]])
    return {
        "boundary": F.l1_loss(outputs["bon"], downwards),
        "corner": F.binary_cross_entropy_with_logits(outputs["cor"], corners),
    }


def panolite(outputs: Terms, batch: Batch) -> Terms:
    """L1 on logarithms, in camera heights. A sample needs only one kind of label."""
    width = outputs["horizon"].shape[1]
    depth = outputs["depth"].log() - (batch.depth / batch.camera_height).log()
    horizon = outputs["horizon"].log() - _horizons(batch, width).log()
    return {
        "depth": _known_mean(depth),
        "gradient": 0.25 * _edges(depth),
        "boundary": 3 * _known_mean(outputs["boundary_angles"] - _boundary_angles(batch, width)),
        "horizon": 0.5 * _known_mean(horizon) + _known_mean(horizon - horizon.roll(4, dims=1)),
        "ratio": 0.3 * _known_mean(outputs["ratio"].log() - batch.ratio.log()),
    }
