"""A plain folder of pictures with label files beside them."""

import json
import logging
from pathlib import Path

from panoexport.runtime import InputError, endings, results
from panoexport.runtime.inputs.folders import find_pictures

from . import labels
from .entries import Entry, naming_errors
from .labels import DepthFile
from .splits import Splits, grouped, split_of

log = logging.getLogger("panoexport")

_ROOM_ENDINGS = ".json", ".panoannotator.json", "_label.json", ".txt"


def _is_predicted(path: Path) -> bool:
    """Our depth results end as depth labels do, and a network must not learn from its own guesses."""
    return any(results.is_result(path, ending) for ending in endings.RESULTS.values() if path.name.endswith(ending))


def _entry(image: Path, known: dict[str, Path]) -> Entry:
    """`known` holds the folder's files by their lower-case paths."""

    def beside(wanted: tuple[str, ...]) -> list[Path]:
        stems = dict.fromkeys([image.stem, image.stem.removesuffix("_rgb")])
        names = (str(image.with_name(stem + ending)).lower() for stem in stems for ending in wanted)
        return [known[name] for name in names if name in known]

    depth = next((DepthFile(path) for path in beside(endings.DEPTH_LABELS) if not _is_predicted(path)), None)
    room: Path | labels.Room | None = None
    camera_height = None
    for path in beside(_ROOM_ENDINGS):
        if path.suffix.lower() != ".json":
            room = room or path
            continue
        try:
            with naming_errors(path):
                if "weights" in json.loads(labels.text(path)):  # a result of `predict`, which is no label
                    continue
                stated_room, stated_height = labels.json_file(path)
        except InputError as error:
            return Entry(image, depth, room=path, fault=str(error))
        room, camera_height = room or stated_room, camera_height or stated_height
    return Entry(image, depth, room, camera_height)


def plain(root: Path) -> Splits | None:
    known = {str(path).lower(): path for path in root.rglob("*")}
    entries = [_entry(path, known) for path in find_pictures(root)]
    labelled = [entry for entry in entries if entry.depth or entry.room]
    if labelled and (bare := [entry.image for entry in entries if not (entry.depth or entry.room)]):
        log.warning("%d pictures in %s have no label and are left out, such as %s", len(bare), root, bare[0].name)
    return grouped((split_of(entry.image, root), entry) for entry in labelled)
