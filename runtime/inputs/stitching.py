"""From a raw fisheye frame to a panorama: stitched, turned and shrunk in one resampling.

1. The frame is halved until it is about as fine as the panorama, which keeps the resampling from aliasing.
2. Each lens's colours are scaled so that the two agree along the seam.
3. Each pixel is read from the lens that sees it better, and near the seam from both.

A turning camera needs new sampling positions for each frame. They vary smoothly, so the lens models are evaluated
on a coarse grid and interpolated.
"""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from ..geometry import sphere
from . import masks
from .lenses import Lens, Lenses
from .resizing import Size, resize

#: Matching the exposure makes a lens at most this much brighter or darker.
MAX_GAIN = 1.4
#: The width of the blend, where the lenses overlap that much.
_BLEND = float(np.radians(5))
#: A direction this far outside every lens still counts as seen, so that lenses of 180 degrees leave no gap.
_SLACK = float(np.radians(0.75))
#: Bilinear sampling stands in for an average until there are this many frame pixels to one of the panorama.
_MOST_OVERSAMPLING = 1.8
_GRID_COLUMNS = 64
_SEAM_SAMPLES = 256


class Tables(NamedTuple):
    """A stitch as plain arrays, for L lenses.

    Attributes:
        shrunk_size: the (width, height) to which the frame is first area-resized.
        xy: [L, H, W, 2] float32, the (column, row) in the shrunk frame at which each lens is sampled bilinearly.
        weight: [L, H, W] float32. It sums to one, or to zero where no lens sees.
        seam_xy: [L, S, 2] float32, where each lens sees the same S directions. S is zero without an overlap.
    """

    shrunk_size: Size
    xy: NDArray
    weight: NDArray
    seam_xy: NDArray


def tables(lenses: Lenses, frame_size: Size, size: Size) -> Tables:
    """What `stitch` does to frames of `frame_size`, for a graph to repeat."""
    shrunk_size = _shrunk_size(lenses, frame_size, size)
    fields = _Fields(lenses, size, None)
    last = np.array(shrunk_size, np.float32) - 1
    xy = np.stack([fields.positions(number, shrunk_size) for number in range(len(lenses.lenses))]).clip(0, last)
    share = fields.share_of_first().clip(0, 1)
    weight = np.stack([share, 1 - share])[: len(xy)] * fields.seen()
    return Tables(shrunk_size, xy, weight, _seam_positions(lenses, shrunk_size).clip(0, last))


def stitch(frame: NDArray, lenses: Lenses, size: Size, rotation: NDArray | None = None, bgr: bool = False) -> NDArray:
    """The panorama of a raw frame, black where no lens sees.

    Args:
        frame: [h, w, 3] uint8.
        size: the panorama's (width, height).
        rotation: [3, 3]. Direction d of the result shows what the camera has at `rotation @ d`.
        bgr: swap the first and the last channel.
    """
    frame_size = frame.shape[1], frame.shape[0]
    lenses.check_frame(frame_size, "the frame")
    shrunk_size = _shrunk_size(lenses, frame_size, size)
    shrunk = frame.copy() if shrunk_size == frame_size else resize(frame, shrunk_size)
    _match_exposure(shrunk, lenses)
    # OpenCV resamples four channels twice as fast as three.
    padded = cv2.cvtColor(shrunk, cv2.COLOR_BGR2RGBA if bgr else cv2.COLOR_RGB2RGBA)
    panorama = cv2.cvtColor(_plan(lenses, shrunk_size, size, _as_key(rotation)).sample(padded), cv2.COLOR_RGBA2RGB)
    covered = seen(lenses, size, rotation)
    return panorama if covered is None else cv2.copyTo(panorama, covered.view(np.uint8))


def seen(lenses: Lenses, size: Size, rotation: NDArray | None = None) -> NDArray | None:
    """[H, W] bool, false where no lens sees; None if there is no such place."""
    return None if _see_everything(lenses) else _coverage(lenses, size, _as_key(rotation))


def stitch_mask(mask: NDArray, lenses: Lenses, frame_size: Size, size: Size) -> NDArray:
    """[H, W] bool over the panorama, from a mask over the raw frame: false wherever a hidden pixel has a part."""
    shrunk_size = _shrunk_size(lenses, frame_size, size)
    hidden = masks.as_hidden(masks.resize_mask(mask, shrunk_size))
    stitched = _plan(lenses, shrunk_size, size, None).sample(cv2.cvtColor(hidden, cv2.COLOR_GRAY2RGBA))
    covered = seen(lenses, size)
    return stitched[..., 0] == 0 if covered is None else (stitched[..., 0] == 0) & covered


