"""How often up is found, refused or wrong at each tilt, and how long the whole look at a frame takes.

python benchmarks/finding_up.py FOLDER...

Each folder holds level panoramas, and gets its own rows. Rendered rooms come first.
"""

import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from common import table
from numpy.typing import NDArray

from panoexport.runtime import Picture, read_picture, screening
from panoexport.runtime.geometry import sphere
from panoexport.training.rooms import draw_plan, render

TILTS_DEG = [(0, 0), (2, 30), (30, 150), (150, 180)]
#: Panoramas that are published as level lean by up to about this much, so a smaller error cannot be told.
RIGHT_DEG = 4
ROOMS = 100


def outcomes(name: str, pictures: Sequence[NDArray]) -> Iterator[tuple[Any, ...]]:
    rng = np.random.default_rng(0)
    for low, high in TILTS_DEG:
        errors, times_ms = [], []
        for pixels in pictures:
            heading, yaw = rng.uniform(0, 2 * np.pi, 2)
            tilt = sphere.rotation_about((np.cos(heading), np.sin(heading), 0), np.radians(rng.uniform(low, high)))
            rotation = tilt @ sphere.rotation_about(sphere.UP, yaw)
            picture = Picture(sphere.rotate(pixels, rotation))

            started = time.thread_time()
            finding = screening.screen(picture, (128, 64), None)
            times_ms.append(1000 * (time.thread_time() - started))

            if finding.reason is None:
                errors.append(float(np.degrees(sphere.angle_between(finding.up, rotation[2]))))
        right = sum(error < RIGHT_DEG for error in errors)
        counted = right, len(pictures) - len(errors), len(errors) - right
        typical_ms, slow_ms = np.percentile(times_ms, [50, 90]).tolist()
        yield name, f"{low}° to {high}°", *counted, max(errors, default=0.0), typical_ms, slow_ms


def main(*folders: str) -> None:
    rendered = [render([draw_plan(seed)], 256, torch.device("cpu"))[0].pixels() for seed in range(ROOMS)]
    groups = {"Rendered": rendered}
    for folder in folders:
        groups[folder] = [read_picture(path).at((1024, 512)) for path in sorted(Path(folder).iterdir())]
    headers = ["Pictures", "Tilt", "Right", "Not usable", "Wrong", "Worst, °", "Median, ms", "90th percentile, ms"]
    table(headers, (row for name, pictures in groups.items() for row in outcomes(name, pictures)))


if __name__ == "__main__":
    main(*sys.argv[1:])
