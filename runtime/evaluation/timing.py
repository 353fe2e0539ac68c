"""Timing an `Engine` call, whole and in parts."""

import sys
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import psutil
from numpy.typing import NDArray

from ..engine import Engine
from ..inputs.pictures import Picture, read_picture
from ..inputs.resizing import Size, resize
from ..inputs.simulation import photograph
from ..preprocess import Request, prepare
from ..scene import Scene
from .checks import ROOMS

#: Without a fixed count, each measurement takes this many runs or more, and stops at either limit.
_FEWEST, _MOST, _SECONDS = 5, 1000, 3


def times_ms(work: Callable[[], object], runs: int | None = None) -> NDArray:
    """The wall-clock time of each run, after a warm-up of 0.2 s and at least one run."""
    warm = time.perf_counter() + 0.2
    work()
    while time.perf_counter() < warm:
        work()
    stamps = [time.perf_counter()]
    while len(stamps) <= (runs or _MOST):
        work()
        stamps.append(time.perf_counter())
        if runs is None and len(stamps) > _FEWEST and stamps[-1] - stamps[0] > _SECONDS:
            break
    return 1000 * np.diff(stamps)


def peak_host_bytes() -> int:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def sample_frame(engine: Engine, size: Size) -> NDArray:
    """A level room as the engine's camera would send it: raw if it has lenses, and in the graph's channel order."""
    room = read_picture(ROOMS[0]).pixels
    if engine.lenses is not None:
        room = photograph(room, engine.lenses)
    frame = resize(room, size)
    return np.ascontiguousarray(frame[..., ::-1]) if engine.card.bgr else frame


def measure(engine: Engine, frame: NDArray, runs: int | None = None) -> dict[str, Any]:
    """Time calls on a full batch of a host frame, and then each stage of one.

    A call checks which way is up, unless it is told: `stated_up` is the same call with `up="level"`. `postprocess` is
    reading `depth` and `layout` from the scenes, which a call does not do by itself.
    """
    card, backend = engine.card, engine.backend
    frames, request = [Picture(frame, bgr=card.bgr)] * card.batch, Request(lenses=engine.lenses)

    def median(work: Callable[[], object]) -> float:
        return float(np.median(times_ms(work, runs)))

    def postprocess() -> object:
        scenes = [Scene(card, outputs) for _ in frames]
        return [(scene.depth, scene.layout) for scene in scenes]

    calls = times_ms(lambda: engine(frames), runs)
    ready, outputs = prepare(frames[0], card, request), engine(frames[0]).outputs
    whole = median(lambda: backend.submit([ready.frame] * card.batch, [ready.rotation] * card.batch)())
    network = whole if engine.device == "cpu" else median(backend.replay)
    return {
        **{f"p{n}_ms": float(np.percentile(calls, n)) for n in (50, 90, 99)},
        "frames_per_s": float(1000 * card.batch / calls.mean()),
        "runs": len(calls),
        "stated_up_p50_ms": median(lambda: engine(frames, up="level")),
        "preprocess_ms": median(lambda: [prepare(each, card, request) for each in frames]),
        "transfer_ms": max(0.0, whole - network),
        "network_ms": network,
        "postprocess_ms": median(postprocess),
    }
