"""The pixels of a `sensor_msgs/Image`."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from panoexport.runtime import InputError
from panoexport.runtime.inputs import decoding


class _Encoding(NamedTuple):
    """How one encoding is laid out, and the OpenCV conversion to RGB that it needs, if any."""

    channels: int
    conversion: int | None = None
    bytes_per_value: int = 1
    bgr: bool = False
    #: 1.5 where a half-height plane of colour follows the brightness.
    rows_per_line: float = 1


# Drivers fill the fourth channel with anything, zero included, so it is dropped and not read as a mask.
_COLOUR = {
    "rgb": _Encoding(3),
    "bgr": _Encoding(3, bgr=True),
    "rgba": _Encoding(4, cv2.COLOR_RGBA2RGB),
    "bgra": _Encoding(4, cv2.COLOR_BGRA2RGB),
    "mono": _Encoding(1, cv2.COLOR_GRAY2RGB),
    "bayer_rggb": _Encoding(1, cv2.COLOR_BayerRGGB2RGB),
    "bayer_bggr": _Encoding(1, cv2.COLOR_BayerBGGR2RGB),
    "bayer_gbrg": _Encoding(1, cv2.COLOR_BayerGBRG2RGB),
    "bayer_grbg": _Encoding(1, cv2.COLOR_BayerGRBG2RGB),
}
_ENCODINGS = {
    **{f"{name}8": encoding for name, encoding in _COLOUR.items()},
    **{f"{name}16": encoding._replace(bytes_per_value=2) for name, encoding in _COLOUR.items()},
    # What cv_bridge writes for an OpenCV picture when it is given no encoding.
    "8UC1": _COLOUR["mono"],
    "8UC3": _COLOUR["bgr"],
    "8UC4": _COLOUR["bgra"],
    **dict.fromkeys(("uyvy", "yuv422"), _Encoding(2, cv2.COLOR_YUV2RGB_UYVY)),
    **dict.fromkeys(("yuyv", "yuv422_yuy2"), _Encoding(2, cv2.COLOR_YUV2RGB_YUY2)),
    "nv12": _Encoding(1, cv2.COLOR_YUV2RGB_NV12, rows_per_line=1.5),
    "nv21": _Encoding(1, cv2.COLOR_YUV2RGB_NV21, rows_per_line=1.5),
}


def read_pixels(image: Any) -> tuple[NDArray, bool]:
    """[H, W, 3] uint8, and whether it is BGR. For `rgb8` and `bgr8` it is a view of the message."""
    encoding = _ENCODINGS.get(image.encoding)
    if encoding is None:
        raise InputError(f"the encoding {image.encoding[:40]!r} cannot be read; use one of {', '.join(_ENCODINGS)}")
    decoding.check_size((image.width, image.height), "the image")

    data = np.frombuffer(image.data, np.uint8)
    rows = int(image.height * encoding.rows_per_line)
    row_bytes = image.width * encoding.channels * encoding.bytes_per_value
    described = f"a {image.width}x{image.height} {image.encoding} image"
    if not rows or not 0 < row_bytes <= image.step or len(data) != rows * image.step:
        raise InputError(f"{described} cannot have a step of {image.step} and {len(data)} bytes of data")

    values = data.reshape(rows, image.step)[:, :row_bytes]
    if encoding.bytes_per_value == 2:
        high_byte = 0 if image.is_bigendian else 1
        values = values[:, high_byte::2]
    pixels = values.reshape(rows, image.width, encoding.channels)
    if encoding.conversion is None:
        return pixels, encoding.bgr
    try:
        return cv2.cvtColor(pixels, encoding.conversion), False
    except cv2.error as error:
        raise InputError(f"{described} is not possible: that encoding needs even sizes") from error
