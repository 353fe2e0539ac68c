"""A sample that is still on disk."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from panoexport.runtime import Card, InputError, read_picture
from panoexport.runtime.card import DepthKind
from panoexport.runtime.errors import first_line

from . import labels
from .labels import DepthFile
from .samples import Sample


def _reason(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"it lacks {error}"
    if isinstance(error, json.JSONDecodeError):
        return f"it is not valid JSON ({error})"
    if isinstance(error, UnicodeDecodeError):
        return "it is not UTF-8 text; save it as that"
    return first_line(error)


@contextmanager
def naming_errors(path: Path) -> Iterator[None]:
    """Turn whatever a malformed file raises into an error that names it."""
    try:
        yield
    except InputError:
        raise
    except (
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        ArithmeticError,
        RuntimeError,
        OSError,
        EOFError,
    ) as error:
        raise InputError(f"{path} is broken: {_reason(error)}") from error


@dataclass(frozen=True)
class Entry:
    """A picture and its labels. `room` is a corner file, a JSON file, or a room that is already read.

    `fault` is what was found wrong while the folder was listed. It is raised on loading, where it can be skipped.
    """

    image: Path
    depth: DepthFile | None = None
    room: Path | labels.Room | None = None
    camera_height: float | None = None
    fault: str | None = None

    def load(self, card: Card) -> Sample:
        """Read the labels that the card's network uses, and the picture as the runtime would."""
        if self.fault:
            raise InputError(self.fault)
        picture = read_picture(self.image)
        image = torch.from_numpy(picture.at(card.input_size, card.resize)).permute(2, 0, 1)
        sample = Sample(str(self.image), image, camera_height=self.camera_height or np.nan)
        if self.room and card.has_layout:
            room = self._read_room(self.room, len(picture.pixels)) if isinstance(self.room, Path) else self.room
            sample = replace(sample, corners=room.corners, ratio=room.ratio)
        if self.depth and "depth" in card.outputs:
            with naming_errors(self.depth.path):
                depth = self.depth.read(card.input_size, self.camera_height)
            sample = replace(sample, depth=torch.from_numpy(depth)[None])
        return sample.with_camera_height() if card.depth_kind == DepthKind.CAMERA_HEIGHTS else sample

    @staticmethod
    def _read_room(path: Path, picture_rows: int) -> labels.Room:
        with naming_errors(path):
            if path.suffix.lower() != ".json":
                return labels.corner_file(path, picture_rows)
            room, _ = labels.json_file(path)
            if room is None:
                raise ValueError("it holds no layout")
            return room
