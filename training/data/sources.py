"""From `--data` to a list of entries."""

import itertools
import logging
import re
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from panoexport.runtime import InputError

from . import datasets, digests, folders
from .entries import Entry
from .splits import UNSPLIT, Splits, hold_out

log = logging.getLogger("panoexport")

ENDLESS = "synthetic"
#: The seeds of each split of the synthetic rooms. They never overlap.
_SEEDS = {"val": range(800_000, 800_064), "test": range(900_000, 900_200), "train": range(1_000_000, 3_000_000)}
#: A card names this many pictures of each dataset that its model was trained on, and holds this many digests in all.
_MARKED_PICTURES, _MOST_MARKS = 15, 64


def recognise(folder: Path) -> tuple[str, Splits]:
    """Which dataset a folder holds, and its entries."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder; --data takes a dataset's folder, `synthetic` or `synthetic:N`")
    inside = [path for path in folder.iterdir() if path.is_dir()]
    roots = [folder, *inside] if len(inside) == 1 else [folder]  # an archive often adds one level
    for root in roots:
        for name, reader in datasets.READERS.items():
            if splits := reader(root):
                return name, splits
    if splits := folders.plain(folder):
        return "plain folder", splits
    raise InputError(
        f"{folder} is none of {', '.join(datasets.READERS)}, and holds no picture with a label beside it "
        "(NAME.depth-mm.png, NAME.depth.npy, NAME.depth.exr, NAME.json or NAME.txt)"
    )


class _Source(NamedTuple):
    """One `--data`, as it was typed. A folder has a dataset's name and splits; synthetic rooms have neither."""

    text: str
    name: str = ENDLESS
    splits: Splits | None = None


def _open(text: str, outputs: Collection[str]) -> _Source:
    """List a source, keeping the entries that have a label for one of the outputs."""
    if re.fullmatch(rf"{ENDLESS}(:[1-9]\d*)?", text):
        return _Source(text)
    wants_depth, wants_layout = "depth" in outputs, "horizon" in outputs or "bon" in outputs
    name, splits = recognise(Path(text))
    labelled = {}
    for split, entries in splits.items():
        if usable := [entry for entry in entries if (wants_depth and entry.depth) or (wants_layout and entry.room)]:
            labelled[split] = usable
    if not labelled:
        raise InputError(f"{text} ({name}) has no {'depth' if wants_depth else 'layout'} labels")
    return _Source(text, name, labelled)


def _synthetic_seeds(text: str, split: str) -> range:
    count = int(text.partition(":")[2] or len(_SEEDS["train"]))
    if count > len(_SEEDS["train"]):
        raise InputError(f"{text} is past the limit of {len(_SEEDS['train'])} rooms")
    if split not in _SEEDS:
        raise InputError(f"{text} has only the splits {', '.join(_SEEDS)}")
    return _SEEDS[split][:count]


def _training_and_validation(splits: Splits) -> tuple[list[Entry], list[Entry]]:
    training = [*splits.get("train", []), *splits.get(UNSPLIT, [])]
    return (training, splits["val"]) if "val" in splits else hold_out(training)


def _picture_digests(entries: list[Entry]) -> list[str]:
    return sorted(filter(None, (digests.of_file(entry.image) for entry in entries)))


def _never_trained_on(splits: Splits, chosen: list[Entry], marks: Collection[str], source: str) -> list[Entry]:
    """`chosen`, or the held-out pictures if the model with these marks was trained on this folder."""
    training, held_out = _training_and_validation(splits)
    seen = _picture_digests(training)
    if set(marks).isdisjoint([*seen, *_picture_digests(held_out)]):
        return chosen
    if digests.of_set(seen) not in marks or training == held_out:
        raise InputError(
            f"this model was trained on pictures in {source}, and none there is known to have been held out: "
            "put new ones in a test/ folder, or score them regardless with --split all"
        )
    if len(held_out) < len(chosen):
        log.warning("this model was trained on %s, so only its %d held-out pictures are scored", source, len(held_out))
    return held_out


def _choose(splits: Splits, split: str, source: str, marks: Collection[str]) -> list[Entry]:
    if split == "all":
        return [entry for entries in splits.values() for entry in entries]
    if split == "train":
        return _training_and_validation(splits)[0]
    if split in splits:
        return splits[split]
    if "val" in splits:
        log.warning("%s has no test split, so its validation split is used", source)
        return splits["val"]
    if split == "test" and "train" in splits:
        raise InputError(f"{source} has only a training split; to score that, pass --split train")
    chosen = splits[UNSPLIT] if split == "test" else _training_and_validation(splits)[1]
    return _never_trained_on(splits, chosen, marks, source) if marks else chosen


def _entries(sources: Iterable[_Source], split: str, marks: Collection[str] = ()) -> list[Entry | int]:
    entries: list[Entry | int] = []
    for text, name, splits in sources:
        if splits is None:
            entries += _synthetic_seeds(text, split)
        elif chosen := _choose(splits, split, text, marks):
            entries += chosen
        else:
            raise InputError(f"{text} ({name}) has no {split} split; it has {', '.join(splits)}")
    return entries


def entries_for(
    data: Sequence[str], split: str, outputs: Collection[str], trained_on: Collection[str] = ()
) -> list[Entry | int]:
    """The entries of one split that have a label for one of a network's outputs. Numbers are rooms' seeds.

    Args:
        split: "train", "val", "test" or "all".
        trained_on: from the card of the model that is to be scored. Where a folder has no such split of its own,
            the pictures that the model was trained on are left out.
    """
    return _entries([_open(text, outputs) for text in data], split, trained_on)


class TrainingData:
    """What a run learns from and validates on.

    Attributes:
        entries: those of the dataset named `first_source` come first.
        first_stage_count: how many those are, or the whole count if there are none.
    """

    def __init__(self, data: Sequence[str], outputs: Collection[str], first_source: str | None = None) -> None:
        self._sources = [_open(text, outputs) for text in data]
        first = _entries((source for source in self._sources if source.name == first_source), "train")
        rest = _entries((source for source in self._sources if source.name != first_source), "train")
        self.entries, self.first_stage_count = first + rest, len(first) or len(rest)
        self.held_out = _entries(self._sources, "val")

    def digest(self) -> str:
        return digests.of_data([*self.entries, *self.held_out])

    def marks(self, earlier: Sequence[str]) -> tuple[str, ...]:
        """A card's `trained_on` after a run on this data, given that of the weights that the run started from.

        Each folder adds the digests of a few training pictures, by which it is recognised even after it has changed,
        and the digest of all of them together, which tells whether its held-out part is still the same.
        """
        by_folder = []
        for source in self._sources:
            if source.splits is not None:
                pictures = _picture_digests(_training_and_validation(source.splits)[0])
                by_folder.append([digests.of_set(pictures), *pictures[:_MARKED_PICTURES]])
        # Taken in turns, so that the limit leaves every folder its share.
        in_turns = itertools.chain.from_iterable(itertools.zip_longest(*by_folder, earlier))
        return tuple(dict.fromkeys(filter(None, in_turns)))[:_MOST_MARKS]
