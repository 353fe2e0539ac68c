"""Telling the forms of a model apart. A file's contents decide, never its name."""

from enum import Enum
from pathlib import Path

from . import files
from .card import Card, NoCardError
from .errors import InputError

_ZIP, _PICKLE = b"PK\x03\x04", b"\x80"
#: The tag of an ONNX file's first field, its IR version.
_ONNX = b"\x08"


class Kind(Enum):
    #: Weights from `torch.save`, or in safetensors.
    CHECKPOINT = "checkpoint"
    #: An ONNX file that has no model card yet.
    PLAIN_ONNX = "plain ONNX file"
    ONNX = "panoexport ONNX file"
    ENGINE = "TensorRT engine"


def model_path(model: files.PathLike) -> Path:
    """The file that `model` names: itself, or the built-in model's ONNX file."""
    return files.BUILTIN_ONNX if model == files.BUILTIN_NAME else files.existing(model)


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(9)


def is_safetensors(path: Path) -> bool:
    """Such a file starts with its JSON header's length, in eight bytes, and then that header."""
    return _start(path)[4:] == b"\0\0\0\0{"


def is_checkpoint(path: Path) -> bool:
    return _start(path).startswith((_ZIP, _PICKLE)) or is_safetensors(path)


def kind_of(path: Path) -> Kind:
    if is_checkpoint(path):
        return Kind.CHECKPOINT
    try:
        return Kind.ENGINE if Card.read(path).is_engine else Kind.ONNX
    except NoCardError:
        if _start(path).startswith(_ONNX):
            return Kind.PLAIN_ONNX
    raise InputError(
        f"{path} is not a PyTorch checkpoint or an ONNX file, and has no panoexport model card as our engines do"
    )


def read_card(path: Path) -> Card:
    """The card of an ONNX file or an engine. For any other form, the error says how to get one of those."""
    kind = kind_of(path)
    if kind is Kind.CHECKPOINT:
        raise InputError(f"{path} is a PyTorch checkpoint: export it first with `panoexport onnx {path}`")
    if kind is Kind.PLAIN_ONNX:
        raise InputError(
            f"{path} has no panoexport model card: it is cut short, or is a plain ONNX file, which "
            f"`panoexport onnx {path} --normalize HOW --depth KIND` converts"
        )
    return Card.read(path)
