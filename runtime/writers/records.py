"""A scene as JSON: our own record, and PanoAnnotator's."""

import json
from typing import Any

import numpy as np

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
        "architecture": scene.card.architecture,
        "metric": scene.metric,
        "unit": scene.unit,
        "camera_height": scene.camera_height,
        "up": scene.up.round(7).tolist(),
        "layout": room,
    }


def summary(prediction: Prediction) -> bytes:
    return json.dumps(record(prediction), indent=2).encode()


def panoannotator(prediction: Prediction) -> bytes:
    """Its points are (right, down, backward), and run clockwise so that the walls' normals face outwards."""
    layout = prediction.require_layout()
    forward, left = layout.corners[::-1].T
    points = np.stack([-left, np.full_like(left, layout.camera_height), -forward], axis=1)
    normals = np.cross(points - np.roll(points, -1, axis=0), (0, 1, 0))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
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
        "layoutPoints": {"num": count, "points": [{"xyz": xyz, "id": n} for n, xyz in enumerate(points.tolist())]},
        "layoutWalls": {"num": count, "walls": walls},
    }
    return json.dumps(document, indent=2).encode()
