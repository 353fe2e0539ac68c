"""From a checkpoint, ours or anyone's, to a model; and writing ours."""

import logging
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch

from panoexport.runtime import Card, InputError, files
from panoexport.runtime import card as cards
from panoexport.runtime.description import Arch, Description

from . import builtin, weight_sets
from .checkpoint_files import read_file
from .registry import ARCHITECTURES, Model, architecture, create, create_own
from .weight_sets import Tensors, some

log = logging.getLogger("panoexport")

#: Published tensors that no forward pass reads.
_UNUSED = ("norm.", "channel_reduce.")


def read(path: files.PathLike) -> Mapping[str, Any]:
    """The contents of a checkpoint file, on the CPU."""
    return builtin.read_checkpoint() if path == files.BUILTIN_NAME else read_file(files.existing(path))


def load(path: files.PathLike, arch: Arch = None) -> Model:
    """Load a checkpoint strictly, in eval mode.

    `arch` is needed for a network of your own, and for a built-in one whose keys are ambiguous.
    """
    description, contents = Description.of(arch), read(path)
    card = Card.from_json(contents[cards.KEY], Path(path)) if cards.KEY in contents else None
    key = description.key or ("state_dict" if card else None)
    sets = weight_sets.by_prefix(weight_sets.flatten(contents), key, path)

    if card and card.adapter and not description.arch:
        if not _is_registered(card.architecture):
            raise InputError(
                f"{path} holds your own network {card.architecture!r}, and a file never brings its code: "
                "pass --arch FILE.py:NAME"
            )
        description = replace(description, arch=card.architecture)
    if description.names_code or _is_registered(description.arch):
        model = _load_own(path, sets, description, card)
    else:
        model = _load_built_in(path, sets, description, card)
    return replace(model, trained_on=card.trained_on) if card else model


def save(model: Model, path: files.PathLike, **extra: Any) -> None:
    """Write a checkpoint that carries its card."""
    state = model.bare_network.state_dict()
    with files.atomic(path) as scratch:
        torch.save({cards.KEY: model.card().to_json(), "state_dict": state, **extra}, scratch)


def _is_registered(name: str | None) -> bool:
    return name in ARCHITECTURES and ARCHITECTURES[name].description is not None


def _load_own(path: files.PathLike, sets: dict[str, Tensors], description: Description, card: Card | None) -> Model:
    # Only numbers are taken from the file. Text could name code, as the path of a repository does.
    stored = card.options if card and card.adapter else {}
    numbers = {name: value for name, value in stored.items() if isinstance(value, int | float)}
    model = create_own(description.over(Description(options=numbers)))
    network = model.bare_network
    tensors = weight_sets.best_for(network, sets, path)
    weight_sets.fill(network, tensors, model.name, path)
    if weight_sets.unused(network, tensors):
        model.card()  # which runs it, and some networks make buffers on their first call
        weight_sets.fill(network, tensors, model.name, path)
    if extra := [key for key in weight_sets.unused(network, tensors) if "." in key or tensors[key].ndim]:
        raise InputError(f"{path} has tensors that {model.name} has no place for: {some(extra)}; check --arch-options")
    return model


def _load_built_in(
    path: files.PathLike, sets: dict[str, Tensors], description: Description, card: Card | None
) -> Model:
    arch = description.arch
    if arch:
        architecture(arch)
    if card:
        tensors, candidates, options = sets.get("state_dict", {}), [card.architecture], card.options
    else:
        recognised = [prefix for prefix, found in sets.items() if _recognise(found)]
        if not recognised:
            raise InputError(
                f"{path} matches no network that panoexport knows; for your own, pass --arch FILE.py:NAME. "
                f"It holds {some(next(iter(sets.values()), {}))}"
            )
        tensors = sets[weight_sets.only(recognised, path)]
        candidates, options = _recognise(tensors), {}
    if arch and arch not in candidates:
        raise InputError(f"{path} holds {' or '.join(candidates)}, not {arch}")
    if not arch and len(candidates) > 1:
        raise InputError(
            f"{path} could be either PanoFormer, whose keys are the same: pass --arch panoformer "
            "(EGformer's authors' weights, relative depth) or --arch panoformer-original (metres)"
        )
    name = arch or candidates[0]
    if name not in ARCHITECTURES:
        raise InputError(f"{path} holds {name!r}, which this release does not have: upgrade panoexport")
    if name == "lgtnet" and not options:
        options = {"layers": _lgtnet_layers(tensors)}

    model = create(name, **{**options, **description.options})
    weight_sets.fill(model.network, tensors, name, path)
    if extra := [key for key in weight_sets.unused(model.network, tensors) if not key.startswith(_UNUSED)]:
        log.warning("%s: skipped tensors that %s does not use: %s", path, name, some(extra))
    description.require_agreement(model.card(), path)
    return model


def _recognise(keys: Collection[str]) -> list[str]:
    return [
        name
        for name, row in ARCHITECTURES.items()
        if row.signature and all(any(key.startswith(prefix) for key in keys) for prefix in row.signature)
    ]


def _lgtnet_layers(keys: Collection[str]) -> int:
    """The published sizes are 6 and 8, so a count between them means that tensors are missing."""
    count = 1 + max(int(number) for key in keys for number in re.findall(r"^transformer\.layers\.(\d+)", key))
    return 6 if count <= 6 else max(count, 8)
