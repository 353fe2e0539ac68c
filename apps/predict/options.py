"""What a run is asked to do, and the digest by which a result is known to be up to date."""

import hashlib
import importlib.metadata
import json
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from panoexport.runtime import Card, InputError, files, preprocess, writers
from panoexport.runtime.card import DepthKind
from panoexport.runtime.inputs import masks
from panoexport.runtime.inputs.lenses import Lenses
from panoexport.runtime.inputs.pictures import FieldOfView


@dataclass
class Options:
    """The options of `predict`, which `docs/predict.md` describes. `formats` is None for the default ones."""

    output: Path
    formats: tuple[str, ...] | None = None
    camera_height: float | None = None
    ceiling_height: float | None = None
    up: str | tuple[float, ...] | None = None
    fov: FieldOfView | None = None
    shape: str = "free"
    mask: Path | None = None
    lenses: str | None = None
    smooth: bool = True
    poses: Path | None = None
    topic: str | None = None
    imu: str | None = None

    def __post_init__(self) -> None:
        if unknown := set(self.formats or ()) - set(writers.FORMATS):
            raise InputError(f"--save has no {', '.join(sorted(unknown))}; choose from {', '.join(writers.FORMATS)}")
        if self.up == "auto":
            self.up = None
        preprocess.Request(self.camera_height, **self.call_options())
        if self.output.is_file():
            raise InputError(f"{self.output} is a file; -o takes a folder")

    @property
    def has_height(self) -> bool:
        return self.camera_height is not None or self.ceiling_height is not None

    def call_options(self) -> dict[str, Any]:
        """What each call of the engine is given, beside the camera's height. It reads the mask's file."""
        mask = None if self.mask is None else masks.read_mask(self.mask)
        return {"up": self.up, "mask": mask, "ceiling_height": self.ceiling_height}

    @cached_property
    def recorded(self) -> dict[str, Any]:
        """The options that change a result, as its JSON gives them. A mask and lenses are given by a SHA-256."""
        return {
            "camera_height": self.camera_height,
            "ceiling_height": self.ceiling_height,
            "up": self.up,
            "fov": self.fov,
            "shape": self.shape,
            "smooth": self.smooth,
            "mask": file_digest(self.mask),
            "lenses": self.lenses and digest(Lenses.read(self.lenses).to_dict()),
        }

    def settings_digest(self, card: Card) -> str:
        """Stands for everything but the source that a result depends on. The machine that ran it is no part."""
        model = {name: value for name, value in card.to_dict().items() if name not in ("batch", "built_with", "gpu")}
        return digest(importlib.metadata.version("panoexport"), model, self.recorded)

    def check_model(self, card: Card) -> None:
        """Refuse at once what would fail for every picture."""
        needs = {f"the {name} format": writers.FORMATS[name].needs for name in self.formats or ()}
        if self.poses:
            needs["--poses"] = ("metres",)
        for purpose, needed in needs.items():
            if "metres" in needed and not self.has_height and card.depth_kind != DepthKind.METRES:
                raise InputError(f"{purpose} needs metres: give --camera-height or --ceiling-height")
            if "layout" in needed and not card.has_layout:
                raise InputError(f"{purpose} needs a layout, and {card.architecture} gives depth only")
            if "depth" in needed and card.depth_kind is None:
                raise InputError(f"{purpose} needs depth, and {card.architecture} gives a layout only")


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path | None) -> str | None:
    return None if path is None else hashlib.sha256(files.existing(path).read_bytes()).hexdigest()


def source_state(origin: str) -> tuple[str, int, int]:
    """A file's whole path, size and time of change. Like make, a run goes by these and does not read the file."""
    status = files.existing(origin).stat()
    return os.path.abspath(origin), status.st_size, status.st_mtime_ns
