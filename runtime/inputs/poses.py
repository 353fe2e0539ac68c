"""Camera poses in the trajectory format of the TUM RGB-D benchmark: `timestamp tx ty tz qx qy qz qw` on each line."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .. import files
from ..errors import InputError
from ..geometry import sphere

_COLUMNS = "timestamp tx ty tz qx qy qz qw"
_HEADER = re.compile(r"[^\d]* t?x t?y t?z qx qy qz qw", re.IGNORECASE)
#: A spreadsheet's error, such as #N/A, is no comment: to skip its line could give later poses to the wrong pictures.
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?]).*")
_MAX_BYTES = 2**28
#: A pose this near in time is the one asked for. Between two poses that are further apart, the camera may be anywhere.
_SAME_TIME_S, _LONGEST_GAP_S = 0.005, 0.5


class Pose(NamedTuple):
    """From the camera's frame to the world's: a point p is at `rotation @ p + position`, in metres."""

    rotation: NDArray
    position: NDArray


@dataclass(frozen=True, eq=False)
class Trajectory:
    """`times` [N] in seconds and rising, `positions` [N, 3] and unit `quaternions` [N, 4] as (x, y, z, w)."""

    times: NDArray
    positions: NDArray
    quaternions: NDArray

    @classmethod
    def read(cls, path: files.PathLike) -> "Trajectory":
        path = files.existing(path)
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {_MAX_BYTES >> 20} MiB")
        try:
            lines = path.read_text(encoding="utf-8-sig").splitlines()
        except UnicodeDecodeError:
            raise InputError(f"{path} is not UTF-8 text: save it as that") from None
        rows = [row for number, line in enumerate(lines, 1) if (row := _parse(line, f"{path}, line {number}"))]
        if not rows:
            raise InputError(f"{path} holds no poses; each line should be `{_COLUMNS}`")
        table = np.unique(rows, axis=0)  # in order of time
        if len(repeated := table[1:, 0][np.diff(table[:, 0]) == 0]):
            raise InputError(f"{path} has two poses for the timestamp {repeated[0]}")
        return cls(table[:, 0], table[:, 1:4], table[:, 4:])

    def __len__(self) -> int:
        return len(self.times)

    def __getitem__(self, index: int) -> Pose:
        return Pose(_rotation(self.quaternions[index]), self.positions[index])

    def at(self, time: float) -> Pose | None:
        """Interpolated between its neighbours. None outside the trajectory, and in a gap in it."""
        after = int(np.searchsorted(self.times, time))
        nearest = min(max(after - 1, 0), min(after, len(self) - 1), key=lambda index: abs(self.times[index] - time))
        if abs(self.times[nearest] - time) <= _SAME_TIME_S:
            return self[nearest]
        if not 0 < after < len(self) or (gap := self.times[after] - self.times[after - 1]) > _LONGEST_GAP_S:
            return None
        share = (time - self.times[after - 1]) / gap
        weights, pair = np.array([1 - share, share]), slice(after - 1, after + 1)
        first, second = self.quaternions[pair]
        same_side = np.array([first, second if first @ second >= 0 else -second])
        return Pose(_rotation(weights @ same_side), weights @ self.positions[pair])


def _rotation(quaternion: NDArray) -> NDArray:
    sine = np.linalg.norm(quaternion[:3])
    return sphere.rotation_about(quaternion[:3] / (sine or 1), 2 * np.arctan2(sine, quaternion[3]))


def _fields(line: str) -> list[str]:
    """A comma parts the fields, unless something else does. Then it is a decimal comma."""
    spaced = line.replace(";", " ").replace('"', " ").split()
    if len(spaced) == 8 and all(field == field.strip(",") for field in spaced):
        return [field.replace(",", ".") for field in spaced]
    return " ".join(spaced).replace(",", " ").split()


def _parse(line: str, where: str) -> list[float] | None:
    """None for a line with no pose: an empty one, a comment, or the columns' names in their usual order."""
    if re.search(r"\bq_?w\W+q_?x\b", line.lower()):  # as EuRoC and COLMAP write it; the numbers would not show it
        raise InputError(f"{where}: the columns are in another order than `{_COLUMNS}`")
    fields = _fields(_COMMENT.sub("", line))
    if not fields or _HEADER.fullmatch(" ".join(fields)):
        return None
    try:
        numbers = [float(field) for field in fields]
    except ValueError:
        numbers = []
    if len(numbers) != 8 or not all(map(math.isfinite, numbers)):
        raise InputError(f"{where}: expected the eight numbers `{_COLUMNS}`, or a # comment; got {line[:80]!r}")
    if not 0.98 < (length := math.hypot(*numbers[4:])) < 1.02:
        raise InputError(f"{where}: the last four numbers should be a unit quaternion, but its length is {length:.3g}")
    return numbers
