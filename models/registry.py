"""Every architecture that panoexport knows, and the facts that go on its card."""

import hashlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import torch
from torch import Tensor, nn

from panoexport.runtime import Card, InputError
from panoexport.runtime.card import DepthKind

from .networks.dopnet import DOPNet
from .networks.egformer import EGformer
from .networks.horizonnet import HorizonNet, LED2Net
from .networks.lgtnet import LGTNet
from .networks.panobase import PanoBase
from .networks.panoformer import PanoFormer
from .networks.panolite import PanoLite

_RELATIVE = {"depth": DepthKind.RELATIVE.value}
_LAYOUT = {
    "horizon": "distance to the wall at each longitude, in camera heights",
    "ratio": "height of the ceiling above the camera, in camera heights",
}
_ROOM = {"depth": DepthKind.CAMERA_HEIGHTS.value, **_LAYOUT}
_DEPTH_ERROR = {"depth_error": "expected absolute error of log depth"}
_BOUNDARIES = {
    "bon": "ceiling and floor boundaries, in radians below the horizon",
    "cor": "logit of a corner between two walls",
}


@dataclass(frozen=True)
class Architecture:
    """One row of the model table.

    Attributes:
        signature: prefixes of keys that, together, only this network's checkpoints have.
        options: the constructor's arguments, with their published values.
        heights: the input heights it can be built for.
        imagenet: the Hugging Face repository of its backbone's pretrained weights.
    """

    build: Callable[..., nn.Module]
    outputs: Mapping[str, str]
    resize: str
    signature: tuple[str, ...]
    options: Mapping[str, int] = field(default_factory=lambda: {"height": 512})
    heights: tuple[int, ...] = (64, 128, 256, 512)
    imagenet: str | None = None


_WIDE = {"height": 512, "dim": 1024}
_RESNET50 = "timm/resnet50.tv_in1k"
ARCHITECTURES = {
    "egformer": Architecture(EGformer, _RELATIVE, "area", ("patch_embed.", "dec_stage5.")),
    "dopnet": Architecture(DOPNet, _LAYOUT, "area", ("dattn1.", "gnn."), _WIDE, imagenet="timm/resnet34.tv_in1k"),
    "panolite": Architecture(
        PanoLite,
        _ROOM,
        "area",
        ("merge8.", "latitude."),
        {"height": 256, "error_head": 0},  # `train` adds the head; files stored without the option have none
        heights=(128, 256, 512),
        imagenet="timm/resnet18.tv_in1k",
    ),
    "panobase": Architecture(
        PanoBase,
        _ROOM | _DEPTH_ERROR,
        "area",
        ("merge8.", "to_coarse."),
        {"height": 384},
        heights=(128, 256, 384),
        imagenet="facebook/dinov2-small",
    ),
    "panoformer": Architecture(PanoFormer, _RELATIVE, "area", ("dowsample_0.", "conv.blocks.")),
    "panoformer-original": Architecture(
        partial(PanoFormer, original=True),
        {"depth": DepthKind.METRES.value},
        "opencv-bicubic",
        ("dowsample_0.", "conv.blocks."),
    ),
    "lgtnet": Architecture(
        LGTNet,
        _LAYOUT,
        "pillow-bicubic",
        ("transformer.layers.", "linear_depth_output."),
        {"height": 512, "layers": 8},
        imagenet=_RESNET50,
    ),
    "led2net": Architecture(
        LED2Net,
        _LAYOUT,
        "pillow-bicubic",
        ("bi_rnn.", "feature_extractor.reduce_height_module."),
        _WIDE,
        imagenet=_RESNET50,
    ),
    "horizonnet": Architecture(
        HorizonNet, _BOUNDARIES, "pillow-bicubic", ("bi_rnn.", "reduce_height_module."), _WIDE, imagenet=_RESNET50
    ),
}


def architecture(name: str) -> Architecture:
    if name not in ARCHITECTURES:
        raise InputError(f"unknown architecture {name!r}; choose from {', '.join(ARCHITECTURES)}")
    return ARCHITECTURES[name]


@dataclass(frozen=True)
class Model:
    """A network, which maps [B, 3, H, W] RGB in [0, 1] to outputs by name, and what it was built as."""

    name: str
    options: dict[str, int]
    network: nn.Module

    def card(self) -> Card:
        """Describe the model with the weights that it has now."""
        row, height = ARCHITECTURES[self.name], self.options["height"]
        digest = _digest(self.network.state_dict())
        outputs = {**row.outputs, **(_DEPTH_ERROR if self.options.get("error_head") else {})}
        return Card(self.name, (2 * height, height), row.resize, outputs, digest, self.options)


def create(name: str, **options: int) -> Model:
    """A freshly initialised model in eval mode. Options that are left out take their published values."""
    row = architecture(name)
    allowed = {"height": row.heights, "dim": range(16, 1025, 16), "layers": range(1, 17), "error_head": (0, 1)}
    for option, value in options.items():
        if option not in row.options:
            raise InputError(f"{name} has no option {option!r}; it has {', '.join(row.options)}")
        if value not in allowed[option]:
            raise InputError(f"{name}'s {option} must be in {allowed[option]}; got {value}")
    options = {**row.options, **options}
    return Model(name, options, row.build(**options).eval())


def _digest(tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256()
    for key in sorted(tensors):
        if tensors[key].is_floating_point():
            digest.update(key.encode())
            digest.update(tensors[key].detach().to("cpu", torch.float32).contiguous().numpy().data)
    return f"sha256:{digest.hexdigest()}"
