"""`render`: synthetic rooms as files, either as single pictures or along a camera's path."""

import itertools
import json
import math
from collections.abc import Iterable
from pathlib import Path

import cv2

from panoexport import models
from panoexport.runtime import Card, InputError, endings, files, progress, writers
from panoexport.runtime.writers import movie

from .data.feed import feed
from .data.samples import Sample
from .rooms import draw_room, paths, render

_LABELS, _DEPTH = endings.RESULTS["json"], endings.RESULTS["png"]


def _contents(sample: Sample) -> dict[str, bytes]:
    """A sample's files by their endings. The picture comes last, so that none is ever without its labels."""
    assert sample.depth is not None and sample.corners is not None
    camera_height = sample.camera_height
    layout = {"corners": (sample.corners * camera_height).tolist(), "height": (1 + sample.ratio) * camera_height}
    _, picture = cv2.imencode(".png", cv2.cvtColor(sample.pixels(), cv2.COLOR_RGB2BGR))
    return {
        _LABELS: json.dumps({"camera_height": camera_height, "layout": layout}, indent=2).encode(),
        _DEPTH: writers.depth.png16(1000 * sample.depth[0].cpu().numpy()),
        ".png": picture.tobytes(),
    }


def _write_sample(folder: Path, name: str, sample: Sample) -> None:
    for ending, data in _contents(sample).items():
        files.write_bytes(folder / f"{name}{ending}", data)


def _require_free(targets: Iterable[Path]) -> None:
    if taken := next((path for path in targets if path.exists()), None):
        raise InputError(f"{taken} exists already; choose another folder or --seed")


def write_rooms(folder: Path, seeds: range, height: int, tilt_deg: float = 0, device: str = "auto") -> None:
    """Write `room-SEED.png`, [height, 2 * height], with its `.depth-mm.png` and `.json`."""
    _require_free(folder / f"room-{seed}{ending}" for seed in seeds for ending in (".png", _DEPTH, _LABELS))
    card = Card("renderer", (2 * height, height), "area", {}, "")
    batches = (list(range(start, min(start + 8, len(seeds)))) for start in range(0, len(seeds), 8))
    rendered = feed(seeds, batches, card, models.choose_device(device), tilt_deg=tilt_deg)
    for sample in progress.track(itertools.chain.from_iterable(rendered), "Rendering", len(seeds)):
        _write_sample(folder, sample.name, sample)


def _pose_line(time: float, frame: paths.Frame) -> str:
    """In TUM's trajectory format: the time, the position, and a quaternion with w last."""
    quaternion = 0, 0, math.sin(frame.yaw / 2), math.cos(frame.yaw / 2)
    return " ".join(f"{value:.6f}" for value in (time, *frame.position, *quaternion))


def write_paths(
    folder: Path,
    seeds: range,
    height: int,
    frames: int,
    camera_height: float | None = None,
    figure: bool = False,
    device: str = "auto",
) -> None:
    """Write `path-SEED.mp4`, the camera's poses as `path-SEED.poses.txt`, and the labelled frames in `path-SEED/`.

    Args:
        camera_height: in metres; by default each room's own.
        figure: turn on the spot while a person walks up, instead of driving.
    """
    _require_free(folder / f"path-{seed}{ending}" for seed in seeds for ending in (".mp4", ".poses.txt", ""))
    chosen_device = models.choose_device(device)
    for seed in seeds:
        name, room = f"path-{seed}", draw_room(seed, camera_height)
        moments = itertools.islice(paths.meet_someone(room) if figure else paths.drive(room), frames)
        poses = ["# timestamp tx ty tz qx qy qz qw"]
        with files.atomic(folder / f"{name}.mp4") as video, movie.recording(str(video), paths.FPS) as append:
            for n, frame in enumerate(progress.track(moments, f"Rendering {name}", frames)):
                (sample,) = render([frame.plan], height, chosen_device)
                _write_sample(folder / name, f"{n:06d}", sample)
                append(sample.pixels())
                poses.append(_pose_line(n / paths.FPS, frame))
            files.write_bytes(folder / f"{name}.poses.txt", "\n".join([*poses, ""]).encode())
