"""A sample that is still on disk."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from panoexport.runtime import Card, InputError, first_line, floor, read_picture
from panoexport.runtime import card as meanings

from . import labels
from .samples import Sample


@contextmanager
def blaming(path: Path) -> Iterator[None]:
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
            with blaming(room):
                room = labels.json_file(room)[0] if room.suffix.lower() == ".json" else labels.corner_file(room)
        if self.depth and "depth" in card.outputs:
            with blaming(self.depth.path):
                depth = self.depth.read(card.input_size)
            if height is None and card.outputs["depth"] == meanings.CAMERA_HEIGHTS:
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
