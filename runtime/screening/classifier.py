"""The two small networks that judge a thumbnail on the CPU.

The quick one sees every frame, and is believed when it is sure. The careful one takes twenty times as long, and is
asked only where the quick one is in doubt. `tools/train_screening.py` and `tools/train_second_opinion.py` make them.
"""

from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import NDArray

from ..inputs.resizing import Size

_WEIGHTS = Path(__file__).parents[1] / "weights"


class Odds(NamedTuple):
    """Natural logarithms of the odds: 0 is an even chance, and 4.6 is a hundred to one."""

    upright: float
    indoors: float


@cache
def _session(weights: Path) -> Any:
    from ..backends import ort

    return ort.session(weights, threads=1)


class Classifier(NamedTuple):
    weights: Path
    size: Size

    def judge(self, thumbnail: NDArray) -> Odds:
        """The odds for a uint8 RGB panorama of `size`."""
        (odds,) = _session(self.weights).run(None, {"image": thumbnail[None]})
        return Odds(*odds[0].tolist())


QUICK = Classifier(_WEIGHTS / "screening.onnx", (128, 64))
CAREFUL = Classifier(_WEIGHTS / "second_opinion.onnx", (256, 128))
