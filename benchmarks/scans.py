"""How far a scan can be trusted: its error, how still it holds, and how soon it shows someone.

python benchmarks/scans.py SAMPLES [MODEL]
"""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from common import table
from numpy.typing import NDArray

from panoexport.cli.common import open_model
from panoexport.runtime import Engine, Picture, Scene, read_picture
from panoexport.runtime.evaluation import metrics
from panoexport.training.data.labels import DepthFile
from panoexport.training.rooms import draw_plan, draw_room, paths, render

LEVEL_SAMPLES = [
    "matterport3d_depth/**/*.png",
    "matterportlayout/**/*.png",
    "layoutnet_dataset/**/*.png",
    "panoannotator/*.jpg",
    "realsee3d/*.jpg",
    "stanford_render/*",
    "hdri/*",
]
CPU = torch.device("cpu")
#: Frames in a sequence, and how many of the first are not scored while the filter fills.
FRAMES, WARM_UP = 32, 12
#: A picture, its depth in metres, and the camera's height.
Labelled = tuple[NDArray, NDArray, float]
Rows = Iterator[tuple[Any, ...]]


def percent(share: Any) -> str:
    return f"{np.mean(share):.1%}"


def true_ranges(engine: Engine, depth: NDArray, camera_height: float) -> NDArray:
    card = replace(engine.card, input_size=depth.shape[::-1], outputs={"depth": "metres"})
    return Scene(card, {"depth": depth[None]}, camera_height).laser_scan().ranges


def matterport(root: Path) -> list[Labelled]:
    """The sample at eight headings."""
    folder = root / "matterport3d_depth/demo/input"
    pixels = read_picture(folder / "matterport3d_rgb.png").pixels
    depth = DepthFile(folder / "matterport3d_depth.exr").read((1024, 512))
    return [(np.roll(pixels, shift, axis=1), np.roll(depth, shift, axis=1), 1.3) for shift in 131 * np.arange(8)]


def caution(engine: Engine, groups: dict[str, list[Labelled]]) -> Rows:
    for name, group in groups.items():
        true = np.concatenate([true_ranges(engine, depth, height) for _, depth, height in group])
        scenes = [engine(pixels, height, up="level") for pixels, _, height in group]
        for label, cautious in [("Not cautious", False), ("By default", True)]:
            ranges = np.concatenate([scene.laser_scan(cautious=cautious).ranges for scene in scenes])
            scores = metrics.scan_metrics(ranges, true)
            too_near = (ranges < true - 0.5)[np.isfinite(true)]
            yield name, label, scores["scan_error"], percent(scores["scan_too_far"]), percent(too_near)


def turning(engine: Engine, pictures: Sequence[NDArray]) -> Rows:
    """Real rooms, turned by 4 to 14 degrees a frame."""
    shifts = np.cumsum(np.random.default_rng(0).integers(11, 40, FRAMES))
    for label, smooth in [("Each frame alone", False), ("By default", True)]:
        stepped, strayed = [], []
        for pixels in pictures:
            scenes = engine.stream((np.roll(pixels, shift, axis=1) for shift in shifts), 1.5, smooth=smooth)
            ranges = [np.roll(scene.laser_scan(1024).ranges, shift) for scene, shift in zip(scenes, shifts)][WARM_UP:]
            stepped += [metrics.moved_share(before, after) for before, after in zip(ranges, ranges[1:])]
            strayed.append(metrics.moved_share(np.min(ranges, axis=0), np.max(ranges, axis=0)))
        yield label, percent(stepped), percent(strayed)


def moving(engine: Engine) -> Rows:
    """Rendered videos, scored against each frame's own depth."""
    for label, path in [("A robot drives and turns", paths.drive), ("Someone walks up", paths.meet_someone)]:
        true, ranges = [], {False: [], True: []}
        for seed in range(4):
            samples = render([frame.plan for frame in islice(path(draw_room(seed)), 10, 26)], 128, CPU)
            height = samples[0].camera_height
            true += [true_ranges(engine, sample.depth[0].numpy(), height) for sample in samples]
            frames = [Picture(sample.pixels(), time=n / paths.FPS) for n, sample in enumerate(samples)]
            for smooth, found in ranges.items():
                found += [scene.laser_scan().ranges for scene in engine.stream(frames, height, smooth=smooth)]
        lagging = np.array(ranges[True]) > np.array(ranges[False])
        for smooth, found in ranges.items():
            scores = metrics.scan_metrics(np.concatenate(found), np.concatenate(true))
            later = percent(lagging) if smooth else ""
            yield (
                label,
                "By default" if smooth else "Alone",
                scores["scan_error"],
                percent(scores["scan_too_far"]),
                later,
            )


def main(samples: str, model: str = "panolite") -> None:
    root = Path(samples)
    real = [read_picture(next(root.glob(pattern))).at((1024, 512)) for pattern in LEVEL_SAMPLES]
    rooms = [render([draw_plan(seed)], 256, CPU)[0] for seed in range(25)]
    rendered = [(sample.pixels(), sample.depth[0].numpy(), sample.camera_height) for sample in rooms]
    with open_model(model) as engine:
        headers = ["Pictures", "Scan", "Median error, m", "Near beams 0.5 m too far", "Beams 0.5 m too near"]
        table(headers, caution(engine, {"Matterport sample": matterport(root), "Rendered": rendered}))
        table(
            ["Beams that move by 0.5 m", "From one frame to the next", "At any time in 20 frames"],
            turning(engine, real),
        )
        table(["Video", "Scan", "Median error, m", "Near beams 0.5 m too far", "Beams that lag"], moving(engine))


if __name__ == "__main__":
    main(*sys.argv[1:])
