"""A floor plan laid out for the page: what the SVG and DXF writers draw. It is in metres, with x right and y up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from ..geometry import corners as corner_fitting
from ..geometry import sphere
from .prediction import Prediction

FOOT_M = 0.3048
#: Of a sans-serif font, in units of its size. The width leaves room for the widest common ones.
_LETTER_WIDTH, LINE_HEIGHT = 0.62, 1.2
#: A label would say nothing useful about a shorter wall.
_SHORTEST_LABELLED_M = 0.3
#: Where to try a wall's label, best first: which side, how many label heights away, and how far along the wall.
_PLACES = [(side, away, along) for away in (0, 1, 2) for along in (0.5, 0.3, 0.7) for side in (1, -1)]


class Label(NamedTuple):
    """Lines of text about `centre`, turned anticlockwise by `angle_deg`. A `leader` [2, 2] joins it to its wall."""

    lines: tuple[str, ...]
    centre: NDArray
    angle_deg: float = 0
    leader: NDArray | None = None


@dataclass(frozen=True)
class Plan:
    """One room or several, with every label in its place.

    Attributes:
        outlines: each room's [N, 2] corners.
        cameras: [K, 4, 2] an arrowhead for each camera, pointing where the picture's centre looks.
        font_size: of the labels.
        bounds: [2, 2] the lowest and highest corners of all that.
        caption: the area, and for one room its height.
    """

    outlines: list[NDArray]
    cameras: NDArray
    labels: list[Label]
    font_size: float
    bounds: NDArray
    caption: str


def feet_and_inches(metres: float) -> str:
    feet, inches = divmod(round(metres / FOOT_M * 12), 12)
    return f"{feet}' {inches}\""


def _area_text(corners: Sequence[NDArray]) -> tuple[str, str]:
    area = sum(sphere.cross(each, np.roll(each, -1, axis=0)).sum() / 2 for each in corners)
    return f"{area:.1f} m²", f"{area / FOOT_M**2:.0f} ft²"


def of_scene(prediction: Prediction) -> Plan:
    """The camera faces as nearly up the page as it can with the walls square to it."""
    layout = prediction.require_layout()
    return lay_out([turned(layout.corners, np.pi / 2)], layout.height, np.array([[0, 0, np.pi / 2]]), squared=True)


def lay_out(rooms: Sequence[NDArray], height: float, cameras: NDArray, squared: bool) -> Plan:
    """Draw rooms, each as [N, 2] anticlockwise corners.

    Args:
        height: from the floor to the ceiling. It is shown only if there is one room.
        cameras: [K, 3] x, y and heading in radians.
        squared: turn it about the origin, by up to 45 degrees, so that most walls run along the page's edges.
    """
    turn = -corner_fitting.main_heading(rooms) if squared else 0.0
    outlines = [turned(outline, turn) for outline in rooms]
    all_corners = np.concatenate(outlines)
    font_size = float(np.clip(np.ptp(all_corners, axis=0).max() / 45, 0.1, np.inf if len(rooms) == 1 else 0.2))
    arrow = font_size * np.array([[1, 0], [-0.65, 0.65], [-0.3, 0], [-0.65, -0.65]])
    positions = turned(cameras[:, :2], turn)
    arrows = np.array([at + turned(arrow, heading + turn) for at, heading in zip(positions, cameras[:, 2])])

    page = _Page(outlines, arrows, font_size)
    for outline in outlines if len(rooms) > 1 else ():
        page.label_room(outline)
    for outline in outlines:
        page.label_walls(outline, inside_first=len(rooms) > 1)

    caption = "Floor {} ({})".format(*_area_text(outlines))
    if len(rooms) == 1:
        caption += f", ceiling {height:.2f} m ({feet_and_inches(height)})"
    return Plan(outlines, arrows, page.labels, font_size, shapely.total_bounds(page.taken).reshape(2, 2), caption)


def turned(points: NDArray, angle_rad: float) -> NDArray:
    """[N, 2] points turned anticlockwise about the origin."""
    cos, sin = np.cos(angle_rad), np.sin(angle_rad)
    return points @ np.array([[cos, sin], [-sin, cos]])


class _Page:
    """Puts each label in the first of its places where it touches no wall, no camera and no other label."""

    def __init__(self, outlines: Sequence[NDArray], arrows: NDArray, font_size: float) -> None:
        self.font_size = font_size
        self.labels: list[Label] = []
        self.taken = [*(shapely.linearrings(outline) for outline in outlines), *shapely.polygons(arrows)]

    def _place(self, candidates: Iterator[Label]) -> None:
        for label in candidates:
            half_width = self.font_size * (_LETTER_WIDTH * max(map(len, label.lines)) + 0.4) / 2
            half_height = self.font_size * (LINE_HEIGHT * len(label.lines) + 0.4) / 2
            upright = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * (half_width, half_height)
            box = shapely.polygons(label.centre + turned(upright, np.radians(label.angle_deg)))
            if not shapely.intersects(box, self.taken).any():
                self.taken.append(box)
                if label.leader is not None:
                    self.taken.append(shapely.linestrings(label.leader))
                self.labels.append(label)
                return

    def label_room(self, outline: NDArray) -> None:
        middle = shapely.get_coordinates(shapely.maximum_inscribed_circle(shapely.polygons(outline)))[0]
        shifts = self.font_size * np.array([[0, 0], [0, 3], [0, -3], [4, 0], [-4, 0]])
        self._place(Label(_area_text([outline]), middle + shift) for shift in shifts)

    def label_walls(self, outline: NDArray, inside_first: bool) -> None:
        """The longest walls choose first."""
        ends = np.roll(outline, -1, axis=0)
        lengths = np.linalg.norm(ends - outline, axis=1)
        for n in np.argsort(-lengths, kind="stable"):
            if lengths[n] >= _SHORTEST_LABELLED_M:
                self._place(self._wall_labels(outline[n], ends[n], float(lengths[n]), inside_first))

    def _wall_labels(self, start: NDArray, end: NDArray, length: float, inside_first: bool) -> Iterator[Label]:
        lines = f"{length:.2f} m", feet_and_inches(length)
        right, up = (end - start) / length
        preferred = np.array([-up, right] if inside_first else [up, -right])
        angle_deg = (np.degrees(np.arctan2(up, right)) + 80) % 180 - 80  # read from below or from the right
        half_height = self.font_size * LINE_HEIGHT
        for side, away, along in _PLACES:
            if inside_first and side < 0:  # beyond the wall may be another room
                continue
            foot, outwards = start + along * (end - start), side * preferred
            gap = 0.5 * self.font_size + 2 * half_height * away
            leader = np.array([foot, foot + gap * outwards]) if away else None
            yield Label(lines, foot + (gap + half_height) * outwards, angle_deg, leader)
