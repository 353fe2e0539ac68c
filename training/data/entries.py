"""A sample that is still on disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from panoexport.runtime import Card, InputError, read_picture
from panoexport.runtime.card import DepthKind
from panoexport.runtime.errors import first_line
from panoexport.runtime.geometry import floor

from . import labels
from .samples import Sample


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
        reason = f"it lacks {error}" if isinstance(error, KeyError) else first_line(error)
        raise InputError(f"{path} is broken: {reason}") from error


@dataclass(frozen=True)
class Entry:
    """A picture and its labels. `room` is a corner file, a JSON file, or a room that is already read."""

    image: Path
    depth: labels.DepthFile | None = None
    room: Path | labels.Room | None = None
    camera_height: float | None = None

    def load(self, card: Card) -> Sample:
        """Read the labels that the card's network uses, and the picture as the runtime would."""
        image = read_picture(self.image).at(card.input_size, card.resize)
        room, depth, height = self.room if card.has_layout else None, None, self.camera_height
        if isinstance(room, Path):
            with naming_errors(room):
                room = labels.json_file(room)[0] if room.suffix.lower() == ".json" else labels.corner_file(room)
        if self.depth and "depth" in card.outputs:
            with naming_errors(self.depth.path):
                depth = self.depth.read(card.input_size)
            if height is None and card.depth_kind == DepthKind.CAMERA_HEIGHTS:
                fit = floor.fit_floor(depth, shifted=False)
                height = fit and 1 / fit[0]
        return Sample(
            str(self.image),
            torch.from_numpy(image).permute(2, 0, 1),
            None if depth is None else torch.from_numpy(depth)[None],
            room.corners if room else None,
            room.ratio if room else np.nan,
            height or np.nan,
        )
