"""A laser scan as JSON, with the fields of a ROS `sensor_msgs/LaserScan`."""

import json
import math
from typing import Any

from .prediction import Prediction

_FIELDS = "angle_min", "angle_max", "angle_increment", "range_min", "range_max"


def _range(metres: float) -> float | str:
    """JSON has no number for NaN or infinity. Python's `float` and JavaScript's `Number` both read these strings."""
    return round(metres, 4) if math.isfinite(metres) else json.dumps(metres)


def record(prediction: Prediction) -> dict[str, Any]:
    scan = prediction.scene.laser_scan()
    fields = {name: getattr(scan, name) for name in _FIELDS}
    return {"time": prediction.scene.time, **fields, "ranges": [_range(each) for each in scan.ranges.tolist()]}


def summary(prediction: Prediction) -> bytes:
    return json.dumps(record(prediction)).encode()
