"""Coloured point clouds as binary PLY."""

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry import sphere, surfaces
from .prediction import Prediction

#: The widest picture that gives a point for every pixel: 34 million of them, in 0.9 GB.
MAX_WIDTH = 8192
_BAND_ROWS = 128

PLAIN = np.dtype([("xyz", "<f4", 3), ("rgb", "u1", 3)])
WITH_NORMALS = np.dtype([("xyz", "<f4", 3), ("normal", "<f4", 3), ("rgb", "u1", 3)])
_PROPERTIES = {
    "xyz": ("float x", "float y", "float z"),
    "normal": ("float nx", "float ny", "float nz"),
    "rgb": ("uchar red", "uchar green", "uchar blue"),
}


def encode(vertices: NDArray, comment: str) -> bytes:
    """`vertices` is [N] of `PLAIN` or `WITH_NORMALS`."""
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"comment {comment}",
        f"element vertex {len(vertices)}",
        *(f"property {each}" for name in vertices.dtype.names or () for each in _PROPERTIES[name]),
        "end_header\n",
    ]
    return b"".join(["\n".join(header).encode(), vertices.view(np.uint8).data])


def _camera_frame(prediction: Prediction) -> str:
    return f"unit: {prediction.scene.unit}; x forward, y left, z up"


def ply(prediction: Prediction) -> bytes:
    """`scene.points()`, in the camera's frame."""
    points = prediction.scene.points()
    vertices = np.empty(len(points), PLAIN)
    vertices["xyz"], vertices["rgb"] = points, prediction.scene.point_colours(prediction.require_picture())
    return encode(vertices, _camera_frame(prediction))


def dense(prediction: Prediction) -> bytes:
    """A point for each of the picture's pixels, in the camera's frame."""
    colours = prediction.colours(prediction.picture_height(MAX_WIDTH))
    return encode(on_surfaces(prediction.require_depth(), colours), _camera_frame(prediction))


def on_surfaces(depth: NDArray, colours: NDArray) -> NDArray:
    """[N] `WITH_NORMALS`: a point for each pixel of `colours` that does not fall between two surfaces.

    Args:
        depth: [h, 2h] float32 along the ray, NaN where unseen.
        colours: [H, 2H, 3] uint8.
    """
    height, scale = len(colours), len(depth) / len(colours)
    whole, normals, inverse = surfaces.whole_cells(depth), surfaces.cell_normals(depth), 1 / depth
    # Where each of the picture's columns and rows falls in the depth map, and in which of its cells.
    columns = (np.arange(2 * height, dtype=np.float32) + 0.5) * scale - 0.5
    rows = columns[:height].clip(0, len(depth) - 1.05)
    cell_columns, cell_rows = np.floor(columns).astype(int), rows.astype(int)
    headings = sphere.headings(sphere.longitudes(2 * height)).astype(np.float32)
    latitudes = sphere.latitudes(height).astype(np.float32)

    inverse = np.nan_to_num(inverse)  # an unseen neighbour with no weight must not spoil a whole cell
    vertices, filled = np.empty(whole[:, cell_columns].sum(axis=1)[cell_rows].sum(), WITH_NORMALS), 0
    for start in range(0, height, _BAND_ROWS):  # in bands, so that memory holds little but the result
        band = slice(start, start + _BAND_ROWS)
        kept = whole[np.ix_(cell_rows[band], cell_columns)]
        row, column = np.nonzero(kept)
        row += start
        x, y = np.meshgrid(columns, rows[band])
        blended = cv2.remap(inverse, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)
        distance = 1 / blended[kept]
        part = vertices[filled : filled + len(row)]
        part["xyz"][:, :2] = headings[column] * (distance * np.cos(latitudes)[row])[:, None]
        part["xyz"][:, 2] = distance * np.sin(latitudes)[row]
        part["normal"] = normals[cell_rows[row], cell_columns[column]]
        part["rgb"] = colours[band][kept]
        filled += len(row)
    return vertices
