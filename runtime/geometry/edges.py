"""Short pieces of edge, from which a room's axes can be found.

A straight edge and the camera span a plane, which contains the edge's direction. One piece of the edge is enough to
give that plane, so no lines are traced: each small cell of the picture offers its strongest piece.
"""

from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from . import sphere

#: (width, height) of the grey picture that edges are found in.
SIZE = 512, 256
#: Gradients are pooled to half that size. These rows of the result are used: nearer the poles, pixels are too narrow.
_ROWS, _COLUMNS = range(12, 116), 256
_CELL = 2
#: Squared gradients, in Scharr's units of 1/32 of a grey level per pixel, at which an edge gets half its weight:
#: in a picture of ordinary contrast, and in the dimmest.
_STRONG, _FAINT = 40**2, 4**2
_MOST = 1500


class Edges(NamedTuple):
    """Pieces of edge, the clearest first.

    Attributes:
        normals: [N, 3] float32 unit normals of their planes.
        weights: [N] float32 from 0 to 1.
    """

    normals: NDArray
    weights: NDArray


@cache
def _cells() -> NDArray:
    """[cells, _CELL * _CELL] flat indices into the pooled rows."""
    indices = np.arange(len(_ROWS) * _COLUMNS).reshape(-1, _CELL, _COLUMNS // _CELL, _CELL)
    return indices.swapaxes(1, 2).reshape(-1, _CELL * _CELL)


@cache
def _pixel_steps() -> tuple[NDArray, NDArray]:
    """For each pooled pixel, the gradients [pixels, 3] on the sphere of its column and of its row."""
    rays = sphere.rays(_COLUMNS // 2)[_ROWS].reshape(-1, 3)
    rightward = np.cross(rays, sphere.UP.astype(np.float32))  # of length cos(latitude)
    cos_lat = np.linalg.norm(rightward, axis=1, keepdims=True)
    return rightward / cos_lat**2, np.cross(rays, rightward) / cos_lat


def _pool(values: NDArray) -> NDArray:
    halved = cv2.resize(values, (_COLUMNS, len(_ROWS)), interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(halved, (3, 3), 0).ravel()


def _clear_of(seen: NDArray) -> NDArray:
    """For each pooled pixel, whether all that is around it was seen."""
    hidden = cv2.resize(np.logical_not(seen).view(np.uint8), (_COLUMNS, _COLUMNS // 2), interpolation=cv2.INTER_NEAREST)
    return cv2.dilate(hidden, np.ones((5, 5), np.uint8))[_ROWS].ravel() == 0


def find_edges(grey: NDArray, seen: NDArray | None = None) -> Edges:
    """The edges of a uint8 panorama of `SIZE`. `seen`, [H, W] bool of any size, keeps a mask's outline out of them."""
    band = grey[2 * _ROWS.start : 2 * _ROWS.stop].astype(np.float32)
    across, down = cv2.Scharr(band, cv2.CV_32F, 1, 0), cv2.Scharr(band, cv2.CV_32F, 0, 1)
    xx, yy, xy = _pool(across * across), _pool(down * down), _pool(across * down)  # the structure tensor

    cells = _cells()
    strongest = cv2.reduceArgMax((xx + yy).take(cells), axis=1).ravel()
    pixels = cells.take(np.arange(0, cells.size, _CELL * _CELL) + strongest)
    xx, yy, xy = xx[pixels], yy[pixels], xy[pixels]
    energy = xx + yy
    straightness = ((xx - yy) ** 2 + 4 * xy**2) / (energy**2 + 1e-6)  # 1 if all gradients are parallel, 0 at a corner
    strong = _FAINT + min(_STRONG, 0.2 * energy.mean())
    weights = np.square(np.square(straightness)) * energy / (energy + strong)
    if seen is not None:
        weights *= _clear_of(seen)[pixels]

    best = np.argpartition(weights, -_MOST)[-_MOST:]
    best = best[np.argsort(-weights[best])]
    angle = np.arctan2(2 * xy[best], xx[best] - yy[best])[:, None] / 2
    per_column, per_row = (steps.take(pixels[best], axis=0) for steps in _pixel_steps())
    normals = np.cos(angle) * per_column + np.sin(angle) * per_row
    return Edges(normals / np.linalg.norm(normals, axis=1, keepdims=True), weights[best])
