"""A coloured point cloud as binary PLY, in the camera's frame."""

import numpy as np

from .prediction import Prediction


def ply(prediction: Prediction) -> bytes:
    scene = prediction.scene
    points = scene.points()
    vertices = np.empty(len(points), [("xyz", "<f4", 3), ("rgb", "u1", 3)])
    colours, known = prediction.colours(len(scene.surface)).reshape(-1, 3), np.isfinite(scene.surface).ravel()
    vertices["xyz"], vertices["rgb"] = points, colours if known.all() else colours[known]
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"comment unit: {scene.unit}; x forward, y left, z up",
        f"element vertex {len(points)}",
        *(f"property float {axis}" for axis in "xyz"),
        *(f"property uchar {colour}" for colour in ("red", "green", "blue")),
        "end_header\n",
    ]
    return "\n".join(header).encode() + vertices.tobytes()
