"""Which way is up: edges give a room's axes exactly, and the classifiers say which end of which axis is the top.

Every threshold on a classifier is in log odds. They were chosen on real rooms, at all six ends of their axes.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..geometry import levelling, sphere
from ..geometry.edges import Edges
from .judging import CONVINCING, SURE, Expectation, Orientation

#: Less tilt than this does the networks no harm, and is hardly more than the error of the estimate.
_LEVEL = np.radians(1)
#: A guess stands without a search if a fit this firm is found this near to it.
_FIRM, _NEAR = 0.035, np.radians(4)
#: Axes that are less firm than this may be chance, unless one of their ends is plainly up.
_LEAST_FIRMNESS = 0.015
#: A view that the quick classifier puts this far behind its favourite gets no second opinion; this near, it is a tie.
_RULED_OUT, _TIED = 10.0, 2.0
#: Where no view is convincing, the best must beat the next by a margin. Cameras are mostly held as we guess, so less
#: is asked of the end that is nearest to the guess. Least often do they lie on their side.
_MARGIN, _MARGIN_IF_NEAREST, _SIDEWAYS_HANDICAP = 4.0, 1.5, 1.0
#: No view is taken, for want of a better one, if either classifier puts it below this.
_CONTRADICTED = -6.0
#: A part of a room misleads more easily. Overruling the guess takes this much more, times the share that is unseen.
_DOUBT_IF_UNSEEN = 8.0
#: An end that is this near to a camera's last up stands, unless another wins by this much more. Someone who walks up
#: to the camera confuses the classifiers, and that is no time to go blind.
_TURN_BETWEEN_FRAMES, _DOUBT_IF_TRACKED = np.radians(20), 3.0


def _is_contradicted(view: Orientation) -> bool:
    return min(view.quick.upright, view.careful.upright) < _CONTRADICTED


def _choose_end(views: list[Orientation], doubt: float) -> Orientation | None:
    """The view that is upright; None if that is not clear.

    Args:
        views: for the six ends of a room's axes, from the nearest to the guess to the farthest.
        doubt: how much more it takes for any view but the first.
    """
    nearest = views[0]
    ranked = sorted(views, key=lambda view: -view.quick.upright)
    if ranked[0] is nearest and nearest.quick.upright > SURE.upright:
        return nearest

    least = ranked[0].quick.upright - _RULED_OUT
    contenders = ranked[:2] + [view for view in ranked[2:] if view.quick.upright > least]
    for view in contenders:
        if view.careful.upright > CONVINCING + (0 if view is nearest else doubt):
            return view

    def score(view: Orientation) -> float:
        is_sideways = view in views[1:-1]
        likeness = view.careful.upright + view.careful.indoors / 2  # on its side, a room looks less like one
        return likeness - _SIDEWAYS_HANDICAP * is_sideways

    *_, runner_up, winner = sorted(contenders, key=score)
    lead = score(winner) - score(runner_up)
    is_clear = lead > _MARGIN_IF_NEAREST if winner is nearest else lead > _MARGIN and winner.careful.upright > doubt
    return winner if is_clear and not _is_contradicted(winner) else None


def _guess_breaks_tie(views: list[Orientation]) -> bool:
    """Whether the first view is about as good as any, and clearly better than the last, which is its opposite.

    A bare corridor looks much the same on its side, so only the guess can tell its floor from its walls.
    """
    guessed, turned_over = views[0], views[-1]
    is_tied = guessed.quick.upright > max(view.quick.upright for view in views) - _TIED
    return is_tied and guessed.careful.upright - turned_over.careful.upright > _MARGIN


def find_up(
    orient: Callable[[NDArray], Orientation],
    edges: Edges,
    expected: Expectation,
    coarseness: float,
    unseen_share: float,
) -> tuple[Orientation, bool]:
    """The likeliest orientation of a picture, at any tilt, and whether it is likely enough to measure by.

    Args:
        coarseness: how many times the picture was enlarged to find `edges`, which are that much less exact.
        unseen_share: how much of the picture is cropped, masked or blind, from 0 to 1.
    """

    def view(up: NDArray) -> Orientation:
        return orient(sphere.UP if sphere.angle_between(up, sphere.UP) < _LEVEL * coarseness else up)

    def is_as_expected(up: NDArray) -> bool:
        return bool(sphere.angle_between(up, expected.up) < _NEAR)

    fit = levelling.fit_near(expected.up, edges)
    if fit.firmness <= _FIRM or not is_as_expected(fit.axes[2]):
        fit = max(fit, levelling.search(edges), key=lambda fit: fit.support)

    nearest_end, *other_ends = sorted([*fit.axes, *-fit.axes], key=lambda end: -end @ expected.up)
    nearest = view(nearest_end)
    if is_as_expected(nearest_end) and nearest.is_upright(expected.enough):
        return nearest, True

    views = [nearest, *map(view, other_ends)]
    follows_on = expected.is_tracked and sphere.angle_between(nearest_end, expected.up) < _TURN_BETWEEN_FRAMES
    chosen = _choose_end(views, _DOUBT_IF_UNSEEN * unseen_share + _DOUBT_IF_TRACKED * follows_on)
    if fit.firmness < _LEAST_FIRMNESS and (chosen is None or not chosen.is_upright(SURE)):
        guessed = view(expected.up)
        return guessed, not _is_contradicted(guessed)
    if chosen is not None:
        return chosen, True
    return nearest, follows_on or (is_as_expected(nearest_end) and _guess_breaks_tie(views))
