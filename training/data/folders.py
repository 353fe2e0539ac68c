"""A plain folder of pictures with label files beside them: reading one, and writing one of rendered rooms."""

import json
import logging
from pathlib import Path

import cv2
import numpy as np

from panoexport import models
from panoexport.runtime import Card, InputError, files, progress, writers
from panoexport.runtime.inputs.folders import find_pictures

from . import labels
from .datasets import SPLIT_FOLDERS, UNSPLIT, Splits, grouped
from .entries import Entry, naming_errors
from .feed import feed

log = logging.getLogger("panoexport")

_DEPTH_ENDINGS = ".depth.npy", ".depth.exr", ".depth-mm.png", "_depth.npy", "_depth.exr", "_depth.png"
_ROOM_ENDINGS = ".json", ".panoannotator.json", ".txt"


def _entry(image: Path, known: dict[str, Path]) -> Entry:
    def beside(endings: tuple[str, ...]) -> list[Path]:
        stems = dict.fromkeys([image.stem, image.stem.removesuffix("_rgb")])
        names = (str(image.with_name(stem + ending)).lower() for stem in stems for ending in endings)
        return [known[name] for name in names if name in known]

    room: Path | labels.Room | None = None
    height = None
    for path in beside(_ROOM_ENDINGS):
        with naming_errors(path):
            found, stated = labels.json_file(path) if path.suffix.lower() == ".json" else (path, None)
        room, height = room or found, height or stated
    depths = beside(_DEPTH_ENDINGS)
    return Entry(image, labels.DepthFile(depths[0]) if depths else None, room, height)


def plain(root: Path) -> Splits | None:
    known = {str(path).lower(): path for path in root.rglob("*")}
    entries = [_entry(path, known) for path in find_pictures(root)]
    labelled = [entry for entry in entries if entry.depth or entry.room]
    if labelled and (bare := [entry.image for entry in entries if not (entry.depth or entry.room)]):
        log.warning("%d pictures in %s have no label and are left out, such as %s", len(bare), root, bare[0].name)
    return grouped((SPLIT_FOLDERS.get(entry.image.relative_to(root).parts[0], UNSPLIT), entry) for entry in labelled)


def write_rooms(folder: Path, seeds: range, height: int, tilt_deg: float = 0, device: str = "auto") -> None:
    """Write `room-SEED.png` with its `.depth-mm.png` and `.json`. The picture comes last, so none lacks a label."""
    if taken := next((path for seed in seeds if (path := folder / f"room-{seed}.png").exists()), None):
        raise InputError(f"{taken} exists already; choose another folder or --seed")
    card = Card("renderer", (2 * height, height), "area", {}, "")
    groups = (list(range(n, min(n + 8, len(seeds)))) for n in range(0, len(seeds), 8))
    samples = (
        one for some in feed(seeds, groups, card, models.choose_device(device), tilt_deg=tilt_deg) for one in some
    )
    for sample in progress.track(samples, "Rendering", len(seeds)):
        assert sample.depth is not None and sample.corners is not None
        scale, picture = sample.camera_height, sample.image.permute(1, 2, 0).cpu().numpy()
        layout = {"corners": (sample.corners * scale).tolist(), "height": (1 + sample.ratio) * scale}
        contents = {
            ".json": json.dumps({"camera_height": scale, "layout": layout}, indent=2).encode(),
            ".depth-mm.png": writers.depth.png16(1000 * sample.depth[0].cpu().numpy()),
            ".png": cv2.imencode(".png", np.ascontiguousarray(picture[..., ::-1]))[1].tobytes(),
        }
        for ending, data in contents.items():
            files.write_bytes(folder / f"{sample.name}{ending}", data)
