"""Which pictures are for training, for validation and for the test."""

import os
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from panoexport.runtime import InputError

from .entries import Entry

#: Entries by "train", "val" or "test"; or under `UNSPLIT` where the folder does not say.
Splits = dict[str, list[Entry]]
UNSPLIT = "unsplit"

_WORDS = {
    "train": "train training trainval",
    "val": "val valid validation validate dev",
    "test": "test tests testing eval evaluation holdout",
}
_SPLIT_OF_WORD = {word: split for split, words in _WORDS.items() for word in words.split()}
#: What may stand beside such a word in a split's name. Anything else makes it a name like "Training room".
_FILLERS = {"set", "data", "dataset", "split", "images", "img", "imgs", "pictures", "photos", "panos", "panoramas"}


def split_named(folder_name: str) -> str | None:
    """The split that a folder's name stands for, such as "Test", "training" or "val_images"; None for other names."""
    words = [word for word in re.findall(r"[^\W\d_]+", folder_name.lower()) if word not in _FILLERS]
    if len(words) != 1:
        return None
    return _SPLIT_OF_WORD.get(words[0].removesuffix("set"))


def split_of(path: Path, root: Path) -> str:
    """The split of a file, by the folders between it and the dataset's root. The innermost name decides."""
    named = [split for folder in path.parent.relative_to(root).parts if (split := split_named(folder))]
    if "test" in named and named[-1] == "train":
        raise InputError(f"{path} lies in both a test and a training folder; rename one of them")
    return named[-1] if named else UNSPLIT


def grouped(pairs: Iterable[tuple[str, Entry]]) -> Splits | None:
    splits = defaultdict(list)
    for split, entry in pairs:
        splits[split].append(entry)
    return dict(splits) or None


def hold_out(entries: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    """Nine tenths to train on and a tenth to validate on, chosen by name. A lone picture serves as both."""

    def rank(entry: Entry) -> int:
        return zlib.crc32(os.fsencode(f"{entry.image.parent.name}/{entry.image.name}"))

    ranked = sorted(entries, key=rank)
    count = max(1, len(ranked) // 10)
    return ranked[count:] or ranked, ranked[:count]
