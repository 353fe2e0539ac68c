"""Asking the classifiers about one frame: the quick one always, and the careful one where that leaves doubt."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

from numpy.typing import NDArray

from ..geometry import sphere
from .classifier import CAREFUL, QUICK, Odds

#: Log odds above which the quick classifier is taken at its word. It very rarely gives as much to a real room that
#: is not upright, or to a real street.
SURE = Odds(upright=4.0, indoors=6.0)
#: The careful classifier's log odds above which a view is upright, whatever other views look like.
CONVINCING = 2.0
#: How far the quick log odds may fall, as a camera turns and moves, before the careful classifier is asked again.
_DRIFT = 3.0
#: Log odds of indoors under which a picture is outdoors. The careful classifier's is above an even chance because real
#: streets look more like rooms than the painted ones that it learnt from.
_OUTDOORS_IF_QUICK, _OUTDOORS_IF_CAREFUL = -8.0, 4.0


def _levelled(picture: NDArray, up: NDArray) -> NDArray:
    return picture if up[2] == 1 else sphere.rotate(picture, sphere.level_frame(up))


class Orientation:
    """A frame as it would look if the unit vector `up` were up.

    Args:
        thumbnail: the frame at the quick classifier's size.
        detailed: gives the frame at the careful classifier's size, if that is needed.

    Attributes:
        thumbnail: levelled, at the quick classifier's size.
        quick: what that classifier makes of it.
    """

    def __init__(self, up: NDArray, thumbnail: NDArray, detailed: Callable[[], NDArray]) -> None:
        self.up, self._detailed = up, detailed
        self.thumbnail = _levelled(thumbnail, up)
        self.quick = QUICK.judge(self.thumbnail)

    @cached_property
    def careful(self) -> Odds:
        return CAREFUL.judge(_levelled(self._detailed(), self.up))

    def is_upright(self, enough: Odds) -> bool:
        return self.quick.upright > enough.upright or self.careful.upright > CONVINCING

    def is_outdoors(self, enough: Odds) -> bool:
        if self.quick.indoors > enough.indoors:
            return False
        return self.quick.indoors < _OUTDOORS_IF_QUICK or self.careful.indoors < _OUTDOORS_IF_CAREFUL


class Expectation(NamedTuple):
    """What is known of a frame before it is looked at.

    Attributes:
        up: [3] the first guess.
        enough: quick log odds above which the guess stands, and the frame is indoors, without a second opinion.
        is_tracked: whether `up` is what an earlier frame showed, and so more than a guess.
    """

    up: NDArray = sphere.UP
    enough: Odds = SURE
    is_tracked: bool = False

    def after(self, accepted: Orientation) -> "Expectation":
        """What to expect of the same camera's next frame. A hard room is not judged anew each time."""
        return Expectation(accepted.up, Odds(*map(_next_bar, self.enough, accepted.quick, SURE)), is_tracked=True)


def _next_bar(bar: float, odds: float, sure: float) -> float:
    """A bar falls only when a frame under it was accepted, which took a second opinion. So no slow drift escapes."""
    return min(sure, odds - _DRIFT if odds <= bar else max(bar, odds - _DRIFT))
