"""How each architecture is trained by default: its paper's recipe."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from numpy.random import Generator

from . import losses
from .data import augment
from .data.samples import Batch

#: EGformer trains for 50 epochs on Structured3D, then for 20 on everything.
FIRST_STAGE = 50 / 70


def _constant(progress: float) -> float:
    return 1


def _two_stages(progress: float) -> float:
    return 0.95 ** math.floor(max(0, progress - FIRST_STAGE) * 70)


def _warm_then_linear(progress: float) -> float:
    return min((progress + 0.001) / 0.02, 1, (1 - progress) / 0.7)


@dataclass(frozen=True)
class Recipe:
    """Optimiser settings, with the rate's factor as a function of progress from 0 to 1.

    Attributes:
        batch: pictures per step in each process.
        muon: whether Muon trains the weight matrices and filters. AdamW trains everything else.
        first_source: a dataset that is used alone in the first stage, if it is among the data.
        frozen: prefixes of weights that stay as they are when the run starts from trained ones.
            The backbone's BatchNorm statistics then stay too, and the rest of it learns at
            `backbone_rate` times the rate, which keeps what it knows of real photographs.
    """

    loss: Callable[[losses.Terms, Batch], losses.Terms]
    augment: Callable[[Batch, Generator], Batch]
    rate: float
    batch: int
    epochs: int
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = 0
    schedule: Callable[[float], float] = _constant
    clip: float | None = None
    first_source: str | None = None
    frozen: tuple[str, ...] = ()
    backbone_rate: float = 1
    muon: bool = False


_SIGMOID_DEPTH = Recipe(
    losses.scale_and_shift, augment.move, 5e-5, 1, 70, (0.5, 0.999), 0.01, _two_stages, first_source="Structured3D"
)
RECIPES = {
    "egformer": _SIGMOID_DEPTH,
    "panoformer": _SIGMOID_DEPTH,
    "panoformer-original": Recipe(losses.berhu, augment.move, 1e-4, 2, 100),
    "dopnet": Recipe(losses.dopnet, augment.for_layout, 1e-4, 16, 2000),
    "lgtnet": Recipe(losses.lgtnet, augment.for_layout, 1e-4, 6, 1000),
    "led2net": Recipe(losses.led2net, augment.for_layout, 3e-4, 6, 1000),
    "horizonnet": Recipe(losses.horizonnet, augment.for_layout, 1e-4, 8, 300),
    "panolite": Recipe(
        losses.panolite,
        augment.for_panolite,
        rate=1.5e-3,
        batch=64,
        epochs=50,
        betas=(0.9, 0.98),
        weight_decay=0.03,
        schedule=_warm_then_linear,
        clip=1,
        frozen=("encoder.conv1", "encoder.bn1", "encoder.layer1"),
        backbone_rate=0.25,
        muon=True,
    ),
}