_RotationKey = tuple[float, ...] | None


def _as_key(rotation: NDArray | None) -> _RotationKey:
    return None if rotation is None else tuple(np.ravel(rotation).tolist())


def _shrunk_size(lenses: Lenses, frame_size: Size, size: Size) -> Size:
    width, height = frame_size
    pixels_per_radian = lenses.lenses[0].pixels_per_radian * width / lenses.frame_size[0]
    oversampling = pixels_per_radian / (size[0] / (2 * np.pi))
    while oversampling >= _MOST_OVERSAMPLING and min(width, height) >= 4:
        width, height, oversampling = width // 2, height // 2, oversampling / 2
    return width, height


def _rescale(column: NDArray, row: NDArray, lenses: Lenses, size: Size) -> NDArray:
    """[..., 2] float32 positions in a frame of `size`, from positions in the calibrated frame."""
    scale_x, scale_y = size[0] / lenses.frame_size[0], size[1] / lenses.frame_size[1]
    positions = np.stack([(column + 0.5) * scale_x - 0.5, (row + 0.5) * scale_y - 0.5], axis=-1, dtype=np.float32)
    return positions.clip(-max(size), 2 * max(size))


class _Fields:
    """What the lenses say about each pixel of a panorama, interpolated from a coarse grid."""

    def __init__(self, lenses: Lenses, size: Size, rotation: _RotationKey) -> None:
        self._lenses, self._size = lenses, size
        self._step, directions = _grid(size)
        if rotation is not None:
            directions = cv2.transform(directions, np.reshape(rotation, (3, 3)))
        self._located = [lens.locate(directions) for lens in lenses.lenses]

    def positions(self, number: int, frame_size: Size) -> NDArray:
        """[H, W, 2] float32: where that lens sees each pixel, in a frame of `frame_size`."""
        column, row, _ = self._located[number]
        return self._interpolated(_rescale(column, row, self._lenses, frame_size))

    def share_of_first(self) -> NDArray:
        """[H, W] float32, the first lens's weight once it is clipped to [0, 1]."""
        if len(self._located) == 1:
            return np.ones(self._size[::-1], np.float32)
        first, second = (margin for *_, margin in self._located)
        overlap = np.clip(first + second, _SLACK, _BLEND)
        return self._interpolated(0.5 + (first - second) / (2 * overlap))

    def seen(self) -> NDArray:
        """[H, W] bool."""
        if _see_everything(self._lenses):
            return np.ones(self._size[::-1], bool)
        slack = _SLACK if len(self._located) == 2 else 0
        return np.max([self._interpolated(margin) for *_, margin in self._located], axis=0) > -slack

    def _interpolated(self, coarse: NDArray) -> NDArray:
        step, (width, height) = self._step, self._size
        fine = cv2.resize(coarse, None, fx=step, fy=step, interpolation=cv2.INTER_LINEAR)
        return fine[step : step + height, step : step + width]


