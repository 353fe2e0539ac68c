"""Every architecture that panoexport knows, and the facts that go on its card."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import torch
from torch import nn

from panoexport.runtime import Card, InputError, output_choice
from panoexport.runtime.card import DepthKind
from panoexport.runtime.description import MEANINGS, Description
from panoexport.runtime.inputs.resizing import Size

from . import foreign
from .networks.dopnet import DOPNet
from .networks.egformer import EGformer
from .networks.horizonnet import HorizonNet, LED2Net
from .networks.lgtnet import LGTNet
from .networks.panobase import PanoBase
from .networks.panoformer import PanoFormer
from .networks.panolite import PanoLite

_RELATIVE = {"depth": DepthKind.RELATIVE.value}
_LAYOUT = {name: MEANINGS[name] for name in ("horizon", "ratio")}
_ROOM = {"depth": DepthKind.CAMERA_HEIGHTS.value, **_LAYOUT}
_DEPTH_ERROR = {"depth_error": MEANINGS["depth_error"]}
_BOUNDARIES = {name: MEANINGS[name] for name in ("bon", "cor")}


@dataclass(frozen=True)
class Architecture:
    """One row of the model table.

    Attributes:
        signature: prefixes of keys that, together, only this network's checkpoints have.
        options: the constructor's arguments, with their published values.
        heights: the input heights it can be built for.
        imagenet: the Hugging Face repository of its backbone's pretrained weights.
        description: what `register` was told; None for a built-in architecture.
    """

    build: Callable[..., nn.Module]
    outputs: Mapping[str, str]
    resize: str
    signature: tuple[str, ...]
    options: Mapping[str, Any] = field(default_factory=lambda: {"height": 512})
    heights: tuple[int, ...] = (64, 128, 256, 512)
    imagenet: str | None = None
    description: Description | None = None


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


def register(
    name: str,
    build: Callable[..., nn.Module],
    *,
    size: Size,
    normalize: str | Sequence[float],
    depth: str | None = None,
    resize: str = "area",
    outputs: Sequence[str | int] = (),
    options: Mapping[str, Any] | None = None,
) -> None:
    """Add an architecture to every command, `train` included. The keywords are those of a `Description`.

    Args:
        build: a class or a function that returns an `nn.Module` when it is called with `options`.
        outputs: needed unless depth is all that the network returns.
    """
    if name in ARCHITECTURES and ARCHITECTURES[name].description is None:
        raise InputError(f"{name} is a built-in architecture; register yours under another name")
    choices = tuple(map(str, [outputs] if isinstance(outputs, str | int) else outputs))
    description = Description(name, dict(options or {}), size, resize, normalize, depth, choices)
    meanings = description.meanings([output_choice.split_choice(choice)[0] for choice in choices] or ["depth"])
    ARCHITECTURES[name] = Architecture(build, meanings, resize, (), description.options, (), None, description)


def architecture(name: str) -> Architecture:
    """The row of `name`, which may be "FILE.py:NAME" for a file that registers NAME."""
    if Description(name).names_code:
        given, name = name, _find_code(name)[0]
        if name not in ARCHITECTURES or ARCHITECTURES[name].description is None:
            raise InputError(f"{given} is not registered: describe it in that file with panoexport.models.register")
    if name not in ARCHITECTURES:
        raise InputError(
            f"unknown architecture {name!r}; choose from {', '.join(ARCHITECTURES)}, or give yours as FILE.py:NAME"
        )
    return ARCHITECTURES[name]


def _find_code(arch: str) -> tuple[str, Callable[..., nn.Module]]:
    """The architecture's name and constructor, for "FILE.py:NAME" or "package.module:NAME"."""
    source, _, name = arch.rpartition(":")
    if not source or not name or name.endswith(".py"):
        raise InputError(f"name the class or function that builds the network: --arch {arch.rstrip(':')}:NAME")
    with foreign.on_cpu():
        module = foreign.import_module(source)
    registered = {known: row.build for known, row in ARCHITECTURES.items() if row.description}
    build = registered.get(name) or getattr(module, name, None)
    if not callable(build):
        defined = [key for key, value in vars(module).items() if getattr(value, "__module__", "") == module.__name__]
        choices = ", ".join([*registered, *defined][:12]) or "nothing"
        raise InputError(f"{source} has no class or function {name!r}; it has {choices}")
    aliases = [known for known in registered if registered[known] is build]
    return (aliases[0] if len(aliases) == 1 else name), build


@dataclass(frozen=True)
class Model:
    """A network, which maps [B, 3, H, W] RGB in [0, 1] to outputs by name, and what it was built as.

    Attributes:
        trained_on: as on the card.
    """

    name: str
    options: dict[str, Any]
    network: nn.Module
    trained_on: tuple[str, ...] = ()

    @property
    def bare_network(self) -> nn.Module:
        """The module whose keys a checkpoint has: for your own network, that network without our adapter."""
        return self.network.network if isinstance(self.network, foreign.Adapter) else self.network

    def card(self) -> Card:
        """Describe the model with the weights that it has now."""
        if isinstance(self.network, foreign.Adapter):
            sources = self.network.sources()
            card = self.network.description.card(self.name, sources, _digest(self.bare_network))
        else:
            row, height = ARCHITECTURES[self.name], self.options["height"]
            outputs = {**row.outputs, **(_DEPTH_ERROR if self.options.get("error_head") else {})}
            card = Card(self.name, (2 * height, height), row.resize, outputs, _digest(self.network), self.options)
        return replace(card, trained_on=self.trained_on)


def create(name: str, **options: Any) -> Model:
    """A freshly initialised model in eval mode. Options that are left out take their published values."""
    row = architecture(name)
    if row.description:
        model = create_own(Description(name, options))
        if extra := [output for output in model.card().outputs if output not in row.outputs]:
            raise InputError(f"{model.name} also returns {', '.join(extra)}: register it with `outputs`")
        return model
    allowed = {"height": row.heights, "dim": range(16, 1025, 16), "layers": range(1, 17), "error_head": (0, 1)}
    for option, value in options.items():
        if option not in row.options:
            raise InputError(f"{name} has no option {option!r}; it has {', '.join(row.options)}")
        if value not in allowed[option]:
            raise InputError(f"{name}'s {option} must be in {allowed[option]}; got {value}")
    options = {**row.options, **options}
    return Model(name, options, row.build(**options).eval())


def create_own(description: Description) -> Model:
    """Build a user's network, without running it. What `description` states overrides what was registered."""
    assert description.arch is not None
    name = description.arch
    name, build = _find_code(name) if description.names_code else (name, ARCHITECTURES[name].build)
    if name in ARCHITECTURES and (registered := ARCHITECTURES[name].description):
        description = description.over(registered)
    description.require_input(name)
    with foreign.user_code(f"{name} could not be built", "--arch-options gives its arguments"), foreign.on_cpu():
        network = build(**description.options)
    if not isinstance(network, nn.Module):
        raise InputError(f"{name} must return a torch.nn.Module; it returned a {type(network).__name__}")
    if isinstance(network, nn.DataParallel):
        network = network.module
    return Model(name, dict(description.options), foreign.Adapter(network, description).eval())


def _digest(network: nn.Module) -> str:
    digest = hashlib.sha256()
    for key, tensor in sorted(network.state_dict().items()):
        if tensor.is_floating_point():
            digest.update(key.encode())
            digest.update(tensor.detach().to("cpu", torch.float32).contiguous().numpy().data)
    return f"sha256:{digest.hexdigest()}"
