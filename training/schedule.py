"""Which pictures each step sees. It depends on the step alone, so a resumed run sees the same ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from .recipes import FIRST_STAGE


@lru_cache(maxsize=2)
def _shuffled(seed: int, count: int, epoch: int) -> NDArray:
    return np.random.default_rng([seed, count, epoch]).permutation(count)


@dataclass(frozen=True)
class Schedule:
    """`steps` steps over `count` entries, of which the first `early` are used alone until `switch`."""

    count: int
    early: int
    batch: int
    processes: int
    seed: int
    steps: int
    switch: int

    @classmethod
    def plan(
        cls, count: int, early: int, batch: int, processes: int, seed: int, epochs: int, steps: int | None
    ) -> "Schedule":
        first, second = (epochs * share * n for share, n in ((FIRST_STAGE, early), (1 - FIRST_STAGE, count)))
        steps = steps or max(1, round((first + second) / (batch * processes)))
        return cls(count, early, batch, processes, seed, steps, round(steps * first / (first + second)))

    def progress(self, step: int) -> float:
        """From 0 to 1, in epochs."""
        return float(np.interp(step, [0, self.switch, self.steps], [0, FIRST_STAGE, 1]))

    def indices(self, start: int, rank: int) -> Iterator[list[int]]:
        for step in range(start, self.steps):
            count = self.early if step < self.switch else self.count
            first = (step * self.processes + rank) * self.batch
            yield [int(_shuffled(self.seed, count, n // count)[n % count]) for n in range(first, first + self.batch)]
