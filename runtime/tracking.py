"""What is remembered of one camera from frame to frame."""

from collections import deque
from typing import NamedTuple

import cv2
from numpy.typing import NDArray

from .geometry import filtering
from .measurement import Measurement
from .scene import Earlier, Scene
from .screening import Expectation

#: Free space must be seen in this many frames running, or for this long if they have times and that is sooner.
_FRAMES, _SECONDS = 12, 1.0


class _Past(NamedTuple):
    """A frame's own distances, its time, and how far the picture had moved to the right by then, in turns."""

    level: Measurement
    time: float | None
    heading: float


class CameraState:
    """One camera's last up and last few results. Frames must come in order.

    Attributes:
        expected: what the last usable frame says of the next, such as where up is; None at the start.
    """

    def __init__(self, smooth: bool = True) -> None:
        self.expected: Expectation | None = None
        self._smooth = smooth
        self._past: deque[_Past] = deque(maxlen=_FRAMES - 1)
        self._signature: NDArray | None = None

    def follow(self, scene: Scene, levelled: NDArray | None) -> Scene:
        """Give a new `scene` the frames before it, and return it. `levelled` is its level RGB thumbnail."""
        if not self._smooth or not scene.usable or levelled is None:
            return scene
        before, self._signature = self._signature, filtering.signature(cv2.cvtColor(levelled, cv2.COLOR_RGB2GRAY))
        turn = None if before is None else filtering.turn_between(before, self._signature)
        if turn is None:
            self._past.clear()
        heading = 0.0 if turn is None else (self._past[-1].heading + turn) % 1

        recent = (past for past in self._past if _is_recent(past.time, scene.time))
        scene.earlier = [Earlier(past.level, heading - past.heading) for past in recent]
        self._past.append(_Past(scene.level, scene.time, heading))
        return scene


def _is_recent(then: float | None, now: float | None) -> bool:
    return then is None or now is None or 0 <= now - then <= _SECONDS
