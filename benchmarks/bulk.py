"""`predict` on a folder, with the built-in model: against the network alone, and against an earlier release.

python benchmarks/bulk.py [--baseline DIR] [--width 5760] [--memory 100000]
"""

import argparse
import os
import resource
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import cv2
import numpy as np
from common import bench, command, table

from panoexport.runtime.evaluation import checks

QUICK = "--up", "level", "--save", "npy,json"


def album(folder: Path, count: int, width: int) -> Path:
    """Hard links to 48 different pictures. Grain makes them as slow to decode as photographs are."""
    folder.mkdir()
    grain = np.random.default_rng(0).integers(0, 8, (width // 2, width, 1), np.uint8).repeat(3, axis=2)
    rooms = [cv2.add(cv2.resize(cv2.imread(str(path)), (width, width // 2)), grain) for path in checks.ROOMS]
    for n in range(count):
        if n < 48:
            cv2.imwrite(str(folder / f"{n}.jpg"), np.roll(rooms[n % len(rooms)], n * width // 48, axis=1))
        else:
            os.link(folder / f"{n % 48}.jpg", folder / f"{n}.jpg")
    return folder


def predict(pictures: Path, *options: object, again: bool = False) -> tuple[float, float, float]:
    """Milliseconds per picture by the clock and of CPU time, start-up included, and the peak memory in MB."""
    output, count = pictures.with_name("out"), len(os.listdir(pictures))
    if not again:
        shutil.rmtree(output, ignore_errors=True)
    cpu_before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    finished = command("predict", "panolite", pictures, "-o", output, "--camera-height", 1.5, *options)
    cpu_seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_before
    return 1000 * finished.seconds / count, 1000 * cpu_seconds / count, finished.peak_mb


def speeds(folder: Path, width: int, baseline: str | None) -> Iterator[tuple[Any, ...]]:
    count = 250 * 1024 // width
    few, many = album(folder / "few", count, width), album(folder / "many", 4 * count, width)
    ours = predict(few)
    yield f"{count} pictures, the default formats", *ours, ""
    if baseline:
        with mock.patch.dict(os.environ, PYTHONPATH=baseline):
            theirs = predict(few)
        yield "the same with the baseline", *theirs, f"{theirs[0] / ours[0]:.2f}x as long"
    network_ms = bench("panolite", "--runs", 100)["network_ms"]
    yield "The network alone, on every core", network_ms, "", "", ""
    quick = predict(many, *QUICK)
    yield f"{4 * count} pictures, `{' '.join(QUICK)}`", *quick, f"{quick[0] / network_ms:.2f}x the network"
    yield "the same again, all up to date", *predict(many, *QUICK, again=True), ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", help="a folder that holds an earlier release's `panoexport` package")
    parser.add_argument("--width", type=int, default=1024, help="of the pictures")
    parser.add_argument("--memory", type=int, metavar="N", help="instead, the peak memory for 1,000 pictures and for N")
    arguments = parser.parse_args()
    columns = ["ms per picture", "CPU ms per picture", "Peak, MB"]
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if arguments.memory:
            albums = {count: album(folder / str(count), count, 256) for count in (1000, arguments.memory)}
            table(["Pictures", *columns], ((n, *predict(path, "--save", "json")) for n, path in albums.items()))
        else:
            title = f"`predict`, {arguments.width}x{arguments.width // 2}"
            table([title, *columns, "Ratio"], speeds(folder, arguments.width, arguments.baseline))


if __name__ == "__main__":
    main()
