"""`Lenses`: the fisheye lenses of a 360-degree camera, and where each one's image is in the frame that it sends."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import files
from ..errors import InputError
from .optics import Optics
from .resizing import Size

#: From the panorama's frame to the first lens's optical frame: that lens looks forward, with its rows level.
_FIRST_LENS = np.array([[0.0, -1, 0], [0, 0, -1], [1, 0, 0]])
#: The `rotation` of a second lens that looks straight back, the same way up.
BACK_TO_BACK = np.diag([-1.0, 1, -1])
#: A frame may be this much wider or narrower than the one that the lenses were calibrated in.
_SHAPE_TOLERANCE = 0.015


@dataclass(frozen=True)
class Lens:
    """One lens.

    Attributes:
        rotation: [3][3], from the first lens's optical frame to this one's.
        fov: the degrees across its image circle.
        offset: the (column, row) in the frame at which its image begins.
        turn: the degrees clockwise by which its image is turned in the frame: 0, 90, 180 or 270.
    """

    optics: Optics
    rotation: tuple[tuple[float, ...], ...]
    fov: float
    offset: tuple[int, int] = (0, 0)
    turn: int = 0

    @property
    def size_in_frame(self) -> Size:
        width, height = self.optics.resolution
        return (height, width) if self.turn % 180 else (width, height)

    @cached_property
    def to_optical(self) -> NDArray:
        """[3, 3], from the panorama's frame to its optical frame."""
        return np.array(self.rotation) @ _FIRST_LENS

    @cached_property
    def reach(self) -> float:
        """Radians from its axis to the rim of what it sees."""
        return min(float(np.radians(self.fov)) / 2, self.optics.widest_angle)

    @cached_property
    def pixels_per_radian(self) -> float:
        """Its resolution near the axis."""
        return float(self.optics.radii(np.array([0.1]))[0]) / 0.1

    def locate(self, directions: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Where it sees [..., 3] unit directions of the panorama's frame.

        Returns:
            The fractional column and row in the frame, and the margin: about how many radians inside the edge of
            its view each direction is, negative if outside.
        """
        x, y, z = np.tensordot(self.to_optical.astype(directions.dtype), directions, axes=(1, -1))
        column, row = self.optics.project(x, y, z)
        width, height = self.optics.resolution
        inside_image = np.minimum(np.minimum(column, width - 1 - column), np.minimum(row, height - 1 - row))
        margin = np.minimum(self.reach - np.arccos(np.clip(z, -1, 1)), inside_image / self.pixels_per_radian)
        for _ in range(self.turn // 90):
            column, row = height - 1 - row, column
            width, height = height, width
        return column + self.offset[0], row + self.offset[1], margin


@dataclass(frozen=True)
class Lenses:
    """A camera's one or two lenses. The first looks forward, at the centre of the stitched panorama.

    Attributes:
        frame_size: the (width, height) that they were calibrated at. A frame of that shape may have any size.
    """

    lenses: tuple[Lens, ...]
    frame_size: Size

    @classmethod
    def read(cls, source: "files.PathLike | Lenses") -> "Lenses":
        """Read a Kalibr camchain. `FILE:cam2,cam3` picks from one that holds more than two cameras."""
        from . import camchains

        return source if isinstance(source, Lenses) else camchains.read(source)

    @classmethod
    def from_dict(cls, camchain: dict[str, Any]) -> "Lenses":
        from . import camchains

        return camchains.parse(camchain, "the lenses")

    def to_dict(self) -> dict[str, Any]:
        """The camchain, in plain types that JSON and YAML can hold."""
        from . import camchains

        return camchains.describe(self)

    def check_frame(self, size: Size, name: str) -> None:
        width, height = self.frame_size
        if abs(size[0] * height / (size[1] * width) - 1) > _SHAPE_TOLERANCE:
            raise InputError(
                f"{name} is {size[0]}x{size[1]}, but the lenses lie in a frame shaped like {width}x{height}: "
                "fit them to this camera, or set frame_size and frame_offset in their file"
            )

    def join(self, *images: NDArray) -> NDArray:
        """The frame of a camera that sends each lens's [H, W, 3] uint8 image by itself, given in the lenses' order."""
        shapes = [list(np.shape(image)) for image in images]
        expected = [[*lens.size_in_frame[::-1], 3] for lens in self.lenses]
        if shapes != expected:
            raise InputError(f"expected an image for each lens, of shapes {expected}; got {shapes}")
        frame = np.zeros((*self.frame_size[::-1], 3), images[0].dtype)
        for lens, image in zip(self.lenses, images):
            left, top = lens.offset
            frame[top : top + image.shape[0], left : left + image.shape[1]] = image
        return frame

    def stitch(self, frame: NDArray, size: Size, rotation: NDArray | None = None) -> NDArray:
        """The panorama of a raw frame; see `stitching.stitch`."""
        from . import stitching

        return stitching.stitch(frame, self, size, rotation)
