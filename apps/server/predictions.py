"""The work behind `POST /predict`: a picture's bytes in, one result's bytes out. It knows nothing of HTTP."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field

from panoexport.runtime import Engine, InputError, writers
from panoexport.runtime.geometry.corners import SHAPES

from ..option_text import parse_fov, parse_up

if TYPE_CHECKING:
    FormatName = str
    ShapeName = str
else:
    FormatName, ShapeName = Literal[tuple(writers.FORMATS)], Literal[tuple(SHAPES)]

#: A dense cloud this wide is 230 MB. `predict` goes to 8192, which would let one small request cost a gigabyte.
_MAX_COLOUR_WIDTH = 4096


class Options(BaseModel):
    """The query of one request. A misspelt name is refused, since ignoring it would change the result."""

    model_config = ConfigDict(extra="forbid")

    camera_height: float | None = Field(None, description="Metres above the floor. Without it, results are relative.")
    ceiling_height: float | None = Field(None, description="Metres from floor to ceiling, instead of camera_height.")
    format: FormatName = Field("json", description="One of the formats that `predict --save` names.")
    shape: ShapeName = Field("free", description="How the room is fitted.")
    up: str | None = Field(None, description="level, or X,Y,Z. By default it is found from the picture.")
    fov: str | None = Field(None, description="A cropped picture's field of view: 360, or 360x120.")


class _CappedPrediction(writers.Prediction):
    def picture_height(self, max_width: int) -> int:
        return super().picture_height(min(max_width, _MAX_COLOUR_WIDTH))


@dataclass(frozen=True)
class Predictor:
    """Answers requests, from any thread. `mask` is [h, w] bool, false where every picture is to be ignored."""

    engine: Engine
    max_pixels: int
    mask: NDArray | None = None

    def __call__(self, data: bytes, options: Options) -> bytes:
        """Raises `InputError` for whatever is the request's fault."""
        fov, up = parse_fov(options.fov), parse_up(options.up)
        picture = self.engine.read(data, fov, max_pixels=self.max_pixels)
        scene = self.engine(
            picture, options.camera_height, ceiling_height=options.ceiling_height, up=up, mask=self.mask
        )
        if not scene.usable:
            raise InputError(f"the picture cannot be measured: {scene.reason}")
        colour_width = min(writers.FORMATS[options.format].colour_width, _MAX_COLOUR_WIDTH)
        if colour_width > picture.pixels.shape[1]:  # it was decoded no larger than the network needs
            picture = self.engine.read(data, fov, width=colour_width)
        asked = options.model_dump(exclude={"format"}) | {"fov": fov, "up": up}
        return writers.encode(options.format, _CappedPrediction(scene, picture, options.shape, options=asked))
