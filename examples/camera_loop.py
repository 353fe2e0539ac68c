"""A live loop with an IMU: always the newest frame, levelled by gravity.

python examples/camera_loop.py MODEL CAMERA_NUMBER_OR_VIDEO CAMERA_HEIGHT
"""

import sys
import time
from collections.abc import Iterator

import cv2
import numpy as np

from panoexport import runtime


def read_imu() -> tuple[float, float, float]:
    """Put your IMU here. At rest an accelerometer points up; give it as x forward, y left, z up."""
    return 0.4, 0.0, 9.8


def frames(source: str) -> Iterator[runtime.Picture]:
    camera = cv2.VideoCapture(int(source) if source.isdigit() else source)
    while (frame := camera.read()[1]) is not None:
        yield runtime.Picture(frame, up=read_imu(), time=time.monotonic(), bgr=True)


def main(model: str, source: str, camera_height: str) -> None:
    with runtime.Engine(model) as engine:
        for scene in engine.stream(frames(source), float(camera_height), drop_stale=True):
            if scene.usable:
                print(f"frame {scene.index}: median distance {np.nanmedian(scene.surface):.2f} ({scene.unit})")
            else:
                print(f"frame {scene.index}: {scene.reason}")


if __name__ == "__main__":
    main(*sys.argv[1:])
