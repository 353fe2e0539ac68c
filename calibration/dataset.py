"""The pictures to calibrate on and those to judge by, read one at a time through the runtime's preprocessing."""

import hashlib
import logging
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from panoexport.runtime import Card, InputError, preprocess, progress
from panoexport.runtime.inputs import resizing, video
from panoexport.runtime.inputs.folders import require_pictures

log = logging.getLogger("panoexport")

#: More than these change nothing but the time; fewer views than these are made up by turning.
_MOST_PICTURES, _MOST_HELD_OUT = 512, 24
_FEWEST_VIEWS, _FEWEST_HELD_OUT_VIEWS = 32, 8
_BLANK_SPREAD = 2.0


def _turned(frames: Iterable[NDArray], turns: int) -> Iterator[NDArray]:
    for frame in frames:
        for n in range(turns):
            # The odd 0.03 keeps turns off the multiples of the networks' stride.
            rolled = np.roll(frame, round(frame.shape[1] * n * 1.03 / turns), axis=1)
            yield np.ascontiguousarray(rolled[:, ::-1]) if n % 2 else rolled


def _spread(items: list[int], most: int) -> list[int]:
    return [items[n] for n in np.linspace(0, len(items) - 1, min(most, len(items))).round().astype(int)]


class CalibrationSet:
    """Splits a folder or a video. Repeats are dropped first, so no held-out picture is also calibrated on.

    Attributes:
        digest: identifies the pictures used.
    """

    def __init__(self, source: Path, card: Card) -> None:
        self._source, self._card = source, replace(card, level=False, bgr=False)
        self._is_video = source.suffix.lower() in video.SUFFIXES and not source.is_dir()
        self._paths = [] if self._is_video else require_pictures(source)
        total = video.Video(source).count if self._is_video else len(self._paths)
        scanned = set(_spread(list(range(total)), _MOST_PICTURES + _MOST_HELD_OUT)) if total else None
        distinct: dict[bytes, int] = {}
        blank = 0
        for index, frame in progress.track(self._read(scanned), "Reading pictures", len(scanned or ()) or None):
            small = resizing.resize(frame, (64, 32))
            if small.std(axis=(0, 1)).max() < _BLANK_SPREAD:
                blank += 1
            elif not self._repeats(small, distinct):
                distinct[small.tobytes()] = index
        if not distinct:
            raise InputError(f"every picture in {source} is blank")
        if len(distinct) < 2:
            raise InputError(f"{source} has one picture, or only identical ones: one must be held back, so give more")
        if blank:
            log.warning("left out %d blank pictures", blank)

        usable = list(distinct.values())
        count = min(max(1, len(usable) // 5), _MOST_HELD_OUT)
        # Neighbouring frames are nearly the same picture, so a video gives up its end instead.
        self.held_out = usable[-count:] if self._is_video else _spread(usable[1:], count)
        self.used = [index for index in usable if index not in self.held_out]
        self.digest = hashlib.sha256(b"".join(distinct)).hexdigest()[:16]
        self._turns = -(-_FEWEST_VIEWS // len(self.used))
        self.count = len(self.used) * self._turns

    @staticmethod
    def _repeats(small: NDArray, seen: Iterable[bytes]) -> bool:
        """Whether it is an earlier picture, give or take compression."""
        flat = small.ravel().astype(np.int16)
        return any(np.abs(flat - np.frombuffer(other, np.uint8)).mean() < 0.5 for other in seen)

    def _read(self, wanted: Collection[int] | None) -> Iterator[tuple[int, NDArray]]:
        for index, item in enumerate(video.Video(self._source) if self._is_video else self._paths):
            if wanted is None or index in wanted:
                frame = preprocess.prepare(item, self._card, preprocess.Request()).frame
                assert isinstance(frame, np.ndarray)
                yield index, frame

    def _frames(self, wanted: Iterable[int]) -> Iterator[NDArray]:
        return (frame for _, frame in self._read(set(wanted)))

    def for_ranges(self) -> Iterator[NDArray]:
        return _turned(self._frames(self.used), self._turns)

    def for_ranking(self, count: int) -> list[NDArray]:
        """Some of the calibration pictures, so that the search for harmful layers never sees the held-out ones."""
        return list(self._frames(_spread(self.used, count)))

    def for_judging(self) -> list[NDArray]:
        return list(_turned(self._frames(self.held_out), -(-_FEWEST_HELD_OUT_VIEWS // len(self.held_out))))
