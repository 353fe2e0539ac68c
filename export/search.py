"""What the searches for FP16 and for INT8 layers share: judging a trial, and ranking parts by the harm they do."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from panoexport.runtime import Card, Engine, Picture, progress
from panoexport.runtime.evaluation import checks, differences

Part = TypeVar("Part")


def room_frames(card: Card) -> list[Path | Picture]:
    """The built-in rooms, as the model takes them."""
    lenses = card.built_in_lenses
    return [checks.frame_for(room, lenses) for room in checks.ROOMS]


class Judge:
    """Compares models with a reference, which is run only once. It closes each engine that it is given."""

    def __init__(
        self, reference: Engine, frames: Sequence[Any], limits: differences.Limits, alignment: str = "none"
    ) -> None:
        self._frames, self._limits, self._alignment = list(frames), limits, alignment
        self._expected = _outputs(reference, self._frames)

    def __call__(self, tested: Engine, count: int | None = None) -> differences.Difference:
        """The difference on the first `count` frames; by default on all."""
        pairs = zip(_outputs(tested, self._frames[:count]), self._expected)
        return differences.summarise([differences.measure(*pair, self._alignment) for pair in pairs], self._limits)


def _outputs(engine: Engine, frames: list[Any]) -> list[dict[str, NDArray]]:
    with engine:
        return checks.per_picture(engine.raw(frames, up="level"))


def worst_first(
    parts: Sequence[Part], harm: Callable[[list[Part]], float], work: Callable[[Part], int], trials: int
) -> list[list[Part]]:
    """Up to `trials` groups of neighbours, ordered by the harm that each does alone for the work that it holds."""
    groups = [[parts[n] for n in some] for some in np.array_split(range(len(parts)), min(len(parts), trials))]
    # Independent errors add as squares.
    costs = [
        harm(group) ** 2 / max(1, sum(map(work, group)))
        for group in progress.track(groups, "Finding the harmful layers")
    ]
    return [groups[n] for n in np.argsort(costs)[::-1]]
