"""Which pictures each step sees. It depends on the step alone, so a resumed run sees the same ones."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from .recipes import FIRST_STAGE

#: With endless rooms, each process renders a pool of this many, trains on it `POOL_USES` times, and renders the next.
POOL_SIZE, POOL_USES = 1024, 4


@lru_cache(maxsize=4)
def _shuffled(seed: int, count: int, epoch: int) -> NDArray:
    return np.random.default_rng([seed, count, epoch]).permutation(count)


@dataclass(frozen=True)
class Schedule:
    """The order of `count` entries, of which the first `first_stage_count` are used alone for `first_stage_steps`.

    Attributes:
        steps: None for a run that ends by the clock. It has no first stage.
        pooled: whether entries are reused from a pool.
    """

    count: int
    first_stage_count: int
    batch: int
    processes: int
    seed: int
    steps: int | None = None
    first_stage_steps: int = 0
    pooled: bool = False

    def lasting(self, epochs: int, steps: int | None) -> "Schedule":
        """The same order with a length: `steps` if that is given, or else `epochs`."""
        first_pictures = epochs * FIRST_STAGE * self.first_stage_count
        all_pictures = first_pictures + epochs * (1 - FIRST_STAGE) * self.count
        steps = steps or max(1, round(all_pictures / (self.batch * self.processes)))
        return replace(self, steps=steps, first_stage_steps=round(steps * first_pictures / all_pictures))

    def progress(self, step: int) -> float:
        """The share of the epochs that is done, from 0 to 1."""
        assert self.steps is not None
        return float(np.interp(step, [0, self.first_stage_steps, self.steps], [0, FIRST_STAGE, 1]))

    def indices(self, start: int, rank: int) -> Iterator[list[int]]:
        """One process's entries for each step from `start` on."""
        for step in itertools.count(start) if self.steps is None else range(start, self.steps):
            count = self.first_stage_count if step < self.first_stage_steps else self.count
            places = (divmod(self._place(step, n, rank), count) for n in range(self.batch))
            yield [int(_shuffled(self.seed, count, epoch)[place]) for epoch, place in places]

    def _place(self, step: int, n: int, rank: int) -> int:
        """Where a step's `n`th picture lies in the endless line of shuffled epochs."""
        if not self.pooled:
            return (step * self.processes + rank) * self.batch + n
        use, slot = divmod(step * self.batch + n, POOL_SIZE)
        pool = use // POOL_USES * self.processes + rank
        return pool * POOL_SIZE + int(_shuffled(self.seed, POOL_SIZE, use)[slot])
