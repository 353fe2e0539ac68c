"""Dual-fisheye cameras whose lenses are known."""

import cv2
import numpy as np

from panoexport.runtime.geometry import sphere
from panoexport.runtime.inputs.lenses import Lenses
from panoexport.runtime.inputs.simulation import photograph as photograph


def camera(
    size=(1280, 640), fov=196, radius=0.98, k1=-0.02, turns=(0, 0), lean_deg=(0, 0, 0), off_centre=(0, 0), top=0
):
    """Two equidistant lenses back to back.

    Args:
        radius: of each circle, in quarters of the frame's width.
        lean_deg: the second lens's rotation vector away from straight back.
        off_centre: pixels by which the first lens is off the centre of its image, and the second the other way.
        top: the height of a black bar above.
    """
    side, reach = size[0] // 2, np.radians(fov / 2)
    focal = radius * side / 2 / (reach + k1 * reach**3)
    transform = np.eye(4)
    transform[:3, :3] = cv2.Rodrigues(np.radians(lean_deg))[0] @ np.diag([-1.0, 1, -1])
    return Lenses.from_dict(
        {
            f"cam{number}": {
                "camera_model": "pinhole",
                "intrinsics": [focal, focal, *((side - 1) / 2 + sign * np.array(off_centre))],
                "distortion_model": "equidistant",
                "distortion_coeffs": [k1, 0, 0, 0],
                "resolution": [side, side],
                "T_cn_cnm1": transform.tolist(),
                "fov": fov,
                "frame_size": list(size),
                "frame_offset": [number * side, top],
                "frame_turn": turns[number],
            }
            for number, sign in enumerate((1, -1))
        }
    )


def worst_error_deg(fitted, true):
    """How far apart two calibrations put the same pixel, at most, over the sphere."""
    rays, worst = sphere.rays(45).reshape(-1, 3).astype(np.float64), 0
    for found, lens in zip(fitted.lenses, true.lenses):
        column, row, margin = lens.locate(rays)
        used = margin > lens.reach - np.pi / 2
        other_column, other_row, _ = found.locate(rays)
        worst = max(worst, np.hypot(column - other_column, row - other_row)[used].max() / lens.pixels_per_radian)
    return np.degrees(worst)
