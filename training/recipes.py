"""How each architecture is trained by default: by its paper's recipe, where it has a paper."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial

from numpy.random import Generator

from panoexport import models
from panoexport.runtime.card import DepthKind

from . import losses
from .data import augment
from .data.samples import Batch

#: EGformer trains for 50 epochs on Structured3D, then for 20 on everything.
FIRST_STAGE = 50 / 70


def _constant(progress: float) -> float:
    return 1


def _two_stages(progress: float) -> float:
    second_stage_epochs = math.floor(max(0, progress - FIRST_STAGE) * 70)
    return 0.95**second_stage_epochs


def _warm_then_linear(progress: float) -> float:
    """Up over the first 2% of the run, and down to zero over the last 70%."""
    warm_up = (progress + 0.001) / 0.02
    decay = (1 - progress) / 0.7
    return min(warm_up, 1, decay)


@dataclass(frozen=True)
class Recipe:
    """A loss, an augmentation and optimiser settings.

    Attributes:
        batch: pictures per step in each process.
        schedule: from the share of the run that is done to the share of `learning_rate` to use.
        clip: the largest norm of the gradient.
        muon: whether Muon trains the weight matrices and filters. AdamW trains everything else.
        first_source: a dataset that is used alone in the first stage, if it is among the data.
        frozen: prefixes of the encoder's weights that stay as they are when the run starts from trained ones.
            Its BatchNorm statistics then stay too, and the rest of it learns at `encoder_share` of the
            learning rate, which keeps what it knows of real photographs.
        options: what the network is built with, where that differs from the architecture's defaults.
        channels_last: whether the network tolerates that faster memory format.
    """

    loss: Callable[[losses.Terms, Batch], losses.Terms]
    augment: Callable[[Batch, Generator], Batch]
    learning_rate: float
    batch: int
    epochs: int
    betas: tuple[float, float] = (0.9, 0.999)
    weight_decay: float = 0
    schedule: Callable[[float], float] = _constant
    clip: float | None = None
    first_source: str | None = None
    frozen: tuple[str, ...] = ()
    encoder_share: float = 1
    muon: bool = False
    options: Mapping[str, int] = field(default_factory=dict)
    channels_last: bool = True


_EGFORMER = Recipe(
    losses.scale_and_shift,
    augment.move,
    learning_rate=5e-5,
    batch=1,
    epochs=70,
    betas=(0.5, 0.999),
    weight_decay=0.01,
    schedule=_two_stages,
    first_source="Structured3D",
)
_PANOLITE = Recipe(
    losses.room_heads,
    augment.like_a_camera,
    learning_rate=1.5e-3,
    batch=64,
    epochs=50,
    betas=(0.9, 0.98),
    weight_decay=0.03,
    schedule=_warm_then_linear,
    clip=1,
    frozen=("encoder.conv1", "encoder.bn1", "encoder.layer1"),
    encoder_share=0.25,
    muon=True,
    options={"error_head": 1},
)
RECIPES = {
    "egformer": _EGFORMER,
    "panoformer": _EGFORMER,
    "panoformer-original": Recipe(losses.berhu, augment.move, learning_rate=1e-4, batch=2, epochs=100),
    "dopnet": Recipe(losses.dopnet, augment.for_layout, learning_rate=1e-4, batch=16, epochs=2000),
    "lgtnet": Recipe(losses.lgtnet, augment.for_layout, learning_rate=1e-4, batch=6, epochs=1000),
    "led2net": Recipe(losses.led2net, augment.for_layout, learning_rate=3e-4, batch=6, epochs=1000),
    "horizonnet": Recipe(losses.horizonnet, augment.for_layout, learning_rate=1e-4, batch=8, epochs=300),
    "panolite": _PANOLITE,
    "panobase": replace(
        _PANOLITE,
        learning_rate=1e-3,
        batch=32,
        frozen=("encoder.patches", "encoder.class_token"),
        encoder_share=0.04,
        options={},
    ),
}


def recipe_for(arch: str) -> Recipe:
    """The architecture's own recipe or, for one that was registered, a plain one that fits its outputs."""
    if arch in RECIPES:
        return RECIPES[arch]
    outputs = models.architecture(arch).outputs
    depth_kind = DepthKind(outputs["depth"]) if "depth" in outputs else None
    return Recipe(
        partial(losses.by_outputs, depth_kind=depth_kind),
        augment.move if depth_kind else augment.for_layout,
        learning_rate=2e-4,
        batch=8,
        epochs=50,
        weight_decay=0.01,
        schedule=_warm_then_linear,
        clip=1,
        channels_last=False,
    )
