"""Scoring any form of a model on labelled pictures."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import torch

from panoexport.runtime import Engine, Layout, Scene, progress
from panoexport.runtime.card import DepthKind
from panoexport.runtime.evaluation import checks, metrics

from .data.entries import Entry
from .data.feed import feed
from .data.samples import Sample

#: The papers score at this size, so a smaller network's depth is enlarged to it.
_LABEL_SIZE = 1024, 512


def predictions(
    engine: Engine,
    entries: Sequence[Entry | int],
    size: tuple[int, int],
    device: torch.device,
    skip_broken: bool = False,
) -> Iterator[tuple[Sample, Scene]]:
    step = engine.card.batch
    groups = [list(range(n, min(n + step, len(entries)))) for n in range(0, len(entries), step)]
    for samples in feed(entries, groups, replace(engine.card, input_size=size), device, skip_broken=skip_broken):
        yield from zip(samples, engine([sample.image.permute(1, 2, 0).cpu().numpy() for sample in samples], up="level"))


def score(sample: Sample, scene: Scene, align: str, shape: str = "free") -> dict[str, float]:
    """The metrics that the sample's labels allow."""
    scores: dict[str, float] = {}
    if sample.depth is not None and "depth" in scene.outputs:
        true = sample.depth[0].cpu().numpy()
        depth = cv2.resize(scene.outputs["depth"][0], true.shape[::-1], interpolation=cv2.INTER_LINEAR)
        if align == "none" and scene.card.depth_kind == DepthKind.CAMERA_HEIGHTS:
            depth = depth * np.float32(sample.camera_height)
        if np.isfinite(depth).all():  # otherwise the label shows no floor to measure the camera's height from
            scores |= metrics.depth_metrics(depth, true, align)
    if sample.corners is not None and (layout := scene.layout_as(shape)) is not None:
        room = Layout(sample.corners, 1 + sample.ratio, 1, np.eye(3))
        scores |= metrics.iou(layout, room) | {"pixel_error": metrics.pixel_error(layout, room)}
        if len(room.corners) == 4 and (cuboid := scene.layout_as("cuboid")):
            scores["corner_error"] = metrics.corner_error(cuboid, room)
    return scores


def means(scores: Sequence[dict[str, float]]) -> dict[str, float]:
    """Every picture counts the same."""
    columns = defaultdict(list)
    for row in scores:
        for name, value in row.items():
            columns[name].append(value)
    return {name: float(np.mean(values)) for name, values in columns.items()}


def evaluate(
    engine: Engine, entries: Sequence[Entry | int], align: str | None = None, shape: str = "free"
) -> dict[str, Any]:
    """The papers' metrics, with the alignment that was used and how many pictures each kind rests on."""
    align = align or checks.usual_alignment(engine.card)
    pairs = progress.track(predictions(engine, entries, _LABEL_SIZE, torch.device("cpu")), "Scoring", len(entries))
    scores = [score(sample, scene, align, shape) for sample, scene in pairs]
    report: dict[str, Any] = {"architecture": engine.card.architecture, "pictures": len(scores)}
    if "depth" in engine.card.outputs:
        by_height = align == "none" and engine.card.depth_kind == DepthKind.CAMERA_HEIGHTS
        report["depth_pictures"] = sum("abs_rel" in row for row in scores)
        report["alignment"] = "none; scaled by the label's camera height" if by_height else align
    if engine.card.has_layout:
        report |= {"layout_pictures": sum("iou_2d" in row for row in scores), "shape": shape}
    return report | means(scores)
