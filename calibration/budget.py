"""Finding the most layers that can be INT8 while the model stays within its accuracy budget."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from functools import cache

from panoexport.export import search
from panoexport.runtime import PanoexportError, progress
from panoexport.runtime.evaluation import differences

from .layers import Layer

#: With less of the work than this in INT8, the conversions cost more than it saves.
LEAST_SHARE = 0.3
#: Each trial loads a model, so a deep network's neighbouring layers are tried together.
_MOST_TRIALS = 40


def worst_first(layers: Sequence[Layer], harm: Callable[[Sequence[Layer]], float]) -> list[Layer]:
    """Order layers by the harm that each does alone, for the work that it moves to INT8."""
    groups = search.worst_first(layers, harm, lambda layer: layer.multiply_adds, _MOST_TRIALS)
    return [layer for group in groups for layer in group]


def fit(
    layers: Sequence[Layer],
    total: int,
    trial: Callable[[Sequence[Layer]], differences.Difference],
    rank: Callable[[], list[Layer]],
) -> tuple[list[Layer], differences.Difference]:
    """The layers to quantise, and what that costs. `rank` is asked only if all of them cost too much."""

    def share(some: Sequence[Layer]) -> float:
        return sum(layer.multiply_adds for layer in some) / total

    if share(layers) < LEAST_SHARE:
        raise PanoexportError(f"only {share(layers):.0%} of this model's multiply-adds can be INT8; use FP16")
    if (difference := trial(layers)).passed:
        return list(layers), difference
    progress.log.info("With every layer in INT8, %s", difference)
    ranked = rank()
    without = cache(lambda count: trial(ranked[count:]))
    most = max(count for count in range(len(ranked)) if share(ranked[count:]) >= LEAST_SHARE)
    if not without(most).passed:
        raise PanoexportError(
            f"INT8 cannot hold the budget: with only {share(ranked[most:]):.0%} of the multiply-adds in INT8 "
            f"(the least allowed is {LEAST_SHARE:.0%}), {without(most)}. Use FP16, or widen the budget"
        )
    count = bisect_left(range(most), True, lo=1, key=lambda count: without(count).passed)
    return ranked[count:], without(count)
