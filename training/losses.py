"""Each network's training loss, as named terms that are summed."""

from dataclasses import replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from panoexport.runtime.card import DepthKind
from panoexport.runtime.geometry import sphere

from .data.samples import Batch

Terms = dict[str, Tensor]
_ERROR_WEIGHT = 0.02


def _masked_mean(values: Tensor, known: Tensor) -> Tensor:
    return torch.where(known, values, 0).sum() / known.sum().clamp(min=1)


def _known_l1(errors: Tensor) -> Tensor:
    """The mean size of the errors whose label is known, that is, finite."""
    known = errors.isfinite()
    return _masked_mean(torch.where(known, errors, 0).abs(), known)


def _edges(errors: Tensor) -> Tensor:
    """Differences between known neighbours, on grids thinned by 1, 2, 4 and 8 along both axes."""
    grids = [errors[..., ::step, ::step] for step in (1, 2, 4, 8)]
    return torch.stack([_known_l1(grid.diff(dim=axis)) for grid in grids for axis in (-1, -2)]).sum()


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
    predicted, known = outputs["depth"], batch.depth.isfinite()
    target = torch.where(known, batch.depth / 8, 0)

    def mean(values: Tensor) -> Tensor:
        axes = 1, 2, 3
        return (values * known).sum(axes, keepdim=True) / known.sum(axes, keepdim=True).clamp(min=1)

    centred = predicted - mean(predicted)
    scale = mean(centred * (target - mean(target))) / mean(centred**2).clamp(min=1e-12)
    errors = torch.where(known, scale * centred + mean(target) - target, torch.nan)
    return {"depth": _known_l1(errors) / 2, "gradient": 0.5 * _edges(errors)}


def berhu(outputs: Terms, batch: Batch) -> Terms:
    """PanoFormer: reverse Huber on metres, and on the size of the Sobel response along each axis."""

    def penalty(errors: Tensor, known: Tensor) -> Tensor:
        size = errors.abs() * known
        knee = (0.2 * size.detach().max()).clamp(min=1e-6)
        return _masked_mean(torch.where(size <= knee, size, (size**2 + knee**2) / (2 * knee)), known)

    predicted, known = outputs["depth"], batch.depth.isfinite()
    target = torch.where(known, batch.depth, 0)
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


def _corner_closeness(plan: NDArray | None, width: int) -> NDArray:
    """[width]: 1 at a visible corner, falling by 4% with each 1024th of a turn from it; NaN with no layout."""
    if plan is None:
        return np.full(width, np.nan)
    visible = plan[sphere.in_view(plan)]
    directions = visible / np.linalg.norm(visible, axis=1, keepdims=True)
    cosines = sphere.headings(sphere.longitudes(width)) @ directions.T
    angle_to_nearest = np.arccos(cosines.max(axis=1, initial=-1).clip(-1, 1))
    return 0.96 ** (angle_to_nearest * 1024 / (2 * np.pi))


def horizonnet(outputs: Terms, batch: Batch) -> Terms:
    width = outputs["bon"].shape[-1]
    downwards = _boundary_angles(batch, width) * batch.image.new_tensor([[-1], [1]])
    terms = {"boundary": _known_l1(outputs["bon"] - downwards)}
    if "cor" in outputs:
        closeness = batch.image.new_tensor(np.stack([_corner_closeness(plan, width) for plan in batch.corners]))
        entropy = F.binary_cross_entropy_with_logits(outputs["cor"][:, 0], closeness.nan_to_num(), reduction="none")
        terms["corner"] = _masked_mean(entropy, closeness.isfinite())
    return terms


def laplace(expected_error: Tensor, log_errors: Tensor) -> Tensor:
    """The negative log likelihood of errors in log depth, under Laplace distributions of the predicted scale.

    It is least where that scale is the mean absolute error. The errors are detached, so that the network cannot gain
    by giving up on hard pixels. They are capped at one, which is also what open sky, at infinity, counts as.
    """
    known = ~log_errors.isnan()
    size = log_errors.detach().abs().clamp(max=1).nan_to_num()
    return _masked_mean(size / expected_error + expected_error.log(), known)


def room_heads(outputs: Terms, batch: Batch) -> Terms:
    """panolite and panobase: L1 on logarithms, in camera heights. A sample needs only one kind of label."""
    width = outputs["horizon"].shape[1]
    depth_errors = outputs["depth"].log() - (batch.depth / batch.camera_height).log()
    horizon_errors = outputs["horizon"].log() - _horizons(batch, width).log()
    wall_direction_errors = horizon_errors - horizon_errors.roll(4, dims=1)
    terms = {
        "depth": _known_l1(depth_errors),
        "gradient": 0.25 * _edges(depth_errors),
        "boundary": 3 * _known_l1(outputs["boundary_angles"] - _boundary_angles(batch, width)),
        "horizon": 0.5 * _known_l1(horizon_errors) + _known_l1(wall_direction_errors),
        "ratio": 0.3 * _known_l1(outputs["ratio"].log() - batch.ratio.log()),
    }
    if "depth_error" in outputs:
        terms["depth_error"] = _ERROR_WEIGHT * laplace(outputs["depth_error"], depth_errors)
    return terms


def _depth_terms(outputs: Terms, batch: Batch, depth_kind: DepthKind) -> Terms:
    size = batch.depth.shape[2:]
    depth = F.interpolate(outputs["depth"], size, mode="bilinear")
    if depth_kind == DepthKind.RELATIVE:
        return scale_and_shift({"depth": depth}, batch)
    if depth_kind == DepthKind.INVERSE:
        return scale_and_shift({"depth": depth}, replace(batch, depth=8 / batch.depth))
    target = batch.depth / batch.camera_height if depth_kind == DepthKind.CAMERA_HEIGHTS else batch.depth
    terms = berhu({"depth": depth}, replace(batch, depth=target))
    if "depth_error" in outputs:
        expected_error = F.interpolate(outputs["depth_error"], size, mode="bilinear").clamp(min=1e-3)
        terms["depth_error"] = _ERROR_WEIGHT * laplace(expected_error, depth.clamp(min=1e-3).log() - target.log())
    return terms


def by_outputs(outputs: Terms, batch: Batch, depth_kind: DepthKind | None) -> Terms:
    """For a network without a recipe of its own: the usual loss for each output that it has."""
    terms = _depth_terms(outputs, batch, depth_kind) if depth_kind else {}
    if "horizon" in outputs:
        terms["horizon"] = _known_l1(outputs["horizon"] - _horizons(batch, outputs["horizon"].shape[1]))
        terms["ratio"] = _known_l1(outputs["ratio"] - batch.ratio)
    if "bon" in outputs:
        terms |= horizonnet(outputs, batch)
    return terms
