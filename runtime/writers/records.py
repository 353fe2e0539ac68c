"""A scene as JSON: our own record, and PanoAnnotator's."""

import json
from typing import Any

import numpy as np

from ..progress import printable
from .prediction import Prediction


def record(prediction: Prediction) -> dict[str, Any]:
    scene, layout = prediction.scene, prediction.layout
    room = layout and {
        "shape": prediction.shape,
        "corners": layout.corners.round(5).tolist(),
        "height": round(layout.height, 5),
        "area": round(layout.area, 5),
        "pose": layout.pose.round(7).tolist(),
    }
    return {
        "source": prediction.source and printable(prediction.source),
        "time": scene.time,
        "architecture": scene.card.architecture,
        "weights": scene.card.weights,
        "precision": scene.card.precision,
        "options": prediction.options,
        "usable": scene.usable,
        "reason": scene.reason,
        "metric": scene.usable and scene.metric,
        "unit": scene.unit,
        "camera_height": scene.camera_height,
        "up": scene.up.round(7).tolist(),
        "layout": room,
    }


def summary(prediction: Prediction) -> bytes:
    return json.dumps(record(prediction), indent=2).encode()


def panoannotator(prediction: Prediction) -> bytes:
    """Its points are (right, up, backward) from the camera, and run clockwise so that walls face outwards."""
    layout = prediction.require_layout()
    forward, left = layout.corners[::-1].T
    points = np.stack([-left, np.zeros_like(left), -forward], axis=1)
    normals = np.cross(points - np.roll(points, -1, axis=0), (0, 1, 0))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    across = 0.5 - np.arctan2(left, forward) / (2 * np.pi)  # where each corner is in the picture, from 0 to 1
    corners = [{"xyz": xyz, "coords": [u, 0.5], "id": n} for n, (xyz, u) in enumerate(zip(points.tolist(), across))]
    count = len(points)
    walls = [
        {
            "normal": normal.tolist(),
            "planeEquation": [*normal.tolist(), -normal @ point],
            "pointsIdx": [n, (n + 1) % count],
        }
        for n, (normal, point) in enumerate(zip(normals, points))
    ]
    document = {
        "cameraHeight": layout.camera_height,
        "layoutHeight": layout.height,
        "cameraCeilingHeight": layout.height - layout.camera_height,
        "layoutObj2ds": {"num": 0, "obj2ds": []},
        "layoutPoints": {"num": count, "points": corners},
        "layoutWalls": {"num": count, "walls": walls},
    }
    return json.dumps(document, indent=2).encode()
