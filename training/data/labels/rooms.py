"""Reading room labels into our frame."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray

from panoexport.runtime import files
from panoexport.runtime.geometry import sphere

#: The datasets' corner files give pixels of a panorama this tall, whatever the picture's own size.
_CORNER_ROWS = 512
#: In metres. A label past one of these is in centimetres or millimetres.
_MOST_CAMERA_HEIGHT, _MOST_ROOM_HEIGHT, _MOST_REACH = 8, 40, 100


class Room(NamedTuple):
    """A floor plan [N, 2] and the ceiling above the camera, both in camera heights."""

    corners: NDArray
    ratio: float


def _room(corners: ArrayLike, ratio: float, camera_may_be_outside: bool = False) -> Room:
    """Check a labelled room, and make it anticlockwise."""
    plan = np.asarray(corners, np.float64)
    if plan.ndim != 2 or plan.shape[1] != 2 or len(plan) < 3 or not np.isfinite(plan).all():
        raise ValueError("a room needs three or more corners of two finite numbers each")
    if not 0 < ratio < np.inf:
        raise ValueError("the ceiling is not above the camera")
    polygon = shapely.polygons(plan)
    if not polygon.is_valid:
        raise ValueError("its walls cross each other")
    if not (camera_may_be_outside or shapely.contains_xy(polygon, 0, 0)):
        raise ValueError("the camera is outside the room")
    return Room(plan if polygon.exterior.is_ccw else plan[::-1].copy(), float(ratio))


def text(path: Path) -> str:
    return files.existing(path).read_text(encoding="utf-8-sig")


def _corner_pixels(path: Path) -> NDArray:
    """[N, 2, 2]: for each corner, the (x, y) of its ceiling point and of its floor point."""
    points = []
    for number, line in enumerate(text(path).splitlines(), start=1):
        if not line.strip():
            continue
        try:
            x, y = map(float, re.split(r"[,;\s]+", line.strip()))
        except ValueError:
            raise ValueError(f"line {number} should be `x y`, not {line.strip()[:40]!r}") from None
        points.append((x, y))
    if len(points) < 6 or len(points) % 2:
        raise ValueError(
            f"it has {len(points)} points; each of three or more corners needs a ceiling and a floor point"
        )
    return np.reshape(points, (-1, 2, 2))


def _room_from_pixels(pixels: NDArray, rows: int) -> tuple[Room, float]:
    """The room that corner pixels give in a panorama this tall, and how badly it fits them.

    Read at the wrong size, the corners disagree on the ceiling's height, and the walls lose their right angles.
    """
    column, row = pixels.transpose(2, 1, 0)  # each [2, N]
    if not ((pixels >= -1) & (pixels <= (2 * rows, rows))).all():
        raise ValueError(f"it has a point outside {2 * rows}x{rows}")
    (_, lon), (ceiling_lat, floor_lat) = sphere.to_angles(column, row, rows)
    if (ceiling_lat <= 0).any() or (floor_lat >= 0).any():
        raise ValueError("each corner needs its ceiling point above the horizon first, then its floor point below it")
    reach = 1 / np.tan(-floor_lat)
    ratios = np.sort(reach * np.tan(ceiling_lat))
    quarter = len(ratios) // 4
    room = _room(reach[:, None] * sphere.headings(lon), ratios[quarter : len(ratios) - quarter].mean())

    walls = np.roll(room.corners, -1, axis=0) - room.corners
    directions = np.arctan2(walls[:, 1], walls[:, 0])
    crookedness = np.abs(np.sin(2 * (directions - np.roll(directions, 1)))).mean()
    return room, float(np.log(ratios).std() + crookedness / 4)


def corner_file(path: Path, picture_rows: int = _CORNER_ROWS) -> Room:
    """Lines of `x y`: a corner's ceiling point, then its floor point, at 1024x512 or in the picture's own pixels."""
    pixels = _corner_pixels(path)
    readings, errors = [], []
    for rows in dict.fromkeys([_CORNER_ROWS, picture_rows]):
        try:
            readings.append(_room_from_pixels(pixels, rows))
        except ValueError as error:
            errors.append(f"read at {2 * rows}x{rows}, {error}")
    if not readings:
        raise ValueError("; ".join(errors))
    (best, misfit), *others = sorted(readings, key=lambda reading: reading[1])
    if others and others[0][1] < 2 * misfit:
        raise ValueError(
            f"its points fit 1024x512 about as well as the picture's {2 * picture_rows}x{picture_rows}; "
            "give the room as JSON, or resize the picture to the size that they are measured in"
        )
    return best


def _length(name: str, value: Any) -> float:
    with suppress(TypeError, ValueError):
        if 0 < float(value) < np.inf:
            return float(value)
    raise ValueError(f"{name} should be a positive number, not {value!r}")


def _panoannotator_room(document: dict[str, Any]) -> Room:
    """PanoAnnotator's points are (right, up, backward), in whatever unit was typed for the camera's height.

    Its own loader reads x and z of `xyz`, and nothing of `coords`, which it writes from them.
    """
    camera_height, room_height = (_length(name, document[name]) for name in ("cameraHeight", "layoutHeight"))
    points = document["layoutPoints"]["points"]
    in_order = [points[int(wall["pointsIdx"][0])] for wall in document["layoutWalls"]["walls"]]
    right, _, backward = np.array([point["xyz"] for point in in_order], float).T
    columns = np.arctan2(right, -backward) / (2 * np.pi) + 0.5  # as shares of the picture's width
    for point, column in zip(in_order, columns):
        stated = float(point["coords"][0]) if point.get("coords") else column
        if abs((stated - column + 0.5) % 1 - 0.5) > 1 / 360:
            raise ValueError(
                f"a corner's `xyz` lies {column:.3f} of the way across the picture and its `coords` {stated:.3f}; "
                "PanoAnnotator trusts `xyz`, so delete `coords` if that is right"
            )
    corners = np.stack([-backward, -right], axis=1) / camera_height
    ratio = room_height / camera_height - 1
    return _room(corners, ratio, camera_may_be_outside=True)  # as in one of MatterportLayout's test rooms


def _metres(name: str, value: Any, most: float) -> float:
    if (length := _length(name, value)) > most:
        raise ValueError(f"{name} is {length:g}, but it must be in metres, and at most {most}")
    return length


def json_file(path: Path) -> tuple[Room | None, float | None]:
    """PanoAnnotator's JSON or our own: the room if it has one, and the camera's height if that is in metres."""
    document = json.loads(text(path))
    if not isinstance(document, dict):
        raise ValueError("it should hold one object")
    if "layoutPoints" in document:
        return _panoannotator_room(document), None
    camera_height, layout = document.get("camera_height"), document.get("layout")
    if camera_height is not None:
        camera_height = _metres("camera_height", camera_height, _MOST_CAMERA_HEIGHT)
    if not layout:
        return None, camera_height
    if camera_height is None and document.get("unit") != "camera heights":
        raise ValueError("its layout needs a camera_height, in metres")
    corners = np.asarray(layout["corners"], float)
    _metres("the farthest corner's distance", float(np.abs(corners).max()), _MOST_REACH)
    room_height = _metres("the layout's height", layout["height"], _MOST_ROOM_HEIGHT)
    scale = camera_height or 1
    return _room(corners / scale, room_height / scale - 1), camera_height


def zind_room(panorama: dict[str, Any]) -> Room:
    camera_height = panorama["camera_height"]
    corners = np.array(panorama["layout_raw"]["vertices"])[:, ::-1]
    return _room(corners / camera_height, panorama["ceiling_height"] / camera_height - 1)
