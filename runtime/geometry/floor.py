"""Scale and shift from the floor.

Looking down at an angle, the floor is 1 / sin(angle) camera heights away. A depth map that is off by a
scale and a shift is therefore a straight line in that quantity wherever it sees floor. Tables and beds
make such lines too; the floor is the one that nothing lies beneath.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import sphere

_ROWS, _COLUMNS, _TRIALS = 28, 96, 256
#: Trials are ranked on every fourth of those columns.
_RANKING_STEP = 4
_STEEPEST, _SHALLOWEST = np.radians(78), np.radians(8)
#: How far from the plane a floor point may be, in camera heights.
_TOLERANCE = 0.025
_LEAST_SHARE, _MOST_BELOW = 0.05, 0.06
#: The ceiling is looked for above this latitude.
_OVERHEAD = np.radians(45)


class _Samples(NamedTuple):
    """A grid of a map's pixels below the horizon. Each field is [rows, columns] float32.

    Attributes:
        values: the map's own, NaN where unseen.
        floor: what a map without scale or shift would hold if it saw the floor.
        weights: they sum to 1.
    """

    values: NDArray
    floor: NDArray
    weights: NDArray


@cache
def _trial_pixels(rows: int) -> tuple[NDArray, NDArray, NDArray]:
    """[T] each: a column of the grid, and two rows that are well apart in it."""
    rng = np.random.default_rng(0)
    column, upper = rng.integers(_COLUMNS, size=_TRIALS), rng.integers(rows - 4, size=_TRIALS)
    return column, upper, rng.integers(upper + 3, rows)


def _trials(samples: _Samples, shifted: bool) -> NDArray:
    """[T, 2] (scale, shift) that would put two pixels of one column on the floor; with no shift, one pixel."""
    values, floor, _ = samples
    column, upper, lower = _trial_pixels(len(values))
    if shifted:
        scale = (floor[upper, column] - floor[lower, column]) / (values[upper, column] - values[lower, column])
    else:
        scale = floor[lower, column] / values[lower, column]
    return np.stack([scale, floor[lower, column] - scale * values[lower, column]], axis=1)


def _terms(samples: _Samples) -> NDArray:
    """[2, rows, columns]: what scale and shift multiply, to give a sum that is 1 on the floor."""
    return np.stack([samples.values / samples.floor, 1 / samples.floor])


def _classify(fits: NDArray, samples: _Samples, inverse: bool) -> tuple[NDArray, NDArray]:
    """[T, rows, columns] bool for [T, 2] fits: what is on the floor, in a run of three rows, and what is below it."""
    ratio = np.tensordot(fits.astype(np.float32), _terms(samples), 1)
    near = (ratio > 1 - _TOLERANCE) & (ratio < 1 + _TOLERANCE)
    run = near[:, :-2] & near[:, 1:-1] & near[:, 2:]
    on = np.zeros_like(near)
    for offset in range(3):
        on[:, offset : offset + run.shape[1]] |= run
    too_far = ratio < 1 / (1 + 4 * _TOLERANCE) if inverse else ratio > 1 + 4 * _TOLERANCE
    return on, too_far | (ratio <= 0)


def _share(chosen: NDArray, samples: _Samples) -> NDArray:
    """The weight of [..., rows, columns] bool."""
    return np.tensordot(chosen.astype(np.float32), samples.weights, 2)


def _best_trial(samples: _Samples, shifted: bool, inverse: bool) -> NDArray:
    fewer = _Samples(*(field[:, ::_RANKING_STEP] for field in samples))
    with np.errstate(divide="ignore", invalid="ignore"):
        trials = _trials(samples, shifted)
        trials[~np.isfinite(trials).all(axis=1)] = 0
    on, below = _classify(trials, fewer, inverse)
    return trials[(_share(on, fewer) - 4 * _share(below, fewer)).argmax()]


def fit_floor(depth: NDArray, shifted: bool = True, inverse: bool = False) -> tuple[float, float] | None:
    """(scale, shift) that turn a level [H, W] depth map into camera heights; None if it shows no floor.

    Args:
        shifted: false if the map is off by a positive scale alone.
        inverse: the map holds one over depth, and so does the result of scaling and shifting it.
    """
    height, width = depth.shape
    down = -sphere.latitudes(height)
    rows = np.unique(np.searchsorted(down, np.linspace(_SHALLOWEST, _STEEPEST, _ROWS)).clip(max=height - 1))
    values = depth[np.ix_(rows, np.arange(_COLUMNS) * width // _COLUMNS)].astype(np.float32)
    known = np.isfinite(values)
    if known.sum() < 50 or len(rows) < 6:
        return None
    angles = np.repeat(down[rows, None].astype(np.float32), _COLUMNS, axis=1)
    # Steep rows differ little in depth, so they count for less: a flat map must not pass for a floor.
    weights = np.cos(angles) * known
    floor = np.sin(angles) if inverse else 1 / np.sin(angles)
    samples = _Samples(np.where(known, values, np.nan), floor, weights / weights.sum())

    fit, terms = _best_trial(samples, shifted, inverse), _terms(samples)
    (on,), (below,) = _classify(fit[None], samples, inverse)
    for _ in range(4):
        if _share(on, samples) < _LEAST_SHARE or np.ptp(1 / np.sin(angles[on])) < 0.15:
            return None
        used = terms[:, on].T * [1.0, shifted]
        fit = np.linalg.lstsq(used, np.ones(len(used)), rcond=None)[0]
        (on,), (below,) = _classify(fit[None], samples, inverse)

    scale, shift = fit.tolist()
    behind = scale * depth[::4, ::4] + shift <= 0
    return None if _share(below, samples) > _MOST_BELOW or behind.mean() > 0.01 else (scale, shift)


def sees_ceiling(seen: NDArray) -> bool:
    """Whether a level [H, W] bool mask shows enough overhead to measure the ceiling."""
    return bool(seen[sphere.latitudes(len(seen)) > _OVERHEAD].mean() > 0.25)


def ceiling_above(depth: NDArray) -> float | None:
    """How far above the camera a level [H, W] depth map's ceiling is; None if little of it was seen."""
    if not sees_ceiling(np.isfinite(depth)):
        return None
    lat = sphere.latitudes(len(depth))[:, None]
    heights = (depth[:, ::4] * np.sin(lat))[lat[:, 0] > _OVERHEAD]
    return float(np.nanpercentile(heights, 70))  # near walls, beams and lamps can only be lower
