"""Cubemaps: telling one from a panorama, and converting it.

Nothing in a file says which face is where, so every usual arrangement is tried. The right one is that in which the
two faces at each of the cube's twelve edges agree.
"""

import itertools
from collections.abc import Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..geometry import sphere
from .resizing import resize

_FACES = "FRBLUD"
#: For each face, the directions of its centre, its right and its bottom. Up and down are hinged on the front.
_AXES = np.array(
    [
        [(1, 0, 0), (0, -1, 0), (0, 0, -1)],
        [(0, -1, 0), (-1, 0, 0), (0, 0, -1)],
        [(-1, 0, 0), (0, 1, 0), (0, 0, -1)],
        [(0, 1, 0), (1, 0, 0), (0, 0, -1)],
        [(0, 0, 1), (0, -1, 0), (1, 0, 0)],
        [(0, 0, -1), (0, -1, 0), (-1, 0, 0)],
    ],
    np.float32,
)
#: Pixels to a face's side: when arrangements are compared, and at most when one is converted.
_SMALL_FACE, _LARGEST_FACE = 48, 1024
#: Edges agree if they differ by less than this share of what unrelated edges do.
_AGREEMENT = 0.35

#: Rows of faces, where "." is an empty cell.
_CROSSES = [(".U..", "LFRB", ".D.."), ("U...", "FRBL", "D..."), ("..U.", "BLFR", "..D.")]
_UPRIGHT_CROSS = ".U.", "LFR", ".D.", ".B."
_STRIPS = "RLUDFB", "FRBLUD", "LFRBUD", "FBLRUD"
_GRIDS = [("RLU", "DFB"), ("LFR", "DBU")]


