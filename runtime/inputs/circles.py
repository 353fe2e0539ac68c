"""Finding the two image circles of a raw dual-fisheye frame, one in each half."""

from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from .resizing import resize

#: The rim is looked for between these multiples of a quarter of the frame's width.
_NEAREST, _FARTHEST = 0.72, 1.3
#: A rim changes the log of the brightness by at least this much.
_FAINTEST_RIM = 0.12
#: Frames from 16:10, with black bars, to a little wider than 2:1.
_ASPECTS = 1.55, 2.15


class Circle(NamedTuple):
    """A centre and a radius in the frame's pixels, and the share of the directions in which that rim was seen."""

    column: float
    row: float
    radius: float
    support: float


def is_dual_fisheye(pixels: NDArray, thumbnail: NDArray) -> bool:
    """Whether a frame shows two circles. `thumbnail` is its grey [64, 128], which rules out most others at once."""
    height, width = pixels.shape[:2]
    if not _ASPECTS[0] < width / height < _ASPECTS[1] or not has_blank_corners(thumbnail, round(width / height, 2)):
        return False
    small = cv2.resize(pixels, (512, round(512 * height / width)), interpolation=cv2.INTER_LINEAR)
    grey = resize(cv2.cvtColor(small, cv2.COLOR_RGB2GRAY), (256, len(small) // 2))
    found = find_circles(grey, rays=48)
    supports = [circle.support for circle in found]
    # One whole rim is enough, since the other lens may face something dark. Parts of rims also occur by chance.
    return max(supports) > 0.7 or (sum(supports) > 0.7 and _are_discs(grey, found))


def find_circles(grey: NDArray, rays: int, glow: float = 8) -> tuple[Circle, Circle]:
    """The likeliest circle in each half of a grey [H, W] frame, from the rim's position along so many rays.

    Args:
        glow: edges between grey levels below this count for little. Low finds faint rims, and high places them better.
    """
    height, width = grey.shape
    half = width // 2
    brightness = cv2.GaussianBlur(np.log(grey + np.float32(glow)), (0, 0), max(0.6, width / 1000))
    found = []
    for left in (0, half):
        image = brightness[:, left : left + half]
        circles = (_find_circle(image, row * height, rays) for row in _centre_rows(width / height))
        best = max(circles, key=lambda circle: circle.support)
        found.append(best._replace(column=best.column + left))
    return found[0], found[1]


def _are_discs(grey: NDArray, found: tuple[Circle, Circle]) -> bool:
    """Whether the circles are lit out to their rims, unlike two pools of light, and nothing is lit outside them."""
    rows, columns = np.indices(grey.shape)
    distance = np.min([np.hypot(columns - each.column, rows - each.row) / each.radius for each in found], axis=0)
    outside, near_rim, core = distance > 1.1, np.abs(distance - 0.9) < 0.05, distance < 0.6
    if not outside.any():
        return False
    light = np.abs(grey - np.median(grey[outside]))
    at_rim = light[near_rim].mean()
    return bool(at_rim > 0.45 * light[core].mean() and np.percentile(light[outside], 97) < 0.45 * at_rim)


def _centre_rows(aspect: float) -> list[float]:
    """Where the centres may be, as shares of the height: in the middle, or with a bar below or above."""
    return [0.5] if aspect > 1.92 else [0.5, aspect / 4, 1 - aspect / 4]


def has_blank_corners(thumbnail: NDArray, aspect: float) -> bool:
    """Whether what would lie outside the circles varies much less than it differs from what would lie inside."""
    values = thumbnail.ravel()
    for outside_indices, inside_indices in _probes(aspect):
        outside = np.sort(values[outside_indices]).astype(np.int16)
        count = len(outside)
        spread = outside[count * 4 // 5] - outside[count // 10]
        contrast = np.sort(np.abs(values[inside_indices] - outside[count // 2]))
        if spread + 2 < 0.7 * contrast[len(contrast) * 2 // 3]:
            return True
    return False


@lru_cache(maxsize=8)
def _probes(aspect: float) -> list[tuple[NDArray, NDArray]]:
    """For each place that the circles may have, flat indices into a thumbnail: well outside them, and just inside."""
    rows, columns = np.indices((64, 128)) + 0.5
    probes = []
    for centre in _centre_rows(aspect):
        distance = np.hypot(columns % 64 / 32 - 1, (rows / 64 - centre) * 4 / aspect)
        outside, inside = distance > 1.15, np.abs(distance - 0.78) < 0.03
        probes.append((np.flatnonzero(outside)[::5], np.flatnonzero(inside)[::3]))
    return probes


def _find_circle(brightness: NDArray, centre_row: float, rays: int) -> Circle:
    height, width = brightness.shape
    centre = np.array([width / 2, centre_row]) - 0.5
    points = _rim_points(brightness, centre, rays)
    if len(points) < 8:
        return Circle(centre[0], centre[1], width / 2, 0)

    # Each three points, spread round the rim, propose a circle.
    count = len(points)
    first = np.arange(count)[:, None, None]
    strides = np.array([count // 3, count // 4, count // 6])[:, None]
    proposals = _circles_through(points[(first + strides * np.arange(3)).reshape(-1, 3) % count])
    tolerance = 0.012 * width / 2 + 0.3
    on_rim = _distances(points, proposals) < tolerance
    plausible = (np.abs(proposals[:, :2] - centre).max(axis=1) < 0.1 * width) & (proposals[:, 2] > _NEAREST * width / 2)
    inliers = on_rim[(on_rim.sum(axis=1) * plausible).argmax()]
    if not plausible.any() or inliers.sum() < 8:
        return Circle(centre[0], centre[1], width / 2, 0)
    circle = _circles_through(points[None, inliers])
    support = np.count_nonzero(_distances(points, circle) < tolerance)

    # Where the frame cuts the circle off there is no rim to see, and that does not count against it.
    column, row, radius = circle[0].tolist()
    angles = np.linspace(0, 2 * np.pi, rays, endpoint=False)
    in_frame = (np.abs(column + radius * np.cos(angles) - width / 2) < width / 2 - tolerance) & (
        np.abs(row + radius * np.sin(angles) - height / 2) < height / 2 - tolerance
    )
    return Circle(column, row, radius, float(support / max(in_frame.sum(), 0.5 * rays)))


def _rim_points(brightness: NDArray, centre: NDArray, rays: int) -> NDArray:
    """[N, 2] (column, row) of the outermost strong edge along each ray from `centre` that has one."""
    unit = brightness.shape[1] / 2
    step = max(0.5, unit / 300)
    radii = np.arange(_NEAREST * unit, _FARTHEST * unit, step)
    headings = np.exp(2j * np.pi * np.arange(rays) / rays)
    samples = (complex(*centre) + headings[:, None] * radii).astype(np.complex64)  # [rays, radii]
    profiles = cv2.remap(
        brightness, samples.real.copy(), samples.imag.copy(), cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE
    )
    in_frame = (np.abs(samples.real - unit + 0.5) < unit) & (
        np.abs(samples.imag - len(brightness) / 2 + 0.5) < len(brightness) / 2
    )
    reach = max(2, round(0.01 * unit / step))
    edges = np.abs(profiles[:, 2 * reach :] - profiles[:, : -2 * reach]) * in_frame[:, 2 * reach :]
    strong = edges >= np.maximum(0.4 * edges.max(axis=1, keepdims=True), _FAINTEST_RIM)
    peaks = strong[:, 1:-1] & (edges[:, 1:-1] >= edges[:, :-2]) & (edges[:, 1:-1] > edges[:, 2:])
    outermost = len(radii) - reach - 2 - peaks[:, ::-1].argmax(axis=1)
    points = samples[np.arange(rays), outermost][peaks.any(axis=1)]
    return np.stack([points.real, points.imag], axis=-1).astype(np.float64)


def _circles_through(points: NDArray) -> NDArray:
    """[K, 3] (column, row, radius) of the least-squares circle through each set of [K, N, 2] points."""
    design = np.concatenate([2 * points, np.ones_like(points[..., :1])], axis=-1)
    transposed = design.transpose(0, 2, 1)
    squares = (points**2).sum(axis=-1, keepdims=True)
    solution = np.linalg.solve(transposed @ design + 1e-9 * np.eye(3), transposed @ squares)[..., 0]
    centres = solution[:, :2]
    radii = np.sqrt(np.abs(solution[:, 2] + (centres**2).sum(axis=1)))
    return np.column_stack([centres, radii])


def _distances(points: NDArray, circles: NDArray) -> NDArray:
    """[K, N] distance of each of [N, 2] points from each of [K, 3] circles."""
    return np.abs(np.hypot(points[:, 0] - circles[:, :1], points[:, 1] - circles[:, 1:2]) - circles[:, 2:])