@lru_cache(maxsize=4)
def _grid(size: Size) -> tuple[int, NDArray]:
    """The side of a cell in pixels, and [h, w, 3] directions through cells that reach one past the panorama's edges."""
    width, height = size
    step = max(1, width // _GRID_COLUMNS)
    columns, rows = ((np.arange(-(-side // step) + 2) - 0.5) * step for side in size)
    lon_rad = (0.5 - columns / width) * 2 * np.pi
    lat_rad = (0.5 - rows / height)[:, None] * np.pi
    components = np.cos(lat_rad) * np.cos(lon_rad), np.cos(lat_rad) * np.sin(lon_rad), np.sin(lat_rad)
    return step, np.stack(np.broadcast_arrays(*components), axis=-1, dtype=np.float32)


@lru_cache(maxsize=4)
def _see_everything(lenses: Lenses) -> bool:
    margins = [lens.locate(sphere.rays(180))[2] for lens in lenses.lenses]
    return bool(np.max(margins, axis=0).min() > -_SLACK)


@lru_cache(maxsize=2)
def _coverage(lenses: Lenses, size: Size, rotation: _RotationKey) -> NDArray:
    covered = _Fields(lenses, size, rotation).seen()
    covered.flags.writeable = False
    return covered


class _Plan(NamedTuple):
    """Where to read each pixel.

    Attributes:
        xy: [H, W, 2] positions in the lens that has the larger weight.
        blended: [N] flat indices of the pixels near the seam, padded to whole rows of `other_xy`.
        other_xy: [n, 256, 2] their positions in the other lens.
        other_weight: [n, 256] that lens's weight.
    """

    xy: NDArray
    blended: NDArray
    other_xy: NDArray
    other_weight: NDArray

    def sample(self, frame: NDArray) -> NDArray:
        """[H, W, 4] uint8 from [h, w, 4] uint8."""
        panorama = _remap(frame, self.xy)
        if len(self.blended):
            whole_pixels = panorama.view(np.uint32).reshape(-1)
            main = whole_pixels[self.blended].view(np.uint8).reshape(-1, 256, 4)
            mixed = cv2.blendLinear(main, _remap(frame, self.other_xy), 1 - self.other_weight, self.other_weight)
            whole_pixels[self.blended] = mixed.view(np.uint32).reshape(-1)
        return panorama


def _remap(frame: NDArray, xy: NDArray) -> NDArray:
    return cv2.remap(frame, xy, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


@lru_cache(maxsize=4)
def _plan(lenses: Lenses, frame_size: Size, size: Size, rotation: _RotationKey) -> _Plan:
    fields = _Fields(lenses, size, rotation)
    first = fields.positions(0, frame_size)
    if len(lenses.lenses) == 1:
        return _Plan(first, np.empty(0, int), np.empty(0), np.empty(0))
    second, share = fields.positions(1, frame_size), fields.share_of_first()

    blended = np.flatnonzero(cv2.inRange(share, 0.002, 0.998).view(bool))
    blended = np.resize(blended, -(-len(blended) // 256) * 256)
    rows = blended // size[0]
    columns = blended - rows * size[0]
    blended_share = share[rows, columns]
    # A pair of floats is picked out faster as one complex number.
    first_at, second_at = (xy.view(np.complex64)[..., 0][rows, columns] for xy in (first, second))
    other_xy = np.where(blended_share < 0.5, first_at, second_at).view(np.float32).reshape(-1, 256, 2)
    other_weight = np.minimum(blended_share, 1 - blended_share).reshape(-1, 256)

    cv2.copyTo(second, (share < 0.5).view(np.uint8), first)
    return _Plan(first, blended, other_xy, other_weight)


@lru_cache(maxsize=4)
def _seam_positions(lenses: Lenses, frame_size: Size) -> NDArray:
    """[L, S, 2] where each lens sees directions that are spread along the middle of the overlap."""
    if len(lenses.lenses) == 1:
        return np.empty((1, 0, 2), np.float32)
    rays = sphere.rays(180)
    located = [lens.locate(rays) for lens in lenses.lenses]
    first, second = (margin for *_, margin in located)
    on_seam = np.flatnonzero((np.minimum(first, second) > _SLACK) & (np.abs(first - second) < _BLEND / 2))
    if not len(on_seam):
        return np.empty((2, 0, 2), np.float32)
    area = np.cumsum(np.sqrt(1 - rays[..., 2].ravel()[on_seam] ** 2))  # rays crowd together at the poles
    chosen = on_seam[np.searchsorted(area, (np.arange(_SEAM_SAMPLES) + 0.5) / _SEAM_SAMPLES * area[-1])]
    return np.stack([_rescale(column.flat[chosen], row.flat[chosen], lenses, frame_size) for column, row, _ in located])


def _match_exposure(frame: NDArray, lenses: Lenses) -> None:
    """In place, move each channel of each lens half way to the other lens's mean along the seam."""
    frame_size = frame.shape[1], frame.shape[0]
    seam = _seam_positions(lenses, frame_size)
    if not seam.size:
        return
    means = _remap(frame, seam).mean(axis=1) + 1  # [2, 3]
    gains = np.sqrt(means[::-1] / means).clip(1 / MAX_GAIN, MAX_GAIN)
    for lens, gain in zip(lenses.lenses, gains):
        image = frame[_region(lens, lenses, frame_size)]
        cv2.transform(image, np.diag(gain), dst=image)


def _region(lens: Lens, lenses: Lenses, frame_size: Size) -> tuple[slice, slice]:
    """The rows and the columns of a lens's image in a frame of `frame_size`."""
    scale = np.divide(frame_size, lenses.frame_size)
    left, top = np.rint(scale * lens.offset).astype(int)
    right, bottom = np.rint(scale * np.add(lens.offset, lens.size_in_frame)).astype(int)
    return slice(top, bottom), slice(left, right)
