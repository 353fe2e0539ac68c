"""From `--data` to a list of entries."""

import logging
import re
from collections.abc import Collection, Sequence
from pathlib import Path

from panoexport.runtime import InputError

from . import datasets, folders
from .entries import Entry

log = logging.getLogger("panoexport")

ENDLESS = "synthetic"
#: The seeds of each split of the synthetic rooms. They never overlap.
_SEEDS = {"val": range(800_000, 800_064), "test": range(900_000, 900_200), "train": range(1_000_000, 3_000_000)}
Splits = datasets.Splits


def recognise(folder: Path) -> tuple[str, Splits]:
    """Which dataset a folder holds, and its entries."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder; --data takes a dataset's folder, `synthetic` or `synthetic:N`")
    inside = [path for path in folder.iterdir() if path.is_dir()]
    for root in [folder, *inside] if len(inside) == 1 else [folder]:  # an archive often adds one level
        for name, reader in datasets.READERS.items():
            if splits := reader(root):
                return name, splits
    if splits := folders.plain(folder):
        return "plain folder", splits
    raise InputError(
        f"{folder} is none of {', '.join(datasets.READERS)}, and holds no picture with a label beside it "
        "(NAME.depth-mm.png, NAME.depth.npy, NAME.depth.exr, NAME.json or NAME.txt)"
    )


def _choose(splits: Splits, split: str, source: str) -> list[Entry]:
    training = [*splits.get("train", []), *splits.get(datasets.UNSPLIT, [])]
    if split == "test":
        if "test" not in splits and "train" in splits and "val" not in splits:
            raise InputError(f"{source} has only a training split; to score that, pass --split train")
        if "test" not in splits and "val" in splits:
            log.warning("%s has no test split, so its validation split is used", source)
        return splits.get("test") or splits.get("val") or training
    if "val" in splits:
        return training if split == "train" else splits["val"]
    return datasets.hold_out(training)[split == "val"]


def entries_for(
    data: Sequence[str], split: str, outputs: Collection[str], first_source: str | None = None
) -> tuple[list[Entry | int], int]:
    """The entries of one split that have a label for one of a network's outputs. Numbers are rooms' seeds.

    Returns:
        The entries, with those of the dataset named `first_source` at the front; and how many those
        are, or the whole count if there are none.
    """
    wants_depth, wants_layout = "depth" in outputs, "horizon" in outputs or "bon" in outputs
    first: list[Entry | int] = []
    rest: list[Entry | int] = []
    for source in data:
        if match := re.fullmatch(rf"{ENDLESS}(?::([1-9]\d*))?", source):
            count = int(match[1]) if match[1] else None
            if count and count > len(_SEEDS["train"]):
                raise InputError(f"{source} is past the limit of {len(_SEEDS['train'])} rooms")
            rest += _SEEDS[split][:count]
            continue
        name, splits = recognise(Path(source))
        splits = {
            part: usable
            for part, entries in splits.items()
            if (usable := [each for each in entries if (wants_depth and each.depth) or (wants_layout and each.room)])
        }
        if not splits:
            raise InputError(f"{source} ({name}) has no {'depth' if wants_depth else 'layout'} labels")
        if not (chosen := _choose(splits, split, source)):
            raise InputError(f"{source} ({name}) has no {split} split; it has {', '.join(splits)}")
        (first if name == first_source else rest).extend(chosen)
    return first + rest, len(first) or len(rest)
