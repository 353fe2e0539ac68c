"""An occupancy grid as the picture and the YAML file that ROS's `map_server` and Nav2 load."""

import cv2
import numpy as np

from ..geometry import mapping

#: The greys that ROS's own map saver writes. With the thresholds below, 205 is just too dark to be free.
_FREE, _OCCUPIED, _UNKNOWN = 254, 0, 205


def pgm(grid: mapping.Grid) -> bytes:
    cells = grid.cells[::-1]  # a picture's first row is its top
    greys = np.select([cells == mapping.FREE, cells == mapping.OCCUPIED], [_FREE, _OCCUPIED], _UNKNOWN)
    return cv2.imencode(".pgm", greys.astype(np.uint8))[1].tobytes()


def description(grid: mapping.Grid, picture_name: str) -> bytes:
    lines = [
        f"image: {picture_name}",
        "mode: trinary",
        f"resolution: {mapping.CELL_M}",
        f"origin: [{grid.origin[0]:.3f}, {grid.origin[1]:.3f}, 0.0]",
        "negate: 0",
        "occupied_thresh: 0.65",
        "free_thresh: 0.196",
    ]
    return "".join(f"{line}\n" for line in lines).encode()
