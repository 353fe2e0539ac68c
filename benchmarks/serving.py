"""What an `Engine` call costs around the network: start-up, the host's work, frame sizes and memory.

python benchmarks/serving.py [--exports]

With --exports it also exports, and where there is a GPU builds, the forms that resize in the graph and take a batch.
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import psutil
from common import HAS_GPU, bench, command, python, table
from numpy.typing import NDArray

from panoexport.runtime import Card, Engine, backends, read_picture
from panoexport.runtime.evaluation import checks
from panoexport.runtime.geometry import sphere

ROOM = read_picture(checks.ROOMS[0])
LEANING = sphere.rotation_about((0.6, 0.8, 0), 0.4)
Rows = Iterator[tuple[Any, ...]]


class Recorded(backends.Backend):
    """Copies frames in and stored outputs out, as a GPU back end does, so that only the host's work is left."""

    library = "a recording"

    def __init__(self, card: Card, outputs: backends.Outputs) -> None:
        self.card, self._outputs = card, outputs

    def submit(self, frames: Sequence[backends.Frame], rotations: Sequence[NDArray]) -> Callable[[], backends.Outputs]:
        backends.host_inputs(self.card, frames, rotations)
        return lambda: {name: value.copy() for name, value in self._outputs.items()}


def recorded_engines() -> tuple[Engine, Engine]:
    """The built-in model, and a 1024x512 network with relative depth, as EGformer is."""
    with Engine("panolite", "cpu") as engine:
        outputs = engine.raw(ROOM)
    relative = 0.3 * cv2.resize(outputs["depth"][0, 0], (1024, 512)) + 0.1
    large = Card("relative", (1024, 512), "area", {"depth": "relative"}, "")
    return Engine(Recorded(engine.card, outputs)), Engine(Recorded(large, {"depth": relative[None, None]}))


def processor_ms(work: Callable[[], object]) -> float:
    """The median of this thread's processor time, which other programs disturb less than they do the clock."""
    stamps = [time.thread_time()]
    for _ in range(41):
        work()
        stamps.append(time.thread_time())
    return 1000 * float(np.median(np.diff(stamps)[1:]))


def host_work(small: Engine, large: Engine) -> Rows:
    level, tilted = ROOM.pixels, sphere.rotate(ROOM.pixels, LEANING)
    unchecked, stated = processor_ms(lambda: small.raw(level)), processor_ms(lambda: small(level, up="level"))
    yield "A 1024x512 frame, unchecked", unchecked, ""
    yield "Added by the checks for a blind frame or no room", stated - unchecked, 0.3
    yield "Added by checking that it is level", processor_ms(lambda: small(level)) - stated, 1
    told = processor_ms(lambda: small(tilted, up=LEANING[2]))
    yield "Added by finding up at a tilt of 23°", processor_ms(lambda: small(tilted)) - told, 8
    tracker = small.tracker(1.5)
    yield "Added by tracking that up instead", processor_ms(lambda: tracker(tilted)) - told, ""
    yield "Tilted and tracked, to a filtered scan", processor_ms(lambda: tracker(tilted).laser_scan()), ""
    yield "Tilted and tracked, to a filtered layout", processor_ms(lambda: tracker(tilted).layout), ""
    mask = np.repeat(np.arange(512)[:, None] < 400, 1024, axis=1)
    yield "Added by a mask", processor_ms(lambda: small(level, up="level", mask=mask)) - stated, ""

    scene = partial(large, tilted, 1.5, up=LEANING[2])
    assert scene().metric
    yield "Tilted, up stated, 1024x512 relative depth, to `points()`", processor_ms(lambda: scene().points()), 6
    yield "The same, to `laser_scan()`", processor_ms(lambda: scene().laser_scan()), ""
    for width in (1920, 3840):
        frame = cv2.resize(level, (width, width // 2))
        for label, up in [("up stated", "level"), ("checked", None)]:
            yield f"A {width}x{width // 2} frame, {label}", processor_ms(partial(small, frame, up=up)), ""


def start_up() -> Rows:
    yield "`panoexport --help`", min(command("--help").seconds for _ in range(3))
    yield "Importing the runtime", min(python("-c", "import panoexport.runtime").seconds for _ in range(3))


def build(folder: Path, name: str, *options: object) -> Path:
    """An FP16 engine where one can run, or else the ONNX file."""
    source = Path(command("onnx", "panolite", "-o", folder / f"{name}.onnx", *options).stdout)
    return Path(command("trt", source, "--fp16", "-o", folder / f"{name}.engine").stdout) if HAS_GPU else source


def calls(model: Path | str, folder: Path, exports: bool) -> Rows:
    cases = [(f"{size} frame", model, ("--frame-size", size)) for size in ("1024x512", "3840x1920")]
    if exports:
        cases.append(("3840x1920 frame, `--input-size`", build(folder, "resizing", "--input-size", "3840x1920"), ()))
        cases.append(("Eight 1024x512 frames", build(folder, "eight", "--batch", 8), ("--frame-size", "1024x512")))
    for label, path, options in cases:
        report = bench(path, "--runs", 50, *options)
        yield label, *(report[f"{part}_ms"] for part in ("p50", "stated_up_p50", "preprocess", "transfer", "network"))


def growth(engine: Engine, frames: int) -> Rows:
    def used() -> NDArray:
        return np.array([psutil.Process().memory_info().rss, backends.cuda.gpu(0).used_bytes() if HAS_GPU else 0]) / 1e6

    tracker = engine.tracker(1.5)
    for count in (200, frames):
        before = used()
        for _ in range(count):
            tracker(ROOM.pixels).laser_scan()
    host, device = used() - before
    yield f"{frames:,} tracked frames", float(host), float(device) if HAS_GPU else None


def main(exports: bool) -> None:
    table(["Start-up", "Seconds"], start_up())
    with tempfile.TemporaryDirectory() as name:
        model = build(Path(name), "native") if exports else "panolite"
        headers = ["`Engine` call", "Whole, ms", "With up stated", "Preprocess", "Transfer", "Network"]
        table(headers, calls(model, Path(name), exports))
        with Engine(model) if exports else recorded_engines()[0] as engine:
            table(["Memory growth over", "Host, MB", "GPU, MB"], growth(engine, 10_000 if exports else 3000))
    cv2.setNumThreads(1)
    table(["The host's work on one core, without the network", "ms", "Goal"], host_work(*recorded_engines()))


if __name__ == "__main__":
    main("--exports" in sys.argv[1:])
