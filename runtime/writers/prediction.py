"""What every writer is given."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from ..errors import InputError
from ..geometry.layout import Layout
from ..inputs.pictures import Picture

if TYPE_CHECKING:
    from ..scene import Scene


@dataclass
class Prediction:
    """A scene, with what the writers need beside it.

    Attributes:
        picture: what the scene came from, for the formats that have colour.
        shape: how the room is fitted.
        source, options: the input's name and what was asked of it, for the JSON record.
    """

    scene: "Scene"
    picture: Picture | None = None
    shape: str = "free"
    source: str | None = None
    options: dict[str, Any] | None = None
    _colours: dict[int, NDArray] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def layout(self) -> Layout | None:
        return self.scene.layout if self.shape == "free" else self.scene.layout_as(self.shape)

    def require_layout(self) -> Layout:
        if self.layout is None:
            raise InputError(f"this format needs a layout, and {self.scene.reason or 'the scene has none'}")
        return self.layout

    def require_depth(self) -> NDArray:
        if self.scene.depth is None:
            raise InputError(f"this format needs depth, and {self.scene.card.architecture} gives a layout only")
        return self.scene.depth

    def require_picture(self) -> Picture:
        if self.picture is None:
            raise InputError("this format has colour: pass the picture that the scene came from")
        return self.picture

    def picture_height(self, max_width: int) -> int:
        """The rows of a whole sphere as fine as the picture, up to `max_width` across."""
        return max(1, min(self.require_picture().pixels.shape[1], max_width) // 2)

    def colours(self, height: int) -> NDArray:
        """The picture as [height, 2 * height, 3] RGB. The array is shared, so do not change it."""
        if height not in self._colours:
            self._colours[height] = self.require_picture().at((2 * height, height))
        return self._colours[height]


def jpeg_bytes(rgb: NDArray) -> bytes:
    return simplejpeg.encode_jpeg(np.ascontiguousarray(rgb), quality=90, colorsubsampling="420")
