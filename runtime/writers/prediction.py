"""What every writer is given."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import cv2
from numpy.typing import NDArray

from ..errors import InputError
from ..geometry.layout import Layout
from ..inputs.pictures import Picture

if TYPE_CHECKING:
    from ..scene import Scene


@dataclass
class Prediction:
    scene: "Scene"
    picture: Picture | None = None
    shape: str = "free"

    @cached_property
    def layout(self) -> Layout | None:
        return self.scene.layout_as(self.shape)

    def require_layout(self) -> Layout:
        if self.layout is None:
            raise InputError("this format needs a layout, and the scene has none")
        return self.layout

    def require_depth(self) -> NDArray:
        if self.scene.depth is None:
            raise InputError(f"this format needs depth, and {self.scene.card.architecture} gives a layout only")
        return self.scene.depth

    def colours(self, height: int) -> NDArray:
        """The picture as [height, 2 * height, 3] RGB."""
        if self.picture is None:
            raise InputError("this format has colour: pass the picture that the scene came from")
        return self.picture.at((2 * height, height))


def jpeg_bytes(rgb: NDArray) -> bytes:
    return cv2.imencode(".jpg", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 90])[1].tobytes()
