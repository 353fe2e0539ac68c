"""Google's Photo Sphere (GPano) tags: how the camera leaned, and how much of the sphere it saw."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .resizing import Size

_NAMESPACE = "{http://ns.google.com/photos/1.0/panorama/}"


class Window(NamedTuple):
    """A rectangle of the sphere, as shares of the full panorama's width and height."""

    left: float
    top: float
    width: float
    height: float

    @classmethod
    def centred(cls, fov: float | tuple[float, float], size: Size) -> "Window | None":
        across, down = fov if isinstance(fov, tuple | list) else (fov, fov * size[1] / size[0])
        if not (0 < across <= 360 and 0 < down <= 180):
            raise InputError(f"a field of view of {across:g}x{down:g} degrees does not fit in 360x180")
        width, height = across / 360, down / 180
        return None if width == height == 1 else cls((1 - width) / 2, (1 - height) / 2, width, height)

    def indices(self, size: Size) -> tuple[NDArray, NDArray]:
        """The rows and the columns that it covers in a panorama of `size`."""

        def span(start: float, length: float, count: int) -> NDArray:
            first = round(start * count)
            return np.arange(first, max(first + 1, round((start + length) * count))) % count

        return span(self.top, min(self.height, 1 - self.top), size[1]), span(self.left, self.width, size[0])

    def mask(self, size: Size) -> NDArray:
        """[H, W] bool, true inside."""
        inside = np.zeros(size[::-1], bool)
        inside[np.ix_(*self.indices(size))] = True
        return inside


def read_gpano(xmp: bytes, path: Path) -> dict[str, str]:
    """The GPano properties of an XMP packet, whether written as attributes or as elements."""
    if _NAMESPACE[1:-1].encode() not in xmp:
        return {}
    from defusedxml import ElementTree

    try:
        root = ElementTree.fromstring(xmp.rstrip(b"\0 \r\n"))
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{path} has GPano tags that cannot be read ({error})") from error
    pairs = (pair for node in root.iter() for pair in [(node.tag, node.text or ""), *node.attrib.items()])
    return {name.removeprefix(_NAMESPACE): text.strip() for name, text in pairs if name.startswith(_NAMESPACE)}


def _number(found: dict[str, str], name: str, path: Path) -> float:
    try:
        value = float(found.get(name, 0))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{path}: GPano:{name} is {found[name]!r}, not a number")
    return value


def up(found: dict[str, str], path: Path) -> NDArray | None:
    """The world's up in the camera's frame, if the pose is tagged.

    The specification turns the camera by Rz(-heading) Rx(pitch) Ry(roll), with x right and y forward.
    Up is that matrix's last row, and heading does not enter it.
    """
    names = "PosePitchDegrees", "PoseRollDegrees"
    if not any(name in found for name in names):
        return None
    pitch, roll = (math.radians(_number(found, name, path)) for name in names)
    return np.array([math.sin(pitch), math.sin(roll) * math.cos(pitch), math.cos(roll) * math.cos(pitch)])


def window(found: dict[str, str], size: Size, path: Path) -> Window | None:
    """The tagged crop. Only ratios are used, since editors resize pictures and leave the tags."""
    if (projection := found.get("ProjectionType", "equirectangular").lower()) != "equirectangular":
        raise InputError(f"{path} is tagged as {projection!r}; only equirectangular pictures are supported")
    names = "Left", "Top", "ImageWidth", "ImageHeight"
    left, top, width, height = (_number(found, f"CroppedArea{name}Pixels", path) for name in names)
    full_width, full_height = (_number(found, f"FullPano{name}Pixels", path) for name in ("Width", "Height"))
    if min(width, height, full_width, full_height) <= 0:
        return None
    crop = Window(left / full_width, top / full_height, width / full_width, height / full_height)
    fits = abs(size[0] / size[1] * height / width - 1) < 0.01
    if min(crop.width, crop.height) > 0.999 or (not fits and size[0] == 2 * size[1]):
        return None
    if not fits or crop.width > 1.001 or crop.top < 0 or crop.top + crop.height > 1.001:
        raise InputError(
            f"{path} is {size[0]}x{size[1]}, which does not fit its GPano crop of {width:g}x{height:g} "
            f"at row {top:g} of {full_height:g}: state its field of view"
        )
    return crop
