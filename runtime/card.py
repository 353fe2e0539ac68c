"""The model card: the facts that travel inside every checkpoint, ONNX file and engine."""

import json
import mmap
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .errors import InputError
from .resizing import FILTERS

FORMAT = 1
#: The card's key in a checkpoint and in ONNX `metadata_props`.
KEY = "panoexport"
_MARK = b'{"panoexport_format": '
#: TensorRT's limit for a network's name, which is where an engine keeps its card.
_MAX_BYTES = 4096

# What a `depth` output means.
AFFINE = "depth along the ray, up to an unknown scale and shift"
CAMERA_HEIGHTS = "depth along the ray, in camera heights"
METRES = "depth along the ray, in metres"


@dataclass(frozen=True)
class Card:
    """What a model file holds. Sizes are (width, height); `docs/formats.md` describes each field."""

    architecture: str
    input_size: tuple[int, int]
    resize: str
    outputs: dict[str, str]
    weights: str
    options: dict[str, int] = field(default_factory=dict)
    precision: str = "fp32"
    batch: int = 1
    frame_size: tuple[int, int] | None = None
    level: bool = False
    calibration: str | None = None
    built_with: dict[str, str] = field(default_factory=dict)
    gpu: str | None = None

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
        return json.dumps(self.to_dict())

    @classmethod
    def from_json(cls, text: str, source: Path) -> "Card":
        """Parse the card at the start of `text`."""
        try:
            fields, _ = json.JSONDecoder().raw_decode(text)
            version = fields.pop("panoexport_format")
            if version <= FORMAT:
                for name in ("input_size", "frame_size"):
                    fields[name] = fields[name] and tuple(fields[name])
                if fields["resize"] not in FILTERS:
                    raise KeyError(fields["resize"])
                return cls(**fields)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{source}: its model card is damaged ({error!r})") from error
        raise InputError(f"{source} has format {version} and this release reads {FORMAT}: upgrade panoexport")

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
        raise InputError(
            f"{path} has no panoexport model card: it is cut short, or was not made by "
            "`panoexport onnx` or `panoexport trt`"
        )
