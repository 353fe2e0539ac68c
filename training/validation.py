"""Scoring a model while it trains, with curves and pictures for TensorBoard."""

from collections.abc import Sequence

import torch
from torch.utils.tensorboard import SummaryWriter

from panoexport import models
from panoexport.runtime import Engine, Picture, progress, writers
from panoexport.runtime.evaluation import checks

from . import evaluation
from .data.entries import Entry

_MOST, _PICTURES = 400, 3


def validate(
    model: models.Model, entries: Sequence[Entry | int], device: torch.device, board: SummaryWriter, step: int
) -> float:
    """The error that decides which checkpoint is best: AbsRel plus the 3D IoU that is missing."""
    card, scores = model.card(), []
    engine, some = (Engine(models.TorchBackend(model.network, card, device)), entries[:: -(-len(entries) // _MOST)])
    for n, (sample, scene) in enumerate(
        evaluation.predictions(engine, some, card.input_size, device, skip_broken=True)
    ):
        scores.append(evaluation.score(sample, scene, checks.usual_alignment(card)))
        if n < _PICTURES:
            prediction = writers.Prediction(scene, Picture(sample.image.permute(1, 2, 0).cpu().numpy()))
            board.add_image(f"validation/{n}", writers.preview.draw(prediction)[::2, ::2], step, dataformats="HWC")
    means = evaluation.means(scores)
    for name, value in means.items():
        board.add_scalar(f"validation/{name}", value, step)
    shown = ", ".join(f"{name} {means[name]:.4f}" for name in ("abs_rel", "iou_2d", "iou_3d") if name in means)
    progress.log.info("Step %d: %s", step, shown)
    return means.get("abs_rel", 0) + 1 - means.get("iou_3d", 1)
