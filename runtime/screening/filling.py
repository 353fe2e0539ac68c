"""Painting over what a frame does not show, so that the network does not take it for an object.

Walls and floors run along the rows of a panorama, so a gap is bridged along its rows. Of the ways that were tried,
this moves the depth around a gap least; black, which reads as something very near, is the worst.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

#: A row that shows less than this share of itself continues its neighbour instead.
_LEAST_SHARE = 0.3
#: By how many pixels, to either side, such a row is blurred.
_BLUR = 3


def _bridged(rows: NDArray, seen: NDArray) -> NDArray:
    """[H, W, 3] float32 rows with their gaps interpolated, across the seam too. Each row has something seen."""
    height, width = seen.shape
    columns = np.arange(width)
    before = np.maximum.accumulate(np.where(seen, columns, -width), axis=1)
    after = np.minimum.accumulate(np.where(seen, columns, 2 * width)[:, ::-1], axis=1)[:, ::-1]
    before = np.where(before < 0, before[:, -1:] - width, before)
    after = np.where(after >= width, after[:, :1] + width, after)
    share = ((columns - before) / np.maximum(after - before, 1)).astype(np.float32)

    pixels, starts = rows.reshape(-1, 3), width * np.arange(height)[:, None]
    left, right = (pixels.take(starts + side % width, axis=0) for side in (before, after))
    return cv2.blendLinear(left, right, 1 - share, share)


def _blurred(row: NDArray) -> NDArray:
    """A [W, 3] row, blurred across the seam too."""
    wrapped = cv2.copyMakeBorder(row[None], 0, 0, _BLUR, _BLUR, cv2.BORDER_WRAP)
    return cv2.blur(wrapped, (2 * _BLUR + 1, 1))[0, _BLUR:-_BLUR]


def fill(thumbnail: NDArray, seen: NDArray) -> NDArray:
    """An [H, W, 3] uint8 thumbnail with what [H, W] `seen` leaves out continued from the rest."""
    shares = seen.mean(axis=1)
    if not shares.any():
        return thumbnail
    known = shares >= min(_LEAST_SHARE, shares.max())
    filled = thumbnail.astype(np.float32)
    if (gapped := known & (shares < 1)).any():
        filled[gapped] = _bridged(filled[gapped], seen[gapped])

    # Outwards from the best row, each of the others is its neighbour blurred a little more.
    start = int(shares.argmax())
    for step, stop in [(1, len(seen)), (-1, -1)]:
        for row in range(start + step, stop, step):
            if not known[row]:
                blurred = _blurred(filled[row - step])
                filled[row] = np.where(seen[row, :, None], filled[row], blurred) if shares[row] else blurred
    return cv2.convertScaleAbs(filled)


def paint_over(frame: NDArray, seen: NDArray, filled: NDArray) -> NDArray:
    """A copy of an [H, W, 3] frame that has the thumbnail `filled` wherever `seen`, of any size, is false."""
    keep = cv2.resize(seen.view(np.uint8), frame.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    painted = cv2.resize(filled, frame.shape[1::-1], interpolation=cv2.INTER_LINEAR)
    return cv2.copyTo(np.ascontiguousarray(frame), keep, painted)
