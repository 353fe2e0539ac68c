"""Steadying results over the last few frames of a camera that may turn."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

#: Two frames that correlate by less than this, at their best turn, show different places.
_SAME_PLACE = 0.5
#: A wall that comes nearer by more than this share is believed at once.
_WALL_JITTER = 0.03


def signature(grey: NDArray) -> NDArray:
    """What `turn_between` compares: the spectra of the middle rows of a level [H, W] thumbnail, of unit norm."""
    rows = grey[len(grey) // 4 : -len(grey) // 4].astype(np.float32)
    spectra = np.fft.rfft(rows, axis=1)
    # Without this, broad light and shade would outweigh the detail that tells one place from another.
    spectra *= np.sqrt(np.arange(spectra.shape[1], dtype=np.float32))
    return spectra / (np.linalg.norm(spectra) + 1e-9)


def turn_between(before: NDArray, after: NDArray) -> float | None:
    """How far the picture moved to the right between two signatures, in turns; None if they show different places."""
    width = 4 * 2 * (before.shape[1] - 1)  # four steps to a column
    correlation = np.fft.irfft((after * before.conj()).sum(axis=0), width) * (width / 2)
    best = int(correlation.argmax())
    return best / width if correlation[best] > _SAME_PLACE else None


def turned(columns: NDArray, turns: float) -> NDArray:
    """[W] values of an earlier frame, moved to where the picture has gone since."""
    return np.roll(columns, round(turns * len(columns)))


def steady_ranges(now: NDArray, earlier: Sequence[NDArray]) -> NDArray:
    """[W]: something near counts at once, and free space only once every frame agrees. Unseen stays unseen."""
    return np.minimum(now, np.fmin.reduce([now, *earlier]))


def steady_walls(now: NDArray, earlier: Sequence[NDArray]) -> NDArray:
    """[W] median wall distances, which never trail a wall that is coming nearer."""
    return np.minimum(np.median([now, *earlier], axis=0), now * (1 + _WALL_JITTER))
