"""The model card: the facts that travel inside every checkpoint, ONNX file and engine."""

import json
import mmap
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, fields
from enum import Enum
from pathlib import Path
from typing import Any

from .errors import InputError
from .inputs.lenses import Lenses
from .inputs.resizing import FILTERS

FORMAT = 2
#: The card's key in a checkpoint and in ONNX `metadata_props`.
KEY = "panoexport"
_MARK = b'{"panoexport_format": '
#: TensorRT's limit for a network's name, which is where an engine keeps its card.
_MAX_BYTES = 4096


class DepthKind(str, Enum):
    """What a `depth` output means. It is always measured along the ray."""

    METRES = "metres"
    CAMERA_HEIGHTS = "camera-heights"
    #: Up to an unknown scale and shift.
    RELATIVE = "relative"
    #: One over depth, up to an unknown scale and shift.
    INVERSE = "inverse"


_FORMAT_1_DEPTH = {
    "depth along the ray, in metres": DepthKind.METRES,
    "depth along the ray, in camera heights": DepthKind.CAMERA_HEIGHTS,
    "depth along the ray, up to an unknown scale and shift": DepthKind.RELATIVE,
}


class NoCardError(InputError):
    """A file that holds no model card."""


@dataclass(frozen=True)
class Card:
    """What a model file holds. Sizes are (width, height); `docs/formats.md` describes each field."""

    architecture: str
    input_size: tuple[int, int]
    resize: str
    outputs: dict[str, str]
    weights: str
    options: dict[str, Any] = field(default_factory=dict)
    precision: str = "fp32"
    batch: int = 1
    frame_size: tuple[int, int] | None = None
    level: bool = False
    bgr: bool = False
    lenses: dict[str, Any] | None = None
    adapter: str | None = None
    trained_on: tuple[str, ...] = ()
    calibration: str | None = None
    built_with: dict[str, str] = field(default_factory=dict)
    gpu: str | None = None

    def __post_init__(self) -> None:
        _check_known("resize filter", self.resize, FILTERS)
        if "depth" in self.outputs:
            _check_known("kind of depth", self.outputs["depth"], [kind.value for kind in DepthKind])

    @property
    def depth_kind(self) -> DepthKind | None:
        """None for a network that gives no depth."""
        return DepthKind(self.outputs["depth"]) if "depth" in self.outputs else None

    @property
    def built_in_lenses(self) -> Lenses | None:
        """The lenses whose raw frames the graph stitches; None if it takes panoramas."""
        return None if self.lenses is None else Lenses.from_dict(self.lenses)

    @property
    def graph_size(self) -> tuple[int, int]:
        """The size of the graph's `image` input."""
        return self.frame_size or self.input_size

    @property
    def is_engine(self) -> bool:
        return self.gpu is not None

    @property
    def has_layout(self) -> bool:
        return "horizon" in self.outputs or "bon" in self.outputs

    def to_dict(self) -> dict[str, Any]:
        return {"panoexport_format": FORMAT, **asdict(self)}

    def to_json(self) -> str:
        text = json.dumps(self.to_dict())
        if len(text) >= _MAX_BYTES:
            raise InputError(f"the model card takes {len(text)} bytes, and an engine has room for {_MAX_BYTES - 1}")
        return text

    @classmethod
    def from_json(cls, text: str, source: Path) -> "Card":
        """Parse the card at the start of `text`, in this format or an earlier one."""
        try:
            stored, _ = json.JSONDecoder().raw_decode(text)
            version = stored.pop("panoexport_format")
            if version > FORMAT:
                raise InputError(f"this release reads formats up to {FORMAT}, not {version}")
            for name in stored:
                _check_known("field", name, [known.name for known in fields(cls)])
            if version == 1 and stored["outputs"].get("depth") in _FORMAT_1_DEPTH:
                stored["outputs"]["depth"] = _FORMAT_1_DEPTH[stored["outputs"]["depth"]].value
            for name in ("input_size", "frame_size"):
                stored[name] = stored[name] and tuple(stored[name])
            stored["trained_on"] = tuple(stored.get("trained_on", ()))
            return cls(**stored)
        except InputError as error:
            raise InputError(f"{source} has a newer model card, so upgrade panoexport: {error}") from error
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{source}: its model card is damaged ({error!r})") from error

    @classmethod
    def read(cls, path: Path) -> "Card":
        """Find the card in an ONNX file or an engine, without the library that runs it.

        Both formats keep strings as plain bytes, so an engine that this machine cannot load can
        still say what it was built for.
        """
        if path.stat().st_size:
            with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                # ONNX keeps it after the weights and a plan before them: try the near end first.
                start = data.rfind(_MARK, max(0, len(data) - 2**20))
                start = start if start >= 0 else data.find(_MARK)
                if start >= 0:
                    return cls.from_json(data[start : start + _MAX_BYTES].decode("latin-1"), path)
        raise NoCardError(
            f"{path} has no panoexport model card: it is cut short, or was not made by "
            "`panoexport onnx` or `panoexport trt`"
        )


def _check_known(what: str, value: str, known: Collection[str]) -> None:
    if value not in known:
        raise InputError(f"unknown {what} {value!r}; this release knows {', '.join(known)}")
