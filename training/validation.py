"""Scoring a model while it trains, with curves and pictures for TensorBoard."""

import math
from collections.abc import Sequence

import torch
from torch.utils.tensorboard import SummaryWriter

from panoexport import models
from panoexport.runtime import Engine, Picture, progress, writers
from panoexport.runtime.evaluation import checks, metrics

from . import evaluation
from .data.entries import Entry

_MOST_SCORED, _SHOWN = 400, 3


def validate(
    model: models.Model, entries: Sequence[Entry | int], device: torch.device, board: SummaryWriter, step: int
) -> float:
    """The error that decides which checkpoint is best."""
    card = model.card()
    engine = Engine(models.TorchBackend(model.network, card, device))
    evenly_spread = entries[:: math.ceil(len(entries) / _MOST_SCORED)]
    pairs = evaluation.predictions(engine, evenly_spread, card.input_size, device, skip_broken=True)
    scores = []
    for n, (sample, scene) in enumerate(pairs):
        scores.append(evaluation.score(sample, scene, checks.usual_alignment(card)))
        if n < _SHOWN:
            drawn = writers.preview.draw(writers.Prediction(scene, Picture(sample.pixels())))
            board.add_image(f"validation/{n}", drawn[::2, ::2], step, dataformats="HWC")
    means = evaluation.means(scores)
    for name, value in means.items():
        board.add_scalar(f"validation/{name}", value, step)
    shown = ", ".join(f"{name} {means[name]:.4f}" for name in ("abs_rel", "iou_2d", "iou_3d") if name in means)
    progress.log.info("Step %d: %s", step, shown)
    return metrics.overall_error(means)