class Cubemap(NamedTuple):
    """An arrangement of faces: their letters row by row, and each one's quarter turns in the order of `_FACES`."""

    rows: tuple[str, ...]
    turns: tuple[int, ...] = (0,) * 6

    def faces(self, pixels: NDArray, side: int) -> NDArray:
        """[6, side, side, ...] upright faces, in the order of `_FACES`."""
        columns = len(self.rows[0])
        sheet = resize(pixels, (columns * side, len(self.rows) * side))
        faces = []
        for letter, turns in zip(_FACES, self.turns):
            row, column = divmod("".join(self.rows).index(letter), columns)
            cell = sheet[row * side : (row + 1) * side, column * side : (column + 1) * side]
            faces.append(np.rot90(cell, turns))
        return np.stack(faces)

    def to_panorama(self, pixels: NDArray) -> NDArray:
        """The equirectangular picture, four faces wide."""
        side = min(len(pixels) // len(self.rows), _LARGEST_FACE)
        column_of_faces = np.concatenate(self.faces(pixels, side))
        return cv2.remap(column_of_faces, *_panorama_table(side), cv2.INTER_LINEAR)


def find(pixels: NDArray, name: str) -> Cubemap | None:
    """The arrangement of a cubemap, or None for any other picture. Raises for a cubemap that cannot be converted."""
    height, width = pixels.shape[:2]
    plainest = next(_arrangements(width / height), None)
    if plainest is None:
        return None
    rows, columns = len(plainest.rows), len(plainest.rows[0])
    samples = cv2.resize(pixels, (2 * columns * _SMALL_FACE, 2 * rows * _SMALL_FACE), interpolation=cv2.INTER_LINEAR)
    sheet = resize(cv2.cvtColor(samples, cv2.COLOR_RGB2GRAY), (columns * _SMALL_FACE, rows * _SMALL_FACE))
    cuts = _count_cuts(sheet)
    is_cross = rows * columns > len(_FACES)
    if not cuts or (is_cross and _count_empty_cells(sheet) < 5):  # of its six, one may hold a caption
        return None
    candidates = list(_arrangements(width / height))
    # Arrangements that differ only in heading fit alike, and rounding lets the plainest win.
    mismatches = [round(_mismatch(candidate.faces(sheet, _SMALL_FACE)), 4) for candidate in candidates]
    agrees = min(mismatches) < _AGREEMENT
    if (rows, columns) == (2, 3):
        if agrees:  # its edges are the same whether its faces are flat or, as on YouTube, equi-angular
            raise InputError(f"{name} is a 3x2 cubemap, whose faces may be warped: convert it to equirectangular")
        return None
    if agrees:
        return candidates[int(np.argmin(mismatches))]
    if cuts > 1:
        raise InputError(f"{name} is a cubemap whose faces are in an unknown order: convert it to equirectangular")
    return None


def _arrangements(aspect: float) -> Iterator[Cubemap]:
    """The usual arrangements that have this width over height, the plainest first."""

    def near(ratio: float) -> bool:
        return abs(aspect / ratio - 1) < 0.005

    if near(4 / 3):
        yield from map(Cubemap, _CROSSES)
    elif near(3 / 4):
        yield Cubemap(_UPRIGHT_CROSS, (0, 0, 2, 0, 0, 0))
    elif near(6) or near(1 / 6):
        for up, down, order in itertools.product(range(4), range(4), _STRIPS):
            yield Cubemap((order,) if aspect > 1 else tuple(order), (0, 0, 0, 0, up, down))
    elif near(3 / 2) or near(16 / 9):
        for back, up, down, rows in itertools.product(range(4), range(4), range(4), _GRIDS):
            yield Cubemap(rows, (0, 0, back, 0, up, down))


def _count_cuts(sheet: NDArray) -> int:
    """How many borders between cells are much harder edges than the lines beside them. A panorama has none."""
    cuts = 0
    for grey in (sheet, sheet.T):
        steps = np.abs(np.diff(grey.astype(np.float32), axis=1))
        steps = steps.reshape(-1, _SMALL_FACE, steps.shape[1]).mean(axis=1)  # [cells down, columns - 1]
        for border in range(_SMALL_FACE - 1, steps.shape[1], _SMALL_FACE):
            beside = np.maximum(steps[:, border - 2], steps[:, border + 2])
            cuts += int(np.count_nonzero(steps[:, border] > 2 * beside + 2))
    return cuts


def _count_empty_cells(sheet: NDArray) -> int:
    cells = sheet.reshape(-1, _SMALL_FACE, sheet.shape[1] // _SMALL_FACE, _SMALL_FACE)
    return int(np.count_nonzero(cells[:, 2:-2, :, 2:-2].std(axis=(1, 3)) < 1))


def _mismatch(faces: NDArray) -> float:
    """How much [6, S, S] faces differ across the cube's edges, as a share of how much unrelated edges do."""
    values = faces.reshape(-1).astype(np.float32)
    inside, outside = (values[indices] for indices in _edge_pixels())  # [24, S]
    unrelated = np.sqrt(2) * np.abs(inside - inside.mean()).mean()
    return float(np.abs(inside - outside).mean() / (unrelated + 1))


@cache
def _edge_pixels() -> tuple[NDArray, NDArray]:
    """Flat indices [24, S] of the pixels along each side of each face, and of their neighbours on the next face."""
    along = (np.arange(_SMALL_FACE) + 0.5) / _SMALL_FACE * 2 - 1

    def indices(reach: float) -> NDArray:
        ones, across = np.ones_like(along), np.full_like(along, reach)
        sides = [(across, along), (-across, along), (along, across), (along, -across)]
        on_face = np.stack([np.stack([ones, right, down], axis=-1) for right, down in sides])  # [4, S, 3]
        column, row = _locate(on_face @ _AXES[:, None], _SMALL_FACE)
        return (np.rint(row) * _SMALL_FACE + np.rint(column)).astype(int).reshape(24, -1)

    return indices(0.999), indices(1.001)


@lru_cache(maxsize=2)
def _panorama_table(side: int) -> tuple[NDArray, NDArray]:
    return _locate(sphere.rays(2 * side), side)


def _locate(directions: NDArray, side: int) -> tuple[NDArray, NDArray]:
    """The fractional (column, row) of [..., 3] directions, in the six faces stacked one below the other."""
    face = (directions @ _AXES[:, 0].T).argmax(axis=-1)
    forward, right, down = (np.einsum("...i,...i", directions, _AXES[face, axis]) for axis in range(3))
    column, row = (np.clip((offset / forward + 1) * side / 2 - 0.5, 0, side - 1) for offset in (right, down))
    return column.astype(np.float32), (row + face * side).astype(np.float32)
