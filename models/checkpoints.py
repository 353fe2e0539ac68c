"""Reading checkpoints, ours and the authors', without ever running code from them; and writing ours."""

import logging
import pickle
import re
import warnings
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from panoexport.runtime import Card, InputError, files, model_files
from panoexport.runtime import card as cards
from panoexport.runtime.errors import first_line

from .registry import ARCHITECTURES, Model, architecture, create

log = logging.getLogger("panoexport")

BUILTIN_CHECKPOINT = Path(__file__).parent / "weights" / "panolite.pt"
#: Published tensors that no forward pass reads.
_UNUSED = ("norm.", "channel_reduce.")
# The layout trainers store scores as NumPy scalars, whose constructor moved in NumPy 2.
_SCALAR = np.float64(0).__reduce__()[0]
_SAFE: list[Any] = [
    np.dtype,
    *(type(np.dtype(kind)) for kind in ("float32", "float64", "int32", "int64")),
    *((_SCALAR, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")),
]


def read(path: files.PathLike) -> Mapping[str, Any]:
    """The contents of a checkpoint file, on the CPU."""
    path = BUILTIN_CHECKPOINT if path == files.BUILTIN_NAME else files.existing(path)
    if not model_files.is_checkpoint(path):
        raise InputError(f"{path} is not a PyTorch checkpoint")
    try:
        with torch.serialization.safe_globals(_SAFE), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            contents = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # damaged files fail in many ways, deep inside the unpickler
        refused = re.search(r"GLOBAL (\S+)", str(error))
        if refused and isinstance(error, pickle.UnpicklingError):
            raise InputError(
                f"{path} carries code ({refused[1]}), which was not run: save only the state dict"
            ) from None
        raise InputError(f"{path} is cut short or is not a checkpoint ({first_line(error)[:90]})") from error
    if not isinstance(contents, Mapping):
        raise InputError(f"{path} holds a {type(contents).__name__}, not a network's weights")
    return contents


def tensors_of(contents: Mapping[str, Any]) -> dict[str, Tensor]:
    """The state dict inside any of the published forms, without DataParallel's prefix."""
    state = next((contents[key] for key in ("state_dict", "net") if isinstance(contents.get(key), Mapping)), contents)
    return {str(key).removeprefix("module."): value for key, value in state.items() if isinstance(value, Tensor)}


def load(path: files.PathLike, arch: str | None = None) -> Model:
    """Load a checkpoint strictly, in eval mode. `arch` is needed only where the keys are ambiguous."""
    contents = read(path)
    tensors = tensors_of(contents)
    if arch:
        architecture(arch)
    if cards.KEY in contents:
        card = Card.from_json(contents[cards.KEY], Path(path))
        candidates, options = [card.architecture], card.options
    else:
        candidates, options = _recognise(tensors), {}
    if not candidates:
        raise InputError(f"{path} matches no network that panoexport knows; it holds {_some(tensors)}")
    if arch and arch not in candidates:
        raise InputError(f"{path} holds {' or '.join(candidates)}, not {arch}")
    if not arch and len(candidates) > 1:
        raise InputError(
            f"{path} could be either PanoFormer, whose keys are the same: pass --arch panoformer "
            "(EGformer's authors' weights, relative depth) or --arch panoformer-original (metres)"
        )
    name = arch or candidates[0]
    if name == "lgtnet" and not options:
        layers = max(int(n) for key in tensors for n in re.findall(r"^transformer\.layers\.(\d+)", key)) + 1
        options = {"layers": 6 if layers <= 6 else max(layers, 8)}
    model = create(name, **options)
    _fill(model, tensors, path)
    return model


def save(model: Model, path: files.PathLike, half: bool = False, **extra: Any) -> None:
    """Write a checkpoint that carries its card. `half` rounds the model itself to FP16 and stores that."""
    state = model.network.state_dict()
    if half:
        state = {key: value.half() if value.is_floating_point() else value for key, value in state.items()}
        model.network.load_state_dict(state)
    with files.atomic(path) as scratch:
        torch.save({cards.KEY: model.card().to_json(), "state_dict": state, **extra}, scratch)


def _recognise(keys: Collection[str]) -> list[str]:
    return [
        name
        for name, row in ARCHITECTURES.items()
        if all(any(key.startswith(prefix) for key in keys) for prefix in row.signature)
    ]


def _fill(model: Model, tensors: dict[str, Tensor], path: files.PathLike) -> None:
    wanted = model.network.state_dict()
    counters = {key: value for key, value in wanted.items() if key.endswith("num_batches_tracked")}
    tensors = {**counters, **tensors}
    if missing := [key for key in wanted if key not in tensors]:
        raise InputError(f"{path} lacks tensors that {model.name} needs: {_some(missing)}")
    if misshapen := [
        f"{key} is {list(tensors[key].shape)}, not {list(value.shape)}"
        for key, value in wanted.items()
        if tensors[key].shape != value.shape
    ]:
        raise InputError(f"{path} does not fit {model.name}: {_some(misshapen)}")
    if broken := [key for key in wanted if not tensors[key].isfinite().all()]:
        raise InputError(f"{path} holds NaN or infinite weights: {_some(broken)}")
    if extra := [key for key in tensors if key not in wanted and not key.startswith(_UNUSED)]:
        log.warning("%s: skipped tensors that %s does not use: %s", path, model.name, _some(extra))
    model.network.load_state_dict({key: tensors[key] for key in wanted})


def _some(names: Collection[str]) -> str:
    shown = "; ".join(list(names)[:4]) or "no tensors"
    return shown + (f" and {len(names) - 4} more" if len(names) > 4 else "")
