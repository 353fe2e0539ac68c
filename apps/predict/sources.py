"""Finding a run's inputs, and giving each a name for its results."""

import itertools
import logging
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import Enum
from pathlib import Path
from typing import NamedTuple

from panoexport.runtime import InputError, endings
from panoexport.runtime.inputs import folders, pictures, video

log = logging.getLogger("panoexport")


class Kind(Enum):
    PICTURE = "picture"
    VIDEO = "video"
    CAMERA = "camera"
    BAG = "bag"


class Source(NamedTuple):
    """One input. It holds strings, not paths, which would take four times the memory in a long list.

    Attributes:
        origin: a path as the user would write it, `camera:N`, or a GStreamer pipeline.
        name: its results' path in the output folder, without an ending.
    """

    origin: str
    name: str
    kind: Kind

    @property
    def label(self) -> str:
        """What results and messages call it. A pipeline may hold a password."""
        return "the GStreamer pipeline" if self.kind is Kind.CAMERA and video.is_pipeline(self.origin) else self.origin


class Inputs(NamedTuple):
    sources: list[Source]
    #: Whether the user named a folder or several inputs, however many of them turn out to be pictures.
    is_bulk: bool


def gather(inputs: Sequence[str], output: Path) -> Inputs:
    """Every input once, each with a name whose results replace neither another's nor an input."""
    found: Iterable[Source] = (source for text in inputs for source in _expand(text, output))
    if len(inputs) > 1:
        found = {os.path.realpath(source.origin): source for source in found}.values()
    sources = list(found)
    _make_names_unique(sources, output)
    return Inputs(sources, len(inputs) > 1 or os.path.isdir(inputs[0]))


def _expand(text: str, output: Path) -> Iterator[Source]:
    from panoexport.apps.ros import bags

    path = Path(text)
    if camera := re.fullmatch(r"(?:camera:|/dev/video)(\d{1,3})", text):
        yield Source(f"camera:{camera[1]}", _unused_name(f"camera{camera[1]}", output), Kind.CAMERA)
    elif video.is_pipeline(text):
        yield Source(text, _unused_name("pipeline", output), Kind.CAMERA)
    elif bags.is_bag(path):
        yield Source(str(path), path.resolve().name if path.is_dir() else path.stem, Kind.BAG)
    elif path.is_dir():
        yield from _in_folder(path)
    else:
        yield Source(str(path), path.stem, _kind(path))


def _kind(path: Path) -> Kind:
    return Kind.VIDEO if path.suffix.lower() in video.SUFFIXES else Kind.PICTURE


def _in_folder(folder: Path) -> Iterator[Source]:
    """The folder's pictures and videos. Whatever else it holds is counted and reported."""
    left_out: Counter[str] = Counter()
    examples: dict[str, Path] = {}
    is_empty = True
    for path, reason in folders.survey(folder, pictures.SUFFIXES | video.SUFFIXES):
        if reason is None:
            is_empty = False
            yield Source(str(path), os.path.splitext(path.relative_to(folder))[0], _kind(path))
        else:
            left_out[reason] += 1
            examples.setdefault(reason, path)
    for reason, count in left_out.most_common():
        log.info("Left out %d (%s), such as %s", count, reason, examples[reason])
    if is_empty:
        raise InputError(f"{folder} holds no pictures or videos")


def _numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}-{number}" for number in itertools.count(2))


def _unused_name(base: str, output: Path) -> str:
    """A recording cannot be made again, so it never takes the place of an earlier one."""
    return next(
        name
        for name in _numbered(base)
        if not any(os.path.lexists(output / (name + end)) for end in ("", *endings.ALL))
    )


def _make_names_unique(sources: list[Source], output: Path) -> None:
    """Inputs with one name keep their suffix, and are numbered if that is not enough. Case is ignored."""
    uses = Counter(source.name.casefold() for source in sources)
    like_results = {Path(source.origin).resolve() for source in sources if source.origin.endswith(endings.ALL)}

    def would_replace_an_input(name: str) -> bool:
        return bool(like_results) and any((output / (name + end)).resolve() in like_results for end in endings.ALL)

    candidates: dict[str, Iterator[str]] = {}
    for index, source in enumerate(sources):
        is_shared = uses[source.name.casefold()] > 1
        if is_shared or would_replace_an_input(source.name):
            base = source.name + (Path(source.origin).suffix if is_shared else "")
            numbered = candidates.setdefault(base, _numbered(base))
            name = next(name for name in numbered if not uses[name.casefold()] and not would_replace_an_input(name))
            uses[name.casefold()] = 1
            sources[index] = source._replace(name=name)
