"""The few numbers that describe two like lenses back to back, and the `Lenses` that they stand for."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from ..circles import Circle
from ..lenses import BACK_TO_BACK, Lens, Lenses
from ..optics import Optics
from ..resizing import Size

#: The k1 of a typical 360-degree camera. Calibrations of a Theta S and of an Insta360 lie within 0.007 of it.
TYPICAL_K1 = -0.025
#: Circles are believed if this much of both rims was seen.
_WELL_SEEN = 0.6
#: Turns an optical frame's rays as a quarter turn clockwise turns their image.
_QUARTER_TURN = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])


@dataclass(frozen=True)
class Pair:
    """Two equidistant lenses, each in its half of a frame, neither yet turned upright.

    Attributes:
        circles: their image circles.
        alignment: what the seam can tell, as eight angles in radians:
            [0] how far past 90 degrees the rim would be without distortion;
            [1] the second lens's roll about its axis;
            [2:4] its tilt away from straight back;
            [4:6] and [6:8] how far each lens's axis is from its circle's centre, right and down.
        k1: a ray at an angle a from the axis lands at a radius in proportion to a + k1 * a**3.
    """

    frame_size: Size
    circles: tuple[Circle, Circle]
    alignment: NDArray = field(default_factory=lambda: np.zeros(8))
    k1: float = TYPICAL_K1

    @classmethod
    def from_circles(cls, frame_size: Size, circles: tuple[Circle, Circle]) -> "Pair":
        """A first guess.

        Where a rim was seen badly, the camera's body may have passed for it. Then the lenses are taken to be alike,
        and centred across their halves as cameras have them.
        """
        if (pair := cls(frame_size, circles)).is_well_seen:
            return pair
        radius = max(circles, key=lambda circle: circle.support).radius
        left, right = (
            circle._replace(column=frame_size[0] * share - 0.5, radius=radius)
            for circle, share in zip(circles, (0.25, 0.75))
        )
        return cls(frame_size, (left, right))

    @property
    def is_well_seen(self) -> bool:
        return min(circle.support for circle in self.circles) >= _WELL_SEEN

    def lenses(self) -> Lenses:
        overlap, roll, tilt_x, tilt_y = self.alignment[:4]
        rotation = _rotation((0, 0, roll)) @ _rotation((tilt_x, tilt_y, 0)) @ BACK_TO_BACK
        shifts = self.alignment[4:6], self.alignment[6:8]
        first, second = (
            self._lens(number, overlap, shifts[number], turned) for number, turned in enumerate((np.eye(3), rotation))
        )
        return Lenses((first, second), self.frame_size)

    def aligned(self, overlap: float, roll: float = 0, lopsided: tuple[float, float] = (0, 0)) -> "Pair":
        """With a new alignment.

        Args:
            lopsided: how much further the lenses overlap on the first one's left, and at its top, than on average.
                This is shared out between the tilt and the two axes, by their leeway.
        """
        variances = self.leeway()[[2, 4, 6]] ** 2
        (to_left, to_top), first, second = np.outer(variances / variances.sum(), lopsided)
        second = (_rotation((0, 0, roll)) @ BACK_TO_BACK)[:2, :2] @ second
        return replace(self, alignment=np.array([overlap, roll, to_top, -to_left, *first, *second]))

    def leeway(self) -> NDArray:
        """[8] how many radians from zero each part of `alignment` is expected to be.

        The seam cannot tell a tilt from both axes being off centre. Well-seen rims make it a tilt.
        """
        off_centre = np.interp([circle.support for circle in self.circles], [0.4, 0.7, 0.95], [1.5, 0.7, 0.1])
        return np.radians([np.inf, np.inf, 1, 1, *np.repeat(off_centre, 2)])

    def scaled(self, frame_size: Size) -> "Pair":
        """The same lenses in a frame of another size."""
        scale_x, scale_y = np.divide(frame_size, self.frame_size)
        first, second = (
            Circle((column + 0.5) * scale_x - 0.5, (row + 0.5) * scale_y - 0.5, radius * scale_x, support)
            for column, row, radius, support in self.circles
        )
        return replace(self, frame_size=frame_size, circles=(first, second))

    def _lens(self, number: int, overlap: float, shift: NDArray, rotation: NDArray) -> Lens:
        half, height = self.frame_size[0] // 2, self.frame_size[1]
        circle, right_angle = self.circles[number], np.pi / 2
        pixels_per_radian = circle.radius / (right_angle + overlap)
        # The focal length moves with k1, so that the seam stays where it is.
        focal = pixels_per_radian / (1 + self.k1 * right_angle**2)
        centre = np.array([circle.column - number * half, circle.row]) + shift * pixels_per_radian
        intrinsics = tuple(np.round([focal, focal, *centre], 4).tolist())
        optics = Optics("pinhole", intrinsics, "equidistant", (round(self.k1, 5), 0.0, 0.0, 0.0), (half, height))
        angles = np.linspace(0, optics.widest_angle, 200)
        reach = np.interp(circle.radius, optics.radii(angles), angles)
        return Lens(optics, _as_tuples(rotation), round(2 * float(np.degrees(reach)), 2), (number * half, 0))


def stand_upright(lenses: Lenses, turn: int) -> Lenses:
    """Restate the lenses of a `Pair`, given the degrees clockwise by which the first one's image is turned.

    The second gets the quarter turn that best puts it back to back with the first.
    """
    first, second = lenses.lenses
    to_second = np.array(second.rotation) @ _turning(turn)
    rotations = {degrees: _turning(degrees).T @ to_second for degrees in (0, 90, 180, 270)}
    second_turn = max(rotations, key=lambda degrees: np.vdot(rotations[degrees], BACK_TO_BACK))
    second = replace(second, rotation=_as_tuples(rotations[second_turn]))
    return Lenses((_turned(first, turn), _turned(second, second_turn)), lenses.frame_size)


def _turned(lens: Lens, turn: int) -> Lens:
    focal, _, column, row = lens.optics.intrinsics
    width, height = lens.optics.resolution
    for _ in range(turn // 90):  # undo the turn, a quarter at a time
        column, row = row, round(width - 1 - column, 4)
        width, height = height, width
    optics = replace(lens.optics, intrinsics=(focal, focal, column, row), resolution=(width, height))
    return replace(lens, optics=optics, turn=turn)


def _turning(degrees: int) -> NDArray:
    return np.linalg.matrix_power(_QUARTER_TURN, degrees // 90)


def _rotation(vector: tuple[float, float, float]) -> NDArray:
    return cv2.Rodrigues(np.array(vector, np.float64))[0]


def _as_tuples(matrix: NDArray) -> tuple[tuple[float, ...], ...]:
    return tuple(map(tuple, (matrix.round(8) + 0.0).tolist()))
