"""Raw dual-fisheye frames of a panorama, through known lenses."""

import cv2
import numpy as np

from panoexport.runtime.geometry import sphere
from panoexport.runtime.inputs.lenses import Lenses

#: From a lens's optical frame (right, down, forward) to ours (forward, left, up).
FROM_OPTICAL = np.array([[0.0, 0, 1], [-1, 0, 0], [0, -1, 0]])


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


def _rays(optics):
    """[H, W, 3] the ray of each pixel, found from the projection by iterating on angle and heading."""
    width, height = optics.resolution
    rows, columns = np.indices((height, width), np.float32)
    *_, centre_x, centre_y = optics.intrinsics
    table = np.linspace(0, optics.widest_angle, 300)
    wanted = columns - centre_x + 1j * (rows - centre_y)
    guess = wanted.copy()
    for _ in range(1 if optics.distortion_model == "equidistant" else 4):
        angle, heading = np.interp(np.abs(guess), optics.radii(table), table), np.angle(guess)
        rays = np.sin(angle) * np.cos(heading), np.sin(angle) * np.sin(heading), np.cos(angle)
        column, row = optics.project(*rays)
        guess += wanted - (column - centre_x + 1j * (row - centre_y))
    return np.stack(rays, axis=-1)


def photograph(panorama, lenses, gains=(1, 1), corners=0):
    """The frame that `lenses` would send from where the panorama was taken. `corners` is the grey outside them."""
    frame = np.full((*lenses.frame_size[::-1], 3), corners, np.uint8)
    for lens, gain in zip(lenses.lenses, gains):
        rays = _rays(lens.optics)
        image = sphere.look_up(panorama, (rays @ np.array(lens.rotation) @ FROM_OPTICAL.T).astype(np.float32))
        inside = (lens.reach - np.arccos(rays[..., 2:])) * lens.pixels_per_radian + 0.5
        image = corners + inside.clip(0, 1) * (image * np.float32(gain) - corners)
        image = np.rot90(image.round().clip(0, 255), -lens.turn // 90)
        left, top = lens.offset
        frame[top : top + image.shape[0], left : left + image.shape[1]] = image
    return frame


def worst_error_deg(fitted, true):
    """How far apart two calibrations put the same pixel, at most, over the sphere."""
    rays, worst = sphere.rays(45).reshape(-1, 3).astype(np.float64), 0
    for found, lens in zip(fitted.lenses, true.lenses):
        column, row, margin = lens.locate(rays)
        used = margin > lens.reach - np.pi / 2
        other_column, other_row, _ = found.locate(rays)
        worst = max(worst, np.hypot(column - other_column, row - other_row)[used].max() / lens.pixels_per_radian)
    return np.degrees(worst)
