"""Scoring any form of a model on labelled pictures."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from panoexport.runtime import Engine, Layout, Scene, progress
from panoexport.runtime.card import DepthKind
from panoexport.runtime.evaluation import checks, metrics

from .data.entries import Entry
from .data.feed import feed
from .data.samples import Sample
from .per_picture import PerPicture

Scores = dict[str, float]

#: The papers score at this size, so a smaller network's depth is enlarged to it.
_LABEL_SIZE = 1024, 512
#: The camera is turned by this to see whether the scan holds still. It is no multiple of any network's stride.
_TURN_DEG = 53


def _scenes(engine: Engine, pictures: list[NDArray]) -> list[Scene]:
    """The network's own answers. No picture is levelled or set aside as unusable, so every one is scored."""
    outputs = engine.raw(pictures)
    return [Scene(engine.card, {name: value[n] for name, value in outputs.items()}) for n in range(len(pictures))]


def predictions(
    engine: Engine,
    entries: Sequence[Entry | int],
    size: tuple[int, int],
    device: torch.device,
    skip_broken: bool = False,
) -> Iterator[tuple[Sample, Scene]]:
    """Each entry, with its labels at `size`, and what the network makes of it."""
    count, step = len(entries), engine.card.batch
    batches = [list(range(start, min(start + step, count))) for start in range(0, count, step)]
    for samples in feed(entries, batches, replace(engine.card, input_size=size), device, skip_broken=skip_broken):
        yield from zip(samples, _scenes(engine, [sample.pixels() for sample in samples]))


def _resized(output: NDArray, like: NDArray) -> NDArray:
    return cv2.resize(output[0], like.shape[::-1], interpolation=cv2.INTER_LINEAR)


def _depth_scores(sample: Sample, scene: Scene, align: str) -> Scores:
    if sample.depth is None or "depth" not in scene.outputs:
        return {}
    true = sample.depth[0].cpu().numpy()
    depth = _resized(scene.outputs["depth"], true)
    if scene.card.depth_kind == DepthKind.INVERSE:
        depth, align = 1 / metrics.aligned_map(depth, 1 / true, align), "none"
    elif scene.card.depth_kind == DepthKind.CAMERA_HEIGHTS and align == "none":
        if np.isnan(sample.camera_height):  # the label shows no floor to measure it from
            return {}
        depth = depth * np.float32(sample.camera_height)
    depth = metrics.aligned_map(depth, true, align)
    scores = metrics.depth_metrics(depth, true, "none") | metrics.horizon_metrics(depth, true)
    if "depth_error" in scene.outputs:
        scores |= metrics.error_metrics(depth, true, _resized(scene.outputs["depth_error"], true))
    return scores


def _layout_scores(sample: Sample, scene: Scene, shape: str) -> Scores:
    if sample.corners is None or (layout := scene.layout_as(shape)) is None:
        return {}
    room = Layout(sample.corners, 1 + sample.ratio, 1, np.eye(3))
    scores = metrics.iou(layout, room) | {"pixel_error": metrics.pixel_error(layout, room)}
    if len(room.corners) == 4 and (cuboid := scene.layout_as("cuboid")):
        scores["corner_error"] = metrics.corner_error(cuboid, room)
    return scores


def score(sample: Sample, scene: Scene, align: str, shape: str = "free") -> Scores:
    """The depth and layout metrics that the sample's labels allow."""
    return _depth_scores(sample, scene, align) | _layout_scores(sample, scene, shape)


def _ranges(scene: Scene, camera_height: float) -> NDArray | None:
    """[360] metres: the scan that a robot would get by default. None if the scene gives no metres."""
    measured = Scene(scene.card, scene.outputs, camera_height)
    return measured.laser_scan(beams=360).ranges if measured.metric else None


def _scan_scores(engine: Engine, sample: Sample, scene: Scene) -> Scores:
    """The scan against that of the depth label, and against itself once the camera has turned."""
    sample = sample.with_camera_height()
    if sample.depth is None or np.isnan(sample.camera_height):
        return {}
    depth = sample.depth.nan_to_num(nan=np.nan, posinf=np.nan).cpu().numpy()
    label_card = replace(engine.card, input_size=_LABEL_SIZE, outputs={"depth": DepthKind.METRES.value})
    true = _ranges(Scene(label_card, {"depth": depth}), sample.camera_height)
    predicted = _ranges(scene, sample.camera_height)
    if true is None or predicted is None:
        return {}
    # Turning left moves the picture to the right, and every obstacle to an earlier beam.
    turned_picture = np.roll(sample.pixels(), round(_TURN_DEG / 360 * _LABEL_SIZE[0]), axis=1)
    turned = _ranges(_scenes(engine, [turned_picture])[0], sample.camera_height)
    scores = metrics.scan_metrics(predicted, true)
    if turned is not None:
        scores["scan_moved"] = metrics.moved_share(predicted, np.roll(turned, _TURN_DEG))
    return scores


def means(scores: Sequence[Scores]) -> Scores:
    """Every picture counts the same."""
    columns = defaultdict(list)
    for row in scores:
        for name, value in row.items():
            columns[name].append(value)
    return {name: float(np.mean(values)) for name, values in columns.items()}


def evaluate(
    engine: Engine,
    entries: Sequence[Entry | int],
    align: str | None = None,
    shape: str = "free",
    per_picture: Path | None = None,
) -> dict[str, Any]:
    """The mean of each metric, with the alignment that was used and how many pictures each kind rests on.

    Args:
        per_picture: a CSV file for each picture's scores. A sheet of the worst pictures is written beside it.
    """
    card, align = engine.card, align or checks.usual_alignment(engine.card)
    details = PerPicture(per_picture) if per_picture else None
    pairs = predictions(engine, entries, _LABEL_SIZE, torch.device("cpu"))
    scores = []
    for sample, scene in progress.track(pairs, "Scoring", len(entries)):
        scores.append(score(sample, scene, align, shape) | _scan_scores(engine, sample, scene))
        if details:
            details.add(sample, scene, scores[-1])
    if details:
        details.write(shape)

    report: dict[str, Any] = {"architecture": card.architecture, "pictures": len(scores)}
    if "depth" in card.outputs:
        by_height = align == "none" and card.depth_kind == DepthKind.CAMERA_HEIGHTS
        report["depth_pictures"] = sum("abs_rel" in row for row in scores)
        report["alignment"] = "none; scaled by the label's camera height" if by_height else align
    if card.has_layout:
        report |= {"layout_pictures": sum("iou_2d" in row for row in scores), "shape": shape}
    return report | means(scores)
