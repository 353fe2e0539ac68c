"""A very small network that judges a thumbnail on the CPU. `tools/train_screening.py` makes it."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SIZE = 128, 64
WEIGHTS = Path(__file__).parents[1] / "weights/screening.onnx"


class Odds(NamedTuple):
    """Natural logarithms of the odds: 0 is an even chance, and 4.6 is a hundred to one."""

    upright: float
    indoors: float


@cache
def _session() -> Any:
    from ..backends import ort

    return ort.session(WEIGHTS, threads=1)


def classify(thumbnails: Sequence[NDArray]) -> list[Odds]:
    """Judge uint8 RGB panoramas of `SIZE`."""
    (odds,) = _session().run(None, {"image": np.array(thumbnails)})
    return [Odds(*row) for row in odds.tolist()]
