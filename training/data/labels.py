"""Reading label files into our frame."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import OpenEXR
import shapely
from numpy.typing import ArrayLike, NDArray

from panoexport.runtime import InputError, files
from panoexport.runtime.geometry import sphere
from panoexport.runtime.inputs import pictures

#: Corner files give pixels of a panorama this tall.
_CORNER_ROWS = 512


class Room(NamedTuple):
    """A floor plan [N, 2] and the ceiling above the camera, both in camera heights."""

    corners: NDArray
    ratio: float


def room(corners: ArrayLike, ratio: float) -> Room:
    """Check a labelled room, and make it anticlockwise."""
    plan = np.asarray(corners, np.float64)
    if plan.ndim != 2 or len(plan) < 3 or not np.isfinite(plan).all():
        raise ValueError("a room needs three or more finite corners")
    if not 0 < ratio < np.inf:
        raise ValueError("the ceiling is not above the camera")
    polygon = shapely.polygons(plan)
    if not polygon.is_valid:
        raise ValueError("its walls cross each other")
    if not shapely.contains_xy(polygon, 0, 0):
        raise ValueError("the camera is outside the room")
    return Room(plan if polygon.exterior.is_ccw else plan[::-1].copy(), float(ratio))


def text(path: Path) -> str:
    return files.existing(path).read_text(encoding="utf-8-sig")


def corner_file(path: Path) -> Room:
    """Lines of `x y` at 1024x512: a corner's ceiling point, then its floor point."""
    rows = [(n, line.split()) for n, line in enumerate(text(path).splitlines(), start=1) if line.strip()]
    for number, words in rows:
        try:
            x, y = map(float, words)
        except ValueError:
            raise ValueError(f"line {number} should be `x y`, not {' '.join(words)[:40]!r}") from None
        if not (-1 <= x <= 2 * _CORNER_ROWS and -1 <= y <= _CORNER_ROWS):
            raise ValueError(f"line {number} is outside the 1024x512 that corners are measured in")
    if len(rows) < 6 or len(rows) % 2:
        raise ValueError(f"it has {len(rows)} points; each of three or more corners needs a ceiling and a floor point")
    column, row = np.array([words for _, words in rows], np.float64).reshape(-1, 2, 2).transpose(2, 1, 0)
    (_, lon), (ceiling, floor) = sphere.to_angles(column, row, _CORNER_ROWS)
    if (ceiling <= 0).any() or (floor >= 0).any():
        raise ValueError("each corner needs its ceiling point above the horizon first, then its floor point below it")
    reach = 1 / np.tan(-floor)
    ratios = np.sort(reach * np.tan(ceiling))
    quarter = len(ratios) // 4
    return room(reach[:, None] * sphere.headings(lon), ratios[quarter : len(ratios) - quarter].mean())


def json_file(path: Path) -> tuple[Room | None, float | None]:
    """PanoAnnotator's JSON or our own: the room if it has one, and the camera's height if that is in metres."""
    document = json.loads(text(path))
    if "layoutPoints" in document:  # its unit is whatever the annotator typed
        height, points = float(document["cameraHeight"]), document["layoutPoints"]["points"]
        walls = document["layoutWalls"]["walls"]
        right, _, back = np.array([points[int(wall["pointsIdx"][0])]["xyz"] for wall in walls], float).T
        return room(np.stack([-back, -right], axis=1) / height, float(document["layoutHeight"]) / height - 1), None
    height, layout = document.get("camera_height"), document.get("layout")
    if height is not None and not 0 < height < np.inf:
        raise ValueError(f"camera_height is {height}")
    scale = height or 1
    return layout and room(np.divide(layout["corners"], scale), layout["height"] / scale - 1), height


def zind_room(pano: dict[str, Any]) -> Room:
    height = pano["camera_height"]
    return room(np.array(pano["layout_raw"]["vertices"])[:, ::-1] / height, pano["ceiling_height"] / height - 1)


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

    def read(self, size: tuple[int, int]) -> NDArray:
        """[H, W] float32 metres at `size`, NaN where invalid."""
        suffix = files.existing(self.path).suffix.lower()
        if suffix == ".png":
            values = pictures.decode(self.path, cv2.IMREAD_UNCHANGED)
            if values.dtype != np.uint16:
                raise ValueError("a depth PNG must be 16-bit")
            values = values * np.float32(self.png_unit)
        elif suffix == ".exr":
            channels = OpenEXR.File(str(self.path), separate_channels=True).channels()
            values = channels[next(name for name in ("Z", "Y", "R", *channels) if name in channels)].pixels
        elif (values := np.load(self.path)).dtype.kind != "f":
            raise ValueError(f"a depth array must hold metres as floats, not {values.dtype}")
        values = values.squeeze()
        values = values[..., 0] if values.ndim == 3 else values
        if values.ndim != 2 or abs(values.shape[1] - 2 * len(values)) > 1:
            raise InputError(f"{self.path} has shape {list(values.shape)}, but a depth map is 2:1")
        depth = cv2.resize(values.astype(np.float32), size, interpolation=cv2.INTER_NEAREST_EXACT)
        pole = round(self.pole_share * len(depth))
        depth[:pole] = depth[len(depth) - pole :] = np.nan
        depth[~((depth > 0) & (depth <= self.farthest))] = np.nan
        if np.isnan(depth).all():
            raise ValueError("it has no valid depth")
        return depth
