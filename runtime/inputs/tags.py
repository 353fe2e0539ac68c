"""What a file says of its sphere: Google's Photo Sphere (GPano) tags, and both versions of Spherical Video."""

import math
import struct
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .resizing import Size

#: Photographs and version 1 of Spherical Video give their crops the same names, in these two namespaces.
_NAMESPACES = "http://ns.google.com/photos/1.0/panorama/", "http://ns.google.com/videos/1.0/spherical/"

#: Degrees across, or (across, down).
FieldOfView = float | tuple[float, float]
#: How two eyes share a frame.
TOP_BOTTOM, LEFT_RIGHT = "top-bottom", "left-right"


class Window(NamedTuple):
    """A rectangle of the sphere, as shares of the full panorama's width and height."""

    left: float
    top: float
    width: float
    height: float

    @classmethod
    def centred(cls, fov: FieldOfView, size: Size) -> "Window | None":
        across, down = extent(fov, size)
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


def extent(fov: FieldOfView, size: Size) -> tuple[float, float]:
    """(across, down) in degrees. Given only `across`, the pixels are taken to be square."""
    if isinstance(fov, tuple | list):
        return fov[0], fov[1]
    return fov, fov * size[1] / size[0]


@dataclass(frozen=True)
class Tags:
    """A file's tags, whichever standard they came in.

    Attributes:
        projection: such as "equirectangular" or "cubemap"; None if untagged.
        stereo: `TOP_BOTTOM`, `LEFT_RIGHT`, or None.
        up: the world's up in the camera's frame, from the pose.
        window: the crop, if it is given as shares of the sphere.
        properties: the XML properties, which give a crop in pixels.
        is_video: a video's tags describe its frames as they are, while a photograph's often outlive an edit.
    """

    projection: str | None = None
    stereo: str | None = None
    up: NDArray | None = None
    window: Window | None = None
    properties: dict[str, str] = field(default_factory=dict)
    is_video: bool = False

    def crop(self, size: Size, name: str) -> Window | None:
        """The tagged crop of a picture, or of one eye, of `size`. Raises if the tags cannot be its own.

        Only ratios are used, since editors resize pictures and leave the tags.
        """
        if self.window is not None:
            return self.window

        def pixels(key: str, default: float = 0) -> float:
            return _number(self.properties, f"{key}Pixels", name, default)

        width, height = pixels("CroppedAreaImageWidth"), pixels("CroppedAreaImageHeight")
        full_width = pixels("FullPanoWidth")
        full_height = pixels("FullPanoHeight", full_width / 2)
        if min(width, height, full_width, full_height) <= 0 or min(width / full_width, height / full_height) > 0.999:
            return None
        if "CroppedAreaTopPixels" not in self.properties and height < 0.999 * full_height:
            raise InputError(
                f"{name} is tagged as cropped, but has no CroppedAreaTopPixels to say where its horizon is: "
                "if that is in the middle, state its field of view"
            )
        left, top = pixels("CroppedAreaLeft", (full_width - width) / 2), pixels("CroppedAreaTop")
        crop = Window(left / full_width, top / full_height, width / full_width, height / full_height)
        fits = self.is_video or abs(size[0] / size[1] * height / width - 1) < 0.01
        if not fits and is_full_sphere(size):  # an editor has padded it out to the whole sphere
            return None
        if not fits or crop.width > 1.001 or crop.top < 0 or crop.top + crop.height > 1.001:
            raise InputError(
                f"{name} is {size[0]}x{size[1]}, which does not fit its GPano crop of {width:g}x{height:g} "
                f"at row {top:g} of {full_height:g}: state its field of view"
            )
        return crop


def is_full_sphere(size: Size) -> bool:
    """Whether (width, height) is 2:1, give or take what stitchers and video codecs round off."""
    width, height = size
    return abs(width - 2 * height) <= max(1, 0.015 * width)


def from_xml(xml: bytes, name: str, is_video: bool = False) -> Tags:
    """Read a photograph's XMP packet, or the XML of Spherical Video version 1."""
    properties = _properties(xml, name)
    up = None
    if "PosePitchDegrees" in properties or "PoseRollDegrees" in properties:
        up = _up(_number(properties, "PosePitchDegrees", name), _number(properties, "PoseRollDegrees", name))
    stereo = properties.get("StereoMode", "").lower()
    return Tags(
        projection=properties.get("ProjectionType", "").lower() or None,
        stereo=stereo if stereo in (TOP_BOTTOM, LEFT_RIGHT) else None,
        up=up,
        properties=properties,
        is_video=is_video,
    )


#: By the values of FFmpeg's AVSphericalProjection and AVStereo3DType.
_PROJECTIONS = {0: "equirectangular", 1: "cubemap", 2: "equirectangular", 3: "equirectangular", 5: "fisheye"}
_HALF_EQUIRECTANGULAR = 3
_STEREO_MODES = {1: LEFT_RIGHT, 2: TOP_BOTTOM}


def from_video(xml: bytes, spherical: bytes | None, stereo: bytes | None, name: str) -> Tags:
    """Join version 1's XML with FFmpeg's AVSphericalMapping and AVStereo3D, where version 2 has precedence."""
    first = from_xml(xml, name, is_video=True)
    projection, up, window = first.projection, None, None
    if spherical:
        kind, _, pitch, roll, *bounds = struct.unpack_from("=4i4I", spherical)
        projection = _PROJECTIONS.get(kind, "another projection")
        if pitch or roll:
            up = _up(pitch / 2**16, roll / 2**16)
        left, top, right, bottom = (bound / 2**32 for bound in bounds)
        if any(bounds):
            window = Window(left, top, 1 - left - right, 1 - top - bottom)
        elif kind == _HALF_EQUIRECTANGULAR:
            window = Window(0.25, 0, 0.5, 1)
    eyes = _STEREO_MODES.get(struct.unpack_from("=i", stereo)[0]) if stereo else first.stereo
    return Tags(projection, eyes, up, window, first.properties, is_video=True)


def _properties(xml: bytes, name: str) -> dict[str, str]:
    """The properties in our namespaces, whether written as attributes or as elements."""
    if not any(namespace.encode() in xml for namespace in _NAMESPACES):
        return {}
    from defusedxml import ElementTree

    try:
        root = ElementTree.fromstring(xml.rstrip(b"\0 \r\n"))
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{name} has GPano tags that cannot be read ({error})") from error
    properties = {}
    for node in root.iter():
        for qualified, text in [(node.tag, node.text or ""), *node.attrib.items()]:
            namespace, _, key = qualified.removeprefix("{").partition("}")
            if namespace in _NAMESPACES:
                properties[key] = text.strip()
    return properties


def _number(properties: dict[str, str], key: str, name: str, default: float = 0) -> float:
    try:
        value = float(properties.get(key, default))
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"{name}: GPano:{key} is {properties[key]!r}, not a number")
    return value


def _up(pitch_deg: float, roll_deg: float) -> NDArray:
    """The world's up in the frame of a camera that looks up by `pitch_deg` and leans right by `roll_deg`.

    GPano turns the camera by Rz(-heading) Rx(pitch) Ry(roll), with x right and y forward, and video does the same
    in other axes. Up is that matrix's last row, and heading does not enter it.
    """
    pitch, roll = math.radians(pitch_deg), math.radians(roll_deg)
    return np.array([math.sin(pitch), math.sin(roll) * math.cos(pitch), math.cos(roll) * math.cos(pitch)])
