"""Opening a checkpoint without importing or running anything that it names."""

import pickle
import re
import warnings
import zipfile
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file

from panoexport.runtime import InputError, model_files
from panoexport.runtime.errors import first_line

from . import weight_sets

# Trainers store scores as NumPy scalars and arrays, whose constructors moved in NumPy 2.
_NUMPY_CONSTRUCTORS = {"scalar": np.float64(0).__reduce__()[0], "_reconstruct": np.empty(0).__reduce__()[0]}
_NUMPY: list[Any] = [
    np.dtype,
    np.ndarray,
    *{type(np.dtype(code)) for code in "?bBhHiIlLqQefdU"},
    *(
        (constructor, f"numpy.{core}.multiarray.{name}")
        for name, constructor in _NUMPY_CONSTRUCTORS.items()
        for core in ("core", "_core")
    ),
]
#: Classes, by their capital letter, and the containers that have none. Anything else is taken for a function.
_DATA_TYPE = re.compile(
    r".*\._*[A-Z]\w*|builtins\.(bool|dict|float|int|list|object|str|tuple)|collections\.(defaultdict|deque)|datetime\.\w+"
)


def _placeholder(name: str) -> tuple[type, str]:
    """What the unpickler gets for the class `name`: every object of it loads as a dict."""
    return type("Placeholder", (), {"__new__": lambda *_: OrderedDict()}), name


def _carries_code(path: Path, name: str) -> InputError:
    return InputError(f"{path} carries code ({name}), which was not run: save only the state dict")


def _unpickle(path: Path) -> Any:
    """Settings that are saved beside the weights, as Lightning's are, may be objects of any class."""
    is_zip = zipfile.is_zipfile(path)
    with torch.serialization.safe_globals(_NUMPY), warnings.catch_warnings(), path.open("rb") as file:
        warnings.simplefilter("ignore")
        unknown = sorted(torch.serialization.get_unsafe_globals_in_checkpoint(path)) if is_zip else []
        if functions := [name for name in unknown if not _DATA_TYPE.fullmatch(name)]:
            raise _carries_code(path, functions[0])
        with torch.serialization.safe_globals([_placeholder(name) for name in unknown]):
            contents = torch.load(file, map_location="cpu", weights_only=True)
    if unknown and not (isinstance(contents, Mapping) and weight_sets.flatten(contents)):
        raise _carries_code(path, unknown[0])  # a whole network was pickled, in place of its weights
    return contents


def read_file(path: Path) -> Mapping[str, Any]:
    """The contents of a file from `torch.save` or of a safetensors file, on the CPU."""
    if not model_files.is_checkpoint(path):
        raise InputError(f"{path} is not a PyTorch checkpoint")
    try:
        contents = load_file(path) if model_files.is_safetensors(path) else _unpickle(path)
    except InputError:
        raise
    except Exception as error:  # damaged files fail in many ways, deep inside the unpickler
        refused = re.search(r"GLOBAL (\S+)", str(error))
        if refused and isinstance(error, pickle.UnpicklingError):
            raise _carries_code(path, refused[1]) from None
        raise InputError(f"{path} is cut short or is not a checkpoint ({first_line(error)[:90]})") from error
    if not isinstance(contents, Mapping):
        raise InputError(f"{path} holds a {type(contents).__name__}, not a network's weights")
    return contents
