"""Which way is up: edges give a room's axes exactly, and the classifier says which end of which axis is the top."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..geometry import levelling, sphere
from ..geometry.edges import Edges
from .classifier import Odds, classify

#: Less tilt than this does the networks no harm, and is hardly more than the error of the estimate.
_LEVEL = np.radians(1)
#: A guess stands without a search if a fit this firm is found this near to it.
_FIRM, _NEAR = 0.035, np.radians(4)
#: Axes that are less firm than this may be chance, unless the classifier gives one of their ends these log odds.
_LEAST_FIRMNESS, _CONVINCING = 0.015, 2.0
#: Cameras are mostly held as we guess. An end of an axis that lies at the guess starts this far ahead, in log odds,
#: and one that is this many radians from it keeps a third of that.
_HEAD_START, _HEAD_START_REACH = 5.5, np.radians(45)
#: The log odds by which any end but the nearest to the guess must win. A narrower win means that we cannot tell.
_MARGIN = 3.0
#: Where edges say nothing, the guess stands if its log odds are above this.
_UNCONTRADICTED = -4.5


class Orientation(NamedTuple):
    """A direction that may be up, the thumbnail levelled by it, and what the classifier makes of that."""

    up: NDArray
    thumbnail: NDArray
    odds: Odds


def orient(thumbnail: NDArray, ups: list[NDArray]) -> list[Orientation]:
    """Judge a thumbnail as it would look if each of the unit vectors `ups` were up."""
    views = [thumbnail if up[2] == 1 else sphere.rotate(thumbnail, sphere.level_frame(up)) for up in ups]
    return [Orientation(*each) for each in zip(ups, views, classify(views))]


def _score(candidate: Orientation, guess: NDArray) -> float:
    from_guess = sphere.angle_between(candidate.up, guess)
    return candidate.odds.upright + _HEAD_START * np.exp(-((from_guess / _HEAD_START_REACH) ** 2))


def find_up(thumbnail: NDArray, edges: Edges, guess: NDArray, coarseness: float) -> tuple[Orientation, bool]:
    """The likeliest orientation of a picture, at any tilt, and whether it is likely enough to measure by.

    Args:
        coarseness: how many times the picture was enlarged to find `edges`, which are that much less exact.
    """

    def snapped(up: NDArray) -> NDArray:
        return sphere.UP if sphere.angle_between(up, sphere.UP) < _LEVEL * coarseness else up

    near = levelling.fit_near(guess, edges)
    if near.firmness > _FIRM and sphere.angle_between(near.axes[2], guess) < _NEAR:
        (checked,) = orient(thumbnail, [snapped(near.axes[2])])
        if checked.odds.upright > 0:
            return checked, True
        best = near
    else:
        best = max(near, levelling.search(edges), key=lambda fit: fit.support)

    candidates = orient(thumbnail, [snapped(end) for end in (*best.axes, *-best.axes)])
    *_, runner_up, winner = sorted(candidates, key=lambda candidate: _score(candidate, guess))
    if best.firmness < _LEAST_FIRMNESS and winner.odds.upright < _CONVINCING:
        (guessed,) = orient(thumbnail, [snapped(guess)])
        return guessed, guessed.odds.upright > _UNCONTRADICTED
    is_nearest = winner is max(candidates, key=lambda candidate: candidate.up @ guess)
    return winner, is_nearest or _score(winner, guess) - _score(runner_up, guess) > _MARGIN
