"""A picture to judge a result by: the panorama with the room's edges, and under it depth and its error."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry import sphere
from ..geometry.layout import Layout
from .prediction import Prediction, jpeg_bytes

HEIGHT = 512
_EDGE = 0, 255, 120
_FRACTION_BITS = 4
_LARGEST_ERROR = 0.25


def _draw_curve(canvas: NDArray, points: NDArray) -> None:
    pixels = np.stack(sphere.to_pixels(points, HEIGHT), axis=-1)
    pieces = np.split(pixels, np.flatnonzero(np.abs(np.diff(pixels[:, 0])) > HEIGHT) + 1)  # at the seam
    fixed = [np.rint(piece * 2**_FRACTION_BITS).astype(np.int32) for piece in pieces]
    simplified = [cv2.approxPolyDP(piece, 0.3 * 2**_FRACTION_BITS, closed=False) for piece in fixed]  # for speed
    cv2.polylines(canvas, simplified, False, _EDGE, 2, cv2.LINE_AA, _FRACTION_BITS)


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
    cv2.putText(canvas, text, (10, len(canvas) - 10), *style, (255, 255, 255), 1, cv2.LINE_AA)


def _paint(panel: NDArray, levels: NDArray, colour_map: int) -> None:
    """Fill the panel from [h, w] levels of 0 to 255, with black for NaN."""
    colours = cv2.applyColorMap(np.nan_to_num(levels).astype(np.uint8), colour_map)
    colours[np.isnan(levels)] = 0
    cv2.resize(cv2.cvtColor(colours, cv2.COLOR_BGR2RGB), panel.shape[1::-1], dst=panel)


def _draw_depth(panel: NDArray, depth: NDArray, unit: str) -> None:
    known = np.sort(depth[depth > 0][::7])
    if not len(known):
        return
    near, far = known[len(known) // 100], known[-1 - len(known) // 100]
    share = np.log(np.maximum(depth, near) / near) / max(np.log(far / near), 1e-6)
    _paint(panel, 255 - 235 * np.minimum(share, 1), cv2.COLORMAP_TURBO)
    _label(panel, f"depth ({unit}): red {near:.2f}, blue {far:.2f}")


def _draw_error(panel: NDArray, share_of_depth: NDArray) -> None:
    """On a fixed scale, so that pictures can be compared."""
    _paint(panel, 255 * np.minimum(share_of_depth / _LARGEST_ERROR, 1), cv2.COLORMAP_VIRIDIS)
    _label(panel, f"expected error: violet 0, yellow {_LARGEST_ERROR:.0%} of depth")


def draw(prediction: Prediction) -> NDArray:
    """[512, 1024, 3] RGB. Under it comes depth at that size or, at half of it, depth beside its expected error."""
    scene, layout = prediction.scene, prediction.layout
    depth, error = scene.depth, scene.depth_error
    extra_rows = 0 if depth is None else HEIGHT if error is None else HEIGHT // 2
    canvas = np.zeros((HEIGHT + extra_rows, 2 * HEIGHT, 3), np.uint8)
    top, bottom = canvas[:HEIGHT], canvas[HEIGHT:]
    top[:] = prediction.colours(HEIGHT)
    if not scene.usable:
        _label(top, f"cannot be measured: {scene.reason}")
        return canvas
    if layout is not None:
        _draw_room(top, layout)
        _label(top, f"room ({scene.unit}): floor area {layout.area:.1f}, height {layout.height:.2f}")
    if depth is not None:
        _draw_depth(bottom[:, : 2 * extra_rows], depth, scene.unit)
        if error is not None:
            _draw_error(bottom[:, HEIGHT:], error / depth)
    return canvas


def jpeg(prediction: Prediction) -> bytes:
    return jpeg_bytes(draw(prediction))
