"""Start-up, frame sizes, batches, folders, video, geometry and memory, all with the built-in model.

python benchmarks/serving.py
"""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import psutil
from common import HAS_GPU, bench, command, median_ms, python, table

from panoexport.runtime import Engine, backends, read_picture
from panoexport.runtime.evaluation import checks
from panoexport.runtime.geometry import floor, sphere

ROOM = read_picture(checks.ROOMS[0])
Rows = Iterator[tuple[Any, ...]]


def build(folder: Path, name: str, *options: object) -> Path:
    """An FP16 engine where one can run, or else the ONNX file."""
    source = Path(command("onnx", "panolite", "-o", folder / f"{name}.onnx", *options).stdout)
    return Path(command("trt", source, "--fp16", "-o", folder / f"{name}.engine").stdout) if HAS_GPU else source


def commands(model: Path, folder: Path) -> Rows:
    def best(run: Any, *arguments: object) -> tuple[float, str]:
        return min(run(*arguments).seconds for _ in range(5)), ""

    def predict(source: Path, *options: object) -> tuple[float, float]:
        return command("predict", model, source, "-o", folder / "out", "--camera-height", 1.5, *options)[:2]

    yield "`panoexport --help`", *best(command, "--help")
    yield "Importing the runtime", *best(python, "-c", "import panoexport.runtime")
    yield "`predict`, one 1024x512 picture", *predict(checks.ROOMS[0])
    (many := folder / "many").mkdir()
    for n in range(1000):
        cv2.imwrite(str(many / f"{n}.jpg"), np.roll(ROOM.pixels, n, axis=1))
    yield "`predict`, 1,000 pictures, levelled, every format", *predict(many)
    yield "the same with `--up level --save npy,json`", *predict(many, "--up", "level", "--save", "npy,json")
    frame = ROOM.at((1920, 960))
    for count in (200, 2000):
        writer = cv2.VideoWriter(str(path := folder / "walk.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 30, (1920, 960))
        for n in range(count):
            writer.write(np.roll(frame, n, axis=1))
        writer.release()
        yield f"`predict`, {count:,} frames of 1920x960 video", *predict(path)
    enlarge = "import cv2, sys; cv2.imwrite(sys.argv[2], cv2.resize(cv2.imread(sys.argv[1]), (16384, 8192)))"
    python("-c", enlarge, checks.ROOMS[0], folder / "huge.jpg")
    yield "`predict`, one 16384x8192 picture", *predict(folder / "huge.jpg")


def calls(model: Path, folder: Path) -> Rows:
    cases = [(f"{size} frame", model, ("--frame-size", size)) for size in ("1024x512", "3840x1920", "7680x3840")]
    cases.append(("3840x1920 frame, `--input-size`", build(folder, "resizing", "--input-size", "3840x1920"), ()))
    cases.append(
        ("Eight 1024x512 frames, `--batch 8`", build(folder, "eight", "--batch", 8), ("--frame-size", "1024x512"))
    )
    for label, path, options in [("At the network's size", model, ()), *cases]:
        report = bench(path, *options)
        yield label, *(report[f"{part}_ms"] for part in ("p50", "preprocess", "transfer", "network"))


def geometry(engine: Engine) -> Rows:
    scene, leaning = engine(ROOM, 1.5), sphere.rotation_about((1, 0, 0), 0.4)
    threads, depth = cv2.getNumThreads(), cv2.resize(scene.surface, (1024, 512))
    cv2.setNumThreads(1)
    yield "Levelling a 1024x512 frame", median_ms(partial(sphere.rotate, ROOM.pixels, leaning))
    yield "Scale and shift from the floor", median_ms(partial(floor.fit_floor, depth))
    for shape in ("free", "manhattan", "cuboid"):
        yield f"Corners, {shape}", median_ms(partial(scene.layout_as, shape))
    yield "Laser scan", median_ms(scene.laser_scan)
    cv2.setNumThreads(threads)


def growth(engine: Engine) -> Rows:
    def used() -> np.ndarray:
        return np.array([psutil.Process().memory_info().rss, backends.cuda.gpu(0).used_bytes() if HAS_GPU else 0]) / 1e6

    for count in (200, 10_000):
        before = used()
        for _ in range(count):
            engine(ROOM.pixels, 1.5).layout_as("free")
    host, device = used() - before
    yield "10,000 calls", float(host), float(device) if HAS_GPU else None


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model = build(folder, "native")
        table(["Command", "Seconds", "Peak, MB"], commands(model, folder))
        table(["`Engine` call", "Whole, ms", "Preprocess", "Transfer", "Network"], calls(model, folder))
        with Engine(model) as engine:
            table(["Step, on one core", "ms"], geometry(engine))
            table(["Memory growth over", "Host, MB", "GPU, MB"], growth(engine))


if __name__ == "__main__":
    main()
