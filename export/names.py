"""Choosing where a result goes, without ever replacing something that the user needs."""

import re
from dataclasses import replace
from pathlib import Path

from panoexport.runtime import Card, InputError, files, model_files

_ENDINGS = re.compile(r"(\.(fp32|fp16|int8))?\.(onnx|engine|pth\.tar|pth|pt|pkl|ckpt|safetensors)$", re.IGNORECASE)


def stem(source: files.PathLike) -> str:
    return _ENDINGS.sub("", Path(source).name)


def target(
    source: files.PathLike,
    chosen: files.PathLike | None,
    card: Card,
    kind: str,
    named_after: files.PathLike | None = None,
) -> Path:
    """Where to write the `kind` ("onnx" or "engine") of model that `card` describes."""
    precision = "" if (kind, card.precision) == ("onnx", "fp32") else f".{card.precision}"
    path = Path(chosen or f"{stem(named_after or source)}{precision}.{kind}")
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if path.exists():
        if Path(source).exists() and path.samefile(source):
            raise InputError(f"{path} is the input; choose another name with -o")
        if model_files.is_checkpoint(path):
            raise InputError(f"{path} is a checkpoint and will not be replaced; choose another name with -o")
        if path.stat().st_size and not _is_ours(path):
            raise InputError(f"{path} was not made by panoexport and will not be replaced; choose another name with -o")
        if chosen is None and not _same_recipe(path, card):
            raise InputError(f"{path} was made from other weights or options; remove it, or choose a name with -o")
    return path


def _is_ours(path: Path) -> bool:
    try:
        return model_files.kind_of(path) is not model_files.Kind.PLAIN_ONNX
    except InputError:
        return False


def _same_recipe(path: Path, card: Card) -> bool:
    try:
        return replace(Card.read(path), built_with=card.built_with, gpu=card.gpu) == card
    except InputError:
        return False


def only_export(folder: Path) -> Path:
    """The folder's one FP32 export."""
    found = {}
    for path in sorted(folder.glob("[!.]*.onnx")):
        try:
            found[path] = Card.read(path).precision
        except InputError:
            continue
    exports = [path for path, precision in found.items() if precision == "fp32"]
    if len(exports) == 1:
        return exports[0]
    if not found:
        raise InputError("there is no export in this folder: run `panoexport onnx CKPT` first")
    raise InputError(f"name the model to build: {', '.join(path.name for path in exports or found)}")
