"""A picture to judge a result by: the panorama with the room's edges, and under it depth in colour."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry import sphere
from ..geometry.layout import Layout
from .prediction import Prediction, jpeg_bytes

HEIGHT = 512
_EDGE = 0, 255, 120
_FRACTION_BITS = 4


def _draw_curve(canvas: NDArray, points: NDArray) -> None:
    pixels = np.stack(sphere.to_pixels(points, HEIGHT), axis=-1)
    pieces = np.split(pixels, np.flatnonzero(np.abs(np.diff(pixels[:, 0])) > HEIGHT) + 1)  # at the seam
    fixed = [np.rint(piece * 2**_FRACTION_BITS).astype(np.int32) for piece in pieces]
    cv2.polylines(canvas, fixed, False, _EDGE, 2, cv2.LINE_AA, _FRACTION_BITS)


def _draw_room(canvas: NDArray, layout: Layout) -> None:
    """Only the edges that the camera can see."""
    heading = sphere.headings(sphere.longitudes(HEIGHT))
    outline = heading * sphere.distances_along(layout.corners, heading)[:, None]
    for z in (-layout.camera_height, layout.height - layout.camera_height):
        _draw_curve(canvas, np.insert(outline, 2, z, axis=1) @ layout.rotation.T)
    floor, ceiling = layout.vertices()[:, sphere.in_view(layout.corners)]
    for low, high in zip(floor, ceiling) if len(floor) <= 40 else ():  # more would hide the picture
        _draw_curve(canvas, np.linspace(low, high, 24))


def _label(canvas: NDArray, text: str) -> None:
    style = cv2.FONT_HERSHEY_SIMPLEX, 0.55
    (width, _), _ = cv2.getTextSize(text, *style, 1)
    canvas[-30:, : width + 20] //= 3
    cv2.putText(canvas, text, (10, HEIGHT - 10), *style, (255, 255, 255), 1, cv2.LINE_AA)


def _coloured(depth: NDArray, unit: str) -> NDArray:
    known = depth > 0
    near, far = np.percentile(depth[known][::7], [1, 99]) if known.any() else (1, 1)
    share = np.log(np.where(known, depth, near) / near) / max(np.log(far / near), 1e-6)
    colours = cv2.applyColorMap((255 - 235 * share.clip(0, 1)).astype(np.uint8), cv2.COLORMAP_TURBO)
    colours[~known] = 0
    canvas = cv2.resize(cv2.cvtColor(colours, cv2.COLOR_BGR2RGB), (2 * HEIGHT, HEIGHT))
    _label(canvas, f"depth ({unit}): red {near:.2f}, blue {far:.2f}")
    return canvas


def draw(prediction: Prediction) -> NDArray:
    """[512, 1024, 3] RGB, or twice as tall with depth."""
    scene, layout, canvas = prediction.scene, prediction.layout, prediction.colours(HEIGHT).copy()
    if layout is not None:
        _draw_room(canvas, layout)
        _label(canvas, f"room ({scene.unit}): floor area {layout.area:.1f}, height {layout.height:.2f}")
    return canvas if scene.depth is None else np.concatenate([canvas, _coloured(scene.depth, scene.unit)])


def jpeg(prediction: Prediction) -> bytes:
    return jpeg_bytes(draw(prediction))
