"""Finding the photographs in a folder, among the labels and results that lie beside them."""

from collections.abc import Iterable
from pathlib import Path

from .. import endings, files
from ..errors import InputError
from .decoding import read_header
from .pictures import SUFFIXES


def _is_depth_map(path: Path, folder: Path) -> bool:
    """Whether it is named for depth and holds one channel of more than eight bits. A photograph may be either."""
    if "depth" not in str(path.relative_to(folder)).lower():
        return False
    try:
        with path.open("rb") as file:
            return read_header(file, str(path)).has_deep_grey
    except (InputError, OSError):
        return path.stem.lower().endswith(("_depth", ".depth"))  # a damaged label is still no photograph


def find_pictures(folder: Path, suffixes: Iterable[str] = SUFFIXES) -> list[Path]:
    """The pictures in and below a folder, leaving out hidden ones, depth maps and our own results."""
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and path.is_file()
        and not path.name.lower().endswith(endings.ALL)
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not _is_depth_map(path, folder)
    )


def require_pictures(source: Path) -> list[Path]:
    """A folder's pictures, of which there must be some; or the one file that `source` is."""
    found = find_pictures(source) if source.is_dir() else [files.existing(source)]
    if not found:
        raise InputError(f"{source} holds no pictures ({', '.join(sorted(SUFFIXES))})")
    return found
