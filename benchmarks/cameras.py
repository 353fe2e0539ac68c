"""Reading pictures, stitching raw fisheye frames and surveying a folder, on one core.

python benchmarks/cameras.py [--accuracy]
"""

import argparse
import itertools
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from common import table
from numpy.typing import NDArray

from panoexport.runtime import Engine, InputError, Picture, read_picture
from panoexport.runtime.evaluation import checks
from panoexport.runtime.geometry import sphere
from panoexport.runtime.inputs import folders, pictures, simulation
from panoexport.runtime.inputs.fitting.lens_fit import fit_lenses
from panoexport.runtime.inputs.fitting.pair import stand_upright
from panoexport.runtime.inputs.lenses import Lenses

SIZES = (512, 256), (1024, 512)
ROOM = read_picture(checks.ROOMS[0]).pixels


def cpu_ms(work: Callable[[], object], runs: int) -> float:
    """The median CPU time, which other work on the machine hardly changes."""
    times = []
    for _ in range(runs + 1):
        started = time.process_time()
        work()
        times.append(time.process_time() - started)
    return 1000 * float(np.median(times[1:]))


def decoding() -> Iterator[list[Any]]:
    for width in (2048, 5376, 11008):
        grain = np.random.default_rng(0).integers(0, 8, (width // 2, width, 1), np.uint8).repeat(3, axis=2)
        data = cv2.imencode(".jpg", cv2.add(cv2.resize(ROOM, (width, width // 2)), grain))[1]

        def plain(size: tuple[int, int], data: NDArray = data) -> NDArray:
            return cv2.resize(cv2.imdecode(data, cv2.IMREAD_COLOR), size, interpolation=cv2.INTER_AREA)

        def ours(size: tuple[int, int], data: NDArray = data) -> NDArray:
            return pictures.decode_picture(data.data, width=size[0]).at(size)

        for size in SIZES:
            change = float(cv2.absdiff(ours(size)[..., ::-1], plain(size)).mean())
            yield [width, size[0], cpu_ms(partial(plain, size), 3), cpu_ms(partial(ours, size), 3), change]


def stitching() -> Iterator[list[Any]]:
    lenses, rng = simulation.camera((1920, 960)), np.random.default_rng(0)
    raw = simulation.photograph(ROOM, lenses)

    def stitch(frame: NDArray, size: tuple[int, int], turning: bool) -> NDArray:
        rotation = sphere.rotation_about(rng.normal(size=3), 0.1) if turning else None
        return pictures.as_picture(frame, lenses=lenses).at(size, rotation=rotation)

    for width, size in itertools.product((1920, 3840), SIZES):
        frame = cv2.resize(raw, (width, width // 2))
        yield [width, size[0], *(cpu_ms(partial(stitch, frame, size, turning), 100) for turning in (False, True))]


def surveying(count: int) -> Iterator[list[Any]]:
    depth = cv2.imencode(".png", np.ones((4, 8), np.uint16))[1].tobytes()
    with tempfile.TemporaryDirectory() as folder:
        for number in range(count // 2):
            Path(folder, f"{number}.jpg").touch()
            Path(folder, f"{number}_depth.png").write_bytes(depth)
        yield [count, cpu_ms(lambda: folders.find_pictures(Path(folder)), 1)]


def fitting(count: int) -> Iterator[list[Any]]:
    """Random lenses, each fitted from one JPEG of a room of its own. Needs the `train` extra."""
    import torch

    from panoexport.training import rooms

    rng, angles, depths = np.random.default_rng(0), [], []
    engine = Engine("panolite", "cpu")
    for seed in range(5000, 5000 + count):
        panorama = rooms.render([rooms.draw_plan(seed)], 512, torch.device("cpu"))[0].image.permute(1, 2, 0).numpy()
        true = simulation.camera(
            (1920, 960),
            fov=rng.uniform(186, 210),
            radius=rng.uniform(0.93, 1.03),
            k1=rng.uniform(-0.04, 0.01),
            lean_deg=rng.normal(size=3),
            off_centre=rng.normal(size=2) * 4,
        )
        frame = cv2.imdecode(cv2.imencode(".jpg", simulation.photograph(panorama, true, (1, 0.9)))[1], cv2.IMREAD_COLOR)
        try:
            fitted: Lenses = stand_upright(fit_lenses([frame]).lenses, 0)
        except InputError:
            continue
        angles.append(simulation.worst_error_deg(fitted, true))
        stitched, direct = (engine.raw(each)["depth"] for each in (Picture(frame, lenses=fitted), panorama))
        depths.append(100 * float(np.abs(stitched / direct - 1).mean()))
    for label, errors, goal in (("Worst ray, degrees", angles, 0.5), ("Depth against the panorama's, %", depths, 2)):
        yield [label, goal, sum(error < goal for error in errors), float(np.median(errors)), max(errors)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--accuracy", action="store_true", help="instead, fit 24 random cameras (a few minutes)")
    cv2.setNumThreads(1)
    if parser.parse_args().accuracy:
        table(["Error", "Goal", "Cameras of 24 within it", "Median", "Worst"], fitting(24))
        return
    table(["JPEG width", "Network width", "OpenCV, ms", "panoexport, ms", "Mean change, grey levels"], decoding())
    table(["Raw frame width", "Network width", "Fixed rotation, ms", "New rotation each frame, ms"], stitching())
    table(["Files, half of them depth maps", "Finding the pictures, ms"], surveying(10_000))


if __name__ == "__main__":
    main()
