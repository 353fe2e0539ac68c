"""How far a robot can drive in each direction.

python examples/obstacles.py MODEL PICTURE CAMERA_HEIGHT
"""

import sys

import numpy as np

from panoexport import runtime


def main(model: str, picture: str, camera_height: str) -> None:
    with runtime.Engine(model) as engine:
        scene = engine(picture, float(camera_height))
    if not scene.usable:
        sys.exit(f"{picture}: {scene.reason}")
    scan = scene.laser_scan()
    for name, degrees in {"ahead": 0, "left": 90, "behind": 180, "right": -90}.items():
        facing = np.cos(scan.angles - np.radians(degrees)) > np.cos(np.radians(20))
        print(f"{name:>6}: {scan.ranges[facing].min():.2f} m")  # NaN if part of it was not seen


if __name__ == "__main__":
    main(*sys.argv[1:])
