"""Finding the photographs in a folder, among the labels and results that lie beside them."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from .. import endings, files
from ..errors import InputError
from .decoding import read_header
from .pictures import SUFFIXES

#: Labels need exact values, so a JPEG is always a photograph, whatever its name.
_LABEL_SUFFIXES = {".png", ".tif", ".tiff", ".exr"}
_LABEL_NAME = re.compile(r"(^|[-_. ])(mask|semantic|segmentation|instance|normals?|albedo|label)$")
_LABEL_FOLDERS = {"mask", "masks", "semantic", "semantic_pretty", "segmentation"}


def survey(folder: Path, suffixes: Collection[str] = SUFFIXES) -> Iterator[tuple[Path, str | None]]:
    """Every file in and below a folder that is not hidden, in order, with why it is no input or else None.

    The reasons are "result", "depth map", "label", "not a picture", "linked folder" and "unreadable folder".
    Files are judged by their names, and only one that may be a depth map is opened.
    """
    return _survey(folder, (), suffixes)


def find_pictures(folder: Path, suffixes: Collection[str] = SUFFIXES) -> list[Path]:
    """The pictures in and below a folder, leaving out hidden ones, labels and our own results."""
    return [path for path, reason in survey(folder, suffixes) if reason is None]


def require_pictures(source: Path) -> list[Path]:
    """A folder's pictures, of which there must be some; or the one file that `source` is."""
    found = find_pictures(source) if source.is_dir() else [files.existing(source)]
    if not found:
        raise InputError(f"{source} holds no pictures ({', '.join(sorted(SUFFIXES))})")
    return found


def _survey(folder: Path, parents: tuple[str, ...], suffixes: Collection[str]) -> Iterator[tuple[Path, str | None]]:
    """`parents` are the names, in lower case, of the folders that lead here from the one being surveyed."""
    try:
        with os.scandir(folder) as listing:
            entries = sorted((entry for entry in listing if not entry.name.startswith(".")), key=lambda each: each.name)
    except OSError:
        yield folder, "unreadable folder"
        return
    for entry in entries:
        path = folder / entry.name
        if entry.is_dir(follow_symlinks=False):
            yield from _survey(path, (*parents, entry.name.lower()), suffixes)
        elif entry.is_symlink() and not os.path.isfile(path):
            yield path, "linked folder" if os.path.isdir(path) else "not a picture"
        else:
            yield path, _reason(path, parents, suffixes) if entry.is_file() else "not a picture"


def _reason(path: Path, parents: tuple[str, ...], suffixes: Collection[str]) -> str | None:
    name = path.name.lower()
    stem, suffix = os.path.splitext(name)
    if name.endswith(endings.ALL) and not name.endswith(".json"):  # which is as likely to be a label
        return "result"
    if suffix not in suffixes:
        return "not a picture"
    if suffix not in _LABEL_SUFFIXES:
        return None
    if _is_depth_map(path, stem, suffix, parents):
        return "depth map"
    if _LABEL_NAME.search(stem) or (parents and parents[-1] in _LABEL_FOLDERS):
        return "label"
    return None


def _is_depth_map(path: Path, stem: str, suffix: str, parents: tuple[str, ...]) -> bool:
    """Whether it is named for depth and holds one channel of more than eight bits. A photograph may be either.

    In an EXR file either sign is enough, since its depth is often repeated in three channels.
    """
    if suffix == ".exr":
        if "depth" in stem or (parents and parents[-1] in ("depth", "depths")):
            return True
    elif not any("depth" in name for name in (stem, *parents)):
        return False
    try:
        with path.open("rb") as file:
            if suffix == ".png" and (start := file.read(26)).startswith(b"\x89PNG"):
                return start[24:] == b"\x10\x00"  # sixteen bits of grey: much quicker than asking Pillow
            file.seek(0)
            return read_header(file, str(path)).has_deep_grey
    except (InputError, OSError):
        return stem.endswith(("_depth", ".depth"))  # a damaged label is still no photograph
