"""Fitting a dual-fisheye camera to its own frames, with no target: the circles, then the seam, then the distortion."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from .. import circles, projections
from ..circles import Circle
from ..lenses import Lenses
from ..resizing import resize
from . import lines
from .footage import mean_frame
from .pair import Pair
from .seam import Seam

_WORKING_WIDTH, _LEAST_WIDTH = 1920, 480
#: Degrees of blur at each step of the alignment.
_COARSE_STEPS, _FINE_STEPS = (1, 1, 0.7, 0.7, 0.5, 0.5), (0.5, 0.5, 0.3, 0.3, 0.3, 0.3)
#: A fit is believed if its seam has this much evidence, which unrelated views do not reach, in this many sectors.
_LEAST_EVIDENCE, _LEAST_SECTORS = 65, 6


@dataclass(frozen=True)
class LensFit:
    """Fitted lenses, neither yet turned upright, and how well they fit.

    Attributes:
        seam_errors: [N] degrees between the two views, in each 10-degree sector of the seam that has detail.
        measured_distortion: false if the rims or the straight edges were too faint, so that a typical lens's is used.
    """

    lenses: Lenses
    circles: tuple[Circle, Circle]
    seam_errors: NDArray
    measured_distortion: bool


def fit_lenses(frames: Iterable[NDArray], name: str = "the frame") -> LensFit:
    """Fit [H, W, 3] uint8 RGB frames of one size, each with two circles side by side."""
    greys = []
    for frame in frames:
        height, width = frame.shape[:2]
        if width < _LEAST_WIDTH:
            raise InputError(f"{name} is {width}x{height}; fitting needs a frame at least {_LEAST_WIDTH} wide")
        shrink = -(-width // _WORKING_WIDTH)
        greys.append(resize(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), (width // shrink, height // shrink)))

    mean = mean_frame(greys)
    as_colour = cv2.cvtColor(mean, cv2.COLOR_GRAY2RGB)
    if not circles.is_dual_fisheye(as_colour, projections.thumbnail(as_colour)):
        raise InputError(f"{name} does not show two fisheye circles side by side; use a well-lit raw frame")
    pair = Pair.from_circles((mean.shape[1], mean.shape[0]), circles.find_circles(mean, rays=240, glow=32))

    seam = Seam([np.log(grey + np.float32(16)) for grey in greys])
    rough = [seam.refine(proposal, _COARSE_STEPS) for proposal in seam.proposals(pair, count=5)]
    pair = seam.refine(max(rough, key=seam.evidence), _FINE_STEPS)
    k1 = lines.estimate_k1(greys, pair) if pair.is_well_seen else None  # or a wrong centre passes for distortion
    if k1 is not None:
        pair = seam.refine(replace(pair, k1=k1), _FINE_STEPS)

    errors = seam.errors(pair.lenses())
    if seam.evidence(pair) < _LEAST_EVIDENCE or len(errors) < _LEAST_SECTORS:
        raise InputError(
            f"the two lenses of {name} could not be matched: they need detail along the seam, "
            "so give more frames, well lit and a metre or more from things"
        )
    pair = pair.scaled((width, height))
    return LensFit(pair.lenses(), pair.circles, errors, k1 is not None)
