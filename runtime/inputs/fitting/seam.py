"""Aligning two lenses by the ring of directions that both of them see.

Each lens's view of the ring is unrolled into a strip, with the angle round the axis along its rows. The strips hold
log brightness, and only their slopes and fine detail are compared, so exposure has no effect.
"""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import cv2
import numpy as np
from numpy.typing import NDArray

from ..lenses import Lenses
from .pair import Pair

_PER_DEGREE, _HALF_WIDTH_DEG = 3, 4
_SECTORS = 36
#: What a search tries: the degrees past 90 at which the rim is, and those by which the overlap is lopsided.
_OVERLAPS_DEG, _TILTS_DEG = np.arange(1, 19, 1 / 3), np.arange(-10, 10.1, 0.5)
_USUAL_OVERLAP_DEG = 8
#: How many degrees a sector may slide to find its match.
_SLIDE_DEG = 2
#: The last of an image circle is dim and blurred.
_DIM_RIM = np.radians(1)
#: Slopes of log brightness, per sample, that are weaker than this count for less.
_FAINT = 0.01
_NUDGE = np.radians(0.05)


class Seam:
    """Compares two lenses in some [H, W] float32 frames of log brightness."""

    def __init__(self, frames: Sequence[NDArray]) -> None:
        pixels_per_sample = frames[0].shape[1] / 400 / _PER_DEGREE  # a frame is about 400 degrees wide
        self._frames = [cv2.GaussianBlur(frame, (0, 0), max(0.4 * pixels_per_sample, 0.5)) for frame in frames]

    def proposals(self, pair: Pair, count: int) -> list[Pair]:
        """The likeliest rough alignments: first the roll, then the overlap and the tilt."""
        candidates = [pair.aligned(overlap).lenses() for overlap in np.radians(_OVERLAPS_DEG)]
        roll_samples = int(np.sum([self._likeness_by_roll(lenses) ** 3 for lenses in candidates], axis=0).argmax())
        roll = -np.radians(roll_samples / _PER_DEGREE)

        # A tilt widens the overlap on one side of the ring and narrows it on the other, so match sector by sector.
        reach = _SLIDE_DEG * _PER_DEGREE
        slides = [(0, slide - roll_samples) for slide in range(-reach, reach + 1)]
        views = map(self._slopes, candidates)
        matches = np.array([_matches(first, second, slides).max(axis=0) for first, second in views])
        matches = (matches - np.median(matches, axis=0)).clip(min=0) ** 2  # an edge across the ring fits any overlap
        angles = (np.arange(_SECTORS) + 0.5) * 2 * np.pi / _SECTORS
        trials = np.array(list(itertools.product(_OVERLAPS_DEG[2:], _TILTS_DEG, _TILTS_DEG)))  # [T, 3]
        overlaps = trials @ [np.ones(_SECTORS), np.cos(angles) / 2, np.sin(angles) / 2]  # [T, sectors]
        nearest = np.rint(np.interp(overlaps, _OVERLAPS_DEG, np.arange(len(_OVERLAPS_DEG)))).astype(int)
        scores = matches[nearest, np.arange(_SECTORS)].sum(axis=1)
        usual = np.degrees(np.linalg.norm(pair.leeway()[[2, 4, 6]]))
        scores *= (1 + (trials[:, 1:] ** 2).sum(axis=1) / usual**2) ** -0.1
        scores *= (1 + ((trials[:, 0] - _USUAL_OVERLAP_DEG) / 5) ** 2) ** -0.2

        proposals = []
        for _ in range(count):
            best = trials[scores.argmax()]
            scores[np.abs((trials - best) * (1, 0.5, 0.5)).max(axis=1) < 1.5] = -np.inf
            overlap, to_left, to_top = np.radians(best)
            proposals.append(pair.aligned(overlap, roll, (to_left, to_top)))
        return proposals

    def refine(self, pair: Pair, blurs_deg: Sequence[float]) -> Pair:
        """One robust Gauss-Newton step at each blur."""
        for blur_deg in blurs_deg:
            (first, second), inside = self._strips(pair.lenses())
            shared = inside[0] & inside[1]
            if not shared.any():
                break
            residual = _detail(first - second, shared, blur_deg)[:, shared].ravel()
            slopes = []
            for nudge in np.eye(len(pair.alignment)) * _NUDGE:
                nudged, _ = self._strips(replace(pair, alignment=pair.alignment + nudge).lenses())
                slopes.append((_detail(nudged[0] - nudged[1], shared, blur_deg)[:, shared].ravel() - residual) / _NUDGE)
            jacobian = np.array(slopes, np.float64)  # [8, N]

            scale = 3 * np.median(np.abs(residual)) + 1e-4
            # Neighbouring samples share their errors, so those in a few square degrees count as one.
            weighted = jacobian / (scale**2 + residual**2) / (3 * _PER_DEGREE) ** 2
            prior, damping = pair.leeway() ** -2, np.radians(3) ** -2
            matrix = weighted @ jacobian.T + np.diag(prior + damping)
            step = np.linalg.solve(matrix, -weighted @ residual - prior * pair.alignment)
            pair = replace(pair, alignment=pair.alignment + step)
        return pair

    def evidence(self, pair: Pair) -> float:
        """The square degrees of edge that agree at this overlap, but not at one that is a little off.

        Chance agreement grows with the root of the number of frames, so it is divided by that.
        """

        def agreement(off_by_deg: float) -> float:
            alignment = pair.alignment.copy()
            alignment[0] += np.radians(off_by_deg)
            return float(np.vdot(*self._slopes(replace(pair, alignment=alignment).lenses())))

        return (agreement(0) - (agreement(-1) + agreement(1)) / 2) / _PER_DEGREE**2 / len(self._frames) ** 0.5

    def errors(self, lenses: Lenses) -> NDArray:
        """Degrees by which the two views are still apart, in each sector of the ring that has detail to tell by."""
        first, second = self._slopes(lenses)
        reach = _SLIDE_DEG * _PER_DEGREE
        shifts = np.array(list(itertools.product(range(-reach, reach + 1), repeat=2)))
        matches = _matches(first, second, shifts.tolist())
        distances = np.linalg.norm(shifts, axis=1) / _PER_DEGREE
        # Sliding along a straight edge changes nothing, so of shifts that fit alike the shortest is taken.
        matches -= 0.03 * distances[:, None]
        return distances[matches.argmax(axis=0)][matches.max(axis=0) > 0.25]

    def _likeness_by_roll(self, lenses: Lenses) -> NDArray:
        """[w] the correlation of the strips' detail when the second is moved left by each number of samples."""
        details = [_detail(strip, seen, blur_deg=0.7) for strip, seen in zip(*self._strips(lenses))]
        first, second = np.sign(details) * np.sqrt(np.abs(details))  # so that one bright window does not decide alone
        spectrum = (np.fft.rfft(first).conj() * np.fft.rfft(second)).sum(axis=(0, 1))
        return np.fft.irfft(spectrum) / (np.linalg.norm(first) * np.linalg.norm(second) + 1e-9)

    def _slopes(self, lenses: Lenses) -> NDArray:
        """[2, 2F, h, w] each lens's slopes across and along its strips, at most of unit length; zero where unseen."""
        strips, inside = self._strips(lenses)
        smooth = [cv2.GaussianBlur(strip, (0, 0), 1) for strip in strips.reshape(-1, *strips.shape[2:])]
        across, along = np.gradient(np.reshape(smooth, strips.shape), axis=(2, 3))
        across -= np.median(across, axis=3, keepdims=True)  # the darkening towards the rim
        scale = inside[:, None] / (np.sqrt(across**2 + along**2) + _FAINT)
        return np.concatenate([across * scale, along * scale], axis=1)

    def _strips(self, lenses: Lenses) -> tuple[NDArray, NDArray]:
        """[2, F, h, w] each lens's view of the ring in each frame, and [2, h, w] whether it sees there."""
        strips, inside = [], []
        for lens in lenses.lenses:
            column, row, margin = lens.locate(_ring())
            border = cv2.BORDER_REPLICATE
            strips.append([cv2.remap(each, column, row, cv2.INTER_LINEAR, borderMode=border) for each in self._frames])
            inside.append(margin > _DIM_RIM)
        return np.array(strips), np.array(inside)


