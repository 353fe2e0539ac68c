"""Scale and shift from the floor.

Looking down at an angle, the floor is 1 / sin(angle) camera heights away. A depth map that is off by a
scale and a shift is therefore a straight line in that quantity wherever it sees floor. Tables and beds
make such lines too; the floor is the one that nothing lies beneath.
"""

import numpy as np
from numpy.typing import NDArray

from . import sphere

_ROWS, _COLUMNS, _TRIALS = 28, 96, 256
_STEEPEST, _SHALLOWEST = np.radians(78), np.radians(8)
#: How far from the plane a floor point may be, in camera heights.
_TOLERANCE = 0.025
_LEAST_SHARE = 0.05


def fit_floor(depth: NDArray, shifted: bool = True) -> tuple[float, float] | None:
    """(scale, shift) that turn a level [H, W] depth map into camera heights; None if it shows no floor.

    With `shifted` false the map is taken to be off by a positive scale alone.
    """
    height, width = depth.shape
    down = -sphere.latitudes(height)
    rows = np.unique(np.searchsorted(down, np.linspace(_SHALLOWEST, _STEEPEST, _ROWS)).clip(max=height - 1))
    seen = depth[rows][:, np.linspace(0, width, _COLUMNS, endpoint=False).astype(int)].astype(np.float64)
    floor = np.broadcast_to(1 / np.sin(down[rows, None]), seen.shape)
    known = np.isfinite(seen)
    if known.sum() < 50 or len(rows) < 6:
        return None

    def judge(scale: NDArray, shift: NDArray) -> tuple[NDArray, NDArray]:
        """For [T] fits: which points lie on the floor, with a neighbour in their column, and which below it."""
        drop = (scale[:, None, None] * seen + shift[:, None, None]) / floor
        near = np.abs(drop - 1) < _TOLERANCE
        run = near[:, :-2] & near[:, 1:-1] & near[:, 2:]
        on = np.zeros_like(near)
        for offset in range(3):
            on[:, offset : offset + run.shape[1]] |= run
        return on, (drop > 1 + 4 * _TOLERANCE) | (drop <= 0)

    rng = np.random.default_rng(0)
    column, upper = rng.integers(_COLUMNS, size=_TRIALS), rng.integers(len(rows) - 4, size=_TRIALS)
    lower = rng.integers(upper + 3, len(rows))
    with np.errstate(divide="ignore", invalid="ignore"):
        if shifted:
            scale = (floor[upper, 0] - floor[lower, 0]) / (seen[upper, column] - seen[lower, column])
        else:
            scale = floor[lower, 0] / seen[lower, column]
        shift = floor[lower, 0] - scale * seen[lower, column]
        on, below = judge(scale, shift)
        # Steep rows differ little in depth, so they count for less: a flat map must not pass for a floor.
        weight = np.cos(down[rows, None]) * known
        weight /= weight.sum()
        best = ((on * weight).sum(axis=(1, 2)) - 4 * (below * weight).sum(axis=(1, 2))).argmax()
        on = on[best]
        for _ in range(4):
            if (on * weight).sum() < _LEAST_SHARE or np.ptp(floor[on]) < 0.15:
                return None
            terms = np.stack([seen[on], np.full(on.sum(), float(shifted))], axis=1) / floor[on][:, None]
            fit = np.linalg.lstsq(terms, np.ones(len(terms)), rcond=None)[0]
            (on,), (below,) = judge(fit[:1], fit[1:])
    behind = fit[0] * depth[::4, ::4] + fit[1] <= 0
    return None if (below * weight).sum() > 0.06 or behind.mean() > 0.01 else (float(fit[0]), float(fit[1]))
