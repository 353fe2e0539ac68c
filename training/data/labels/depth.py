"""Reading depth labels."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import OpenEXR
from numpy.typing import NDArray

from panoexport.runtime import files
from panoexport.runtime.geometry import sphere
from panoexport.runtime.inputs import pictures

#: In metres. Half of a real depth map is ground, so it is near; and any real room has something this far away.
_MOST_MEDIAN, _LEAST_EXTENT = 30, 0.8


@dataclass(frozen=True)
class DepthFile:
    """A depth map along the ray.

    Attributes:
        png_unit: metres per step of a 16-bit PNG. Float files are always in metres.
        farthest: larger values are invalid, in metres.
        pole_share: the share of the rows that is invalid at the top, and again at the bottom.
    """

    path: Path
    png_unit: float = 1e-3
    farthest: float = 1000
    pole_share: float = 0

    def read(self, size: tuple[int, int], camera_height: float | None = None) -> NDArray:
        """[H, W] float32 metres at `size`, NaN where invalid. A map that is plainly in another unit is refused."""
        values = self._stored_values().squeeze()
        values = values[..., 0] if values.ndim == 3 else values
        if values.ndim != 2 or not pictures.is_full_sphere(values.shape[::-1]):
            raise ValueError(f"it has shape {list(values.shape)}, but a depth map is 2:1")
        depth = cv2.resize(values.astype(np.float32), size, interpolation=cv2.INTER_NEAREST_EXACT)
        pole = round(self.pole_share * len(depth))
        depth[:pole] = depth[len(depth) - pole :] = np.nan
        depth[~(np.isfinite(depth) & (depth > 0))] = np.nan
        if np.isnan(depth).all():
            raise ValueError("it has no valid depth")
        _check_unit(depth, camera_height)
        depth[depth > self.farthest] = np.nan
        return depth

    def _stored_values(self) -> NDArray:
        suffix = files.existing(self.path).suffix.lower()
        if suffix == ".png":
            steps = pictures.decode(self.path, cv2.IMREAD_UNCHANGED)
            if steps.dtype != np.uint16:
                raise ValueError("a depth PNG must be 16-bit")
            return np.where(steps == 2**16 - 1, 0, steps) * np.float32(self.png_unit)  # datasets use both for invalid
        if suffix == ".exr":
            channels = OpenEXR.File(str(self.path), separate_channels=True).channels()
            return channels[next(name for name in ("Z", "Y", "R", *channels) if name in channels)].pixels
        values = np.load(self.path)
        if values.dtype.kind != "f":
            raise ValueError(f"a depth array must hold metres as floats, not {values.dtype}")
        return values


def _check_unit(depth: NDArray, camera_height: float | None) -> None:
    """Refuse [H, W] depth that cannot be in metres."""
    known = depth[~np.isnan(depth)][::7]
    advice = "a PNG must hold millimetres, and a float file metres"
    if np.median(known) > _MOST_MEDIAN:
        raise ValueError(f"half of it is over {_MOST_MEDIAN} m away; {advice}")
    if np.percentile(known, 95) < _LEAST_EXTENT:
        raise ValueError(f"nearly all of it is within {_LEAST_EXTENT} m; {advice}")
    below_camera = depth * -np.sin(sphere.latitudes(len(depth)))[:, None]
    below_camera = below_camera[below_camera > 0][::7]
    if camera_height and below_camera.size:
        floor = np.percentile(below_camera, 90)
        if not 0.5 < floor / camera_height < 2:
            raise ValueError(f"its floor is {floor:.2f} m down, but camera_height is {camera_height:g}; {advice}")
