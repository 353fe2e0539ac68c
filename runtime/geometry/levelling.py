"""Finding a room's axes from the edges in its picture.

The planes of all upright edges contain the vertical, and in most rooms those of the level edges contain one of two
perpendicular headings. Edges alone cannot say which of the three axes is the vertical, or which end of it is up.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import sphere
from .edges import Edges

#: An edge runs along an axis if its plane comes this close to it, in radians.
_TOLERANCE = float(np.radians(3))
#: The tolerance of each step of a fit, in degrees.
_QUICK_STEPS, _CAREFUL_STEPS = (6, 4, 3, 3), (6, 5, 4, 3, 3, 3, 2.5, 2.5)
#: Edges are about as noisy as those tolerances, which makes each plain step fall short.
_STRIDE = 2.0
_HEADING_BINS = 30
#: [2, pairs]: the edges to cross in a search, as shares of the way down their list. The clearest come up most often.
_PAIRS = np.random.default_rng(0).random((2, 400)) ** 1.5
_PROPOSALS, _FINALISTS = 20, 3


class Fit(NamedTuple):
    """Three perpendicular axes, and how well a picture's edges follow them.

    Attributes:
        axes: [3, 3] unit vectors in the camera's frame, as rows.
        support: the share of the edges, by weight, that run along one of them.
        firmness: how much of that is beyond chance, and resists leaning the last axis in the direction that is held
            least. It is about 0 for chance, and 0.03 to 0.1 for a room.
    """

    axes: NDArray
    support: float
    firmness: float


def _agreement(sines: NDArray, tolerance: float) -> NDArray:
    """Tukey's biweight: 1 for an edge that runs along an axis, falling to 0 at `tolerance`."""
    return np.square((1 - np.square(sines / tolerance)).clip(0, 1))


def _sines(axes: NDArray, edges: Edges) -> NDArray:
    """[..., N] float32 sines of the angles between [..., 3] axes and the edges' planes."""
    return axes.astype(np.float32) @ edges.normals.T


def _normal_equations(sines: NDArray, weights: NDArray) -> tuple[NDArray, NDArray]:
    """The [3, 3] matrix and [3] vector for the small turn that minimises the weighted squares of [3, N] `sines`."""
    # For each axis, the weighted scatter [3, 3] of the normals, in the axes' own frame.
    x, y, z = ((weights[:, None] * sines).reshape(9, -1) @ sines.T).reshape(3, 3, 3)
    matrix = [
        [y[2, 2] + z[1, 1], -z[0, 1], -y[0, 2]],
        [-z[0, 1], z[0, 0] + x[2, 2], -x[1, 2]],
        [-y[0, 2], -x[1, 2], x[1, 1] + y[0, 0]],
    ]
    return np.array(matrix), np.array([y[1, 2] - z[1, 2], z[0, 2] - x[0, 2], x[0, 1] - y[0, 1]])


def _complete(axis: NDArray, edges: Edges) -> NDArray:
    """[3, 3] axes as rows: the two headings about `axis` that most edges follow, and then `axis` itself."""
    frame = sphere.level_frame(axis).T
    forward, left, up = _sines(frame, edges)
    bins = np.floor(np.arctan2(left, forward) * (_HEADING_BINS / (np.pi / 2))).astype(int) % _HEADING_BINS
    # An upright edge has no heading, and one on the horizon fits any.
    telling = edges.weights * (np.abs(up) > _TOLERANCE) * np.sqrt(forward**2 + left**2)
    votes = np.bincount(bins, telling, _HEADING_BINS)
    votes += votes[np.arange(-1, _HEADING_BINS - 1)]  # now centred on each bin's lower end
    return sphere.rotation_about(sphere.UP, -votes.argmax() / _HEADING_BINS * np.pi / 2) @ frame


def _fit(axes: NDArray, edges: Edges, tolerances_deg: Sequence[float]) -> Fit:
    """Robust Gauss-Newton: turn the axes until the edges that nearly follow them do so best."""
    for tolerance in np.radians(tolerances_deg).tolist():
        sines = _sines(axes, edges)
        matrix, vector = _normal_equations(sines, edges.weights * _agreement(sines, tolerance))
        axes = sphere.rotation_about(np.linalg.solve(matrix + 1e-3 * np.eye(3), vector), _STRIDE) @ axes

    sines, shares = _sines(axes, edges), edges.weights / (edges.weights.sum() + 1e-9)
    agreement = _agreement(sines, _TOLERANCE)
    by_chance = _agreement(sines, 4 * _TOLERANCE) / 4
    matrix, _ = _normal_equations(sines, shares * (agreement - by_chance))
    return Fit(axes, float(agreement.max(axis=0) @ shares), float(np.linalg.eigvalsh(matrix[:2, :2])[0]))


def fit_near(up: NDArray, edges: Edges) -> Fit:
    """The axes whose last is within a few degrees of `up`. If there are none, the fit is not firm."""
    return _fit(_complete(up, edges), edges, _QUICK_STEPS)


def search(edges: Edges) -> Fit:
    """The axes that most edges follow, at any tilt. Each starts as a direction where two edges' planes cross."""
    first, second = edges.normals[(_PAIRS * len(edges.normals)).astype(int)]
    crossings = np.cross(first, second).astype(np.float64)
    lengths = np.linalg.norm(crossings, axis=1)
    distinct = lengths > 0.2
    directions = np.concatenate([[sphere.UP], crossings[distinct] / lengths[distinct, None]])
    votes = _agreement(_sines(directions, edges), _TOLERANCE) @ edges.weights

    proposals = []
    for _ in range(_PROPOSALS):
        best = directions[votes.argmax()]
        proposals.append(_complete(best, edges))
        votes[np.abs(directions @ best) > np.cos(np.radians(5))] = 0
    support = _agreement(_sines(np.array(proposals), edges), 1.5 * _TOLERANCE).max(axis=1) @ edges.weights
    fits = [_fit(proposals[n], edges, _CAREFUL_STEPS) for n in np.argsort(-support)[:_FINALISTS]]
    return max(fits, key=lambda fit: fit.support)