@cache
def _ring() -> NDArray:
    """[h, w, 3] float32 directions on both sides of the plane between the lenses, from the left over the top."""
    reach = _HALF_WIDTH_DEG * _PER_DEGREE
    across = np.radians(np.arange(-reach, reach + 1) / _PER_DEGREE)[:, None]
    around = np.radians(np.arange(360 * _PER_DEGREE) / _PER_DEGREE)
    components = np.sin(across), np.cos(across) * np.cos(around), np.cos(across) * np.sin(around)
    return np.stack(np.broadcast_arrays(*components), axis=-1, dtype=np.float32)


def _matches(first: NDArray, second: NDArray, shifts: Sequence[Sequence[int]]) -> NDArray:
    """[shifts, sectors] correlation of [C, h, w] slopes, with the second moved by each (down, right)."""
    energy = np.sqrt(_by_sector(first**2) * _by_sector(np.roll(second, shifts[len(shifts) // 2], axis=(1, 2)) ** 2))
    products = [_by_sector(first * np.roll(second, shift, axis=(1, 2))) for shift in shifts]
    return np.array(products) / (energy + 0.01 * first.size / _SECTORS)


def _by_sector(values: NDArray) -> NDArray:
    """[sectors] sums of [..., w] values."""
    return values.reshape(-1, values.shape[-1]).sum(axis=0).reshape(_SECTORS, -1).sum(axis=1)


def _detail(strips: NDArray, inside: NDArray, blur_deg: float) -> NDArray:
    """[F, h, w] strips blurred, less their slow changes along the rows, and zero where not `inside`.

    That takes out the darkening towards each rim along with the exposure.
    """
    weight = inside.astype(np.float32)

    def average(values: NDArray, across_deg: float, along_deg: float) -> NDArray:
        size = tuple(2 * round(1.7 * degrees * _PER_DEGREE) + 1 for degrees in (along_deg, across_deg))
        return cv2.blur(values, size, borderType=cv2.BORDER_CONSTANT)

    slow_deg = 2 + 3 * blur_deg
    slow_weight = average(weight, 0, slow_deg) + 1e-6
    details = [(strip - average(strip * weight, 0, slow_deg) / slow_weight) * weight for strip in strips]
    return np.array([average(detail, blur_deg, blur_deg) * weight for detail in details])
