"""What one panorama shows, in the caller's frame and units. Everything is worked out on first use."""

import copy
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from . import files
from .card import Card, DepthKind
from .errors import InputError
from .geometry import filtering, floor, sphere
from .geometry.corners import fit_corners
from .geometry.layout import Layout, read_horizon, sees_all_walls
from .geometry.scan import LaserScan, nearest_in_band
from .inputs.pictures import Picture

METRES, CAMERA_HEIGHTS, RELATIVE = "metres", "camera heights", "relative"
#: A point whose expected error is more than this share of its distance is left out of a cloud.
MAX_ERROR = 0.2
#: The columns at which a layout network's walls are scanned.
_WALL_COLUMNS = 2048

Band = tuple[float, float]


class Earlier(NamedTuple):
    """An earlier frame of the same camera, and how far the picture has moved to the right since, in turns."""

    scene: "Scene"
    turns: float


def _positive(values: NDArray) -> NDArray:
    """`values`, with NaN in place of any that are zero or less."""
    wrong = values <= 0
    return np.where(wrong, np.float32(np.nan), values) if wrong.any() else values


class Scene:
    """The result of one `Engine` call.

    Args:
        seen: [H, W] bool at the network's size, lined up with the picture as given; None if everything is.

    Attributes:
        up: [3] the world's up in the camera's frame, as it was used.
        outputs: the network's own outputs for the levelled picture, without a batch axis.
        index: the frame's position in the list or stream that it came from.
        time: the frame's own timestamp in seconds, if it had one.
        reason: why the picture cannot be measured; None if it can.
    """

    def __init__(
        self,
        card: Card,
        outputs: dict[str, NDArray],
        camera_height: float | None = None,
        *,
        ceiling_height: float | None = None,
        up: NDArray = sphere.UP,
        seen: NDArray | None = None,
        index: int = 0,
        time: float | None = None,
        reason: str | None = None,
    ) -> None:
        self.card, self.outputs = card, outputs
        self.up, self.index, self.time, self.reason = up.copy(), index, time, reason
        self._stated_height, self._ceiling_height = camera_height, ceiling_height
        self._tilted = up[2] < 1
        self._seen = seen if reason is None else np.zeros(card.input_size[::-1], bool)
        self._earlier: Sequence[Earlier] = ()
        self._scans: dict[tuple[Band | None, float], NDArray] = {}

    def after(self, earlier: Sequence[Earlier]) -> "Scene":
        """A twin of this new scene whose scan and layout are steadied by `earlier` frames.

        Those are scenes with no past of their own, so a stream holds on to a few frames and never to a chain of them.
        """
        twin = copy.copy(self)  # it shares `_scans`, so each frame is scanned once
        twin._earlier = earlier
        return twin

    @property
    def usable(self) -> bool:
        """False when the picture cannot be measured. Then depth and ranges are NaN, and there is no layout."""
        return self.reason is None

    # The level frame, in which the network saw the picture.

    @cached_property
    def _rotation(self) -> NDArray:
        return sphere.level_frame(self.up)

    @cached_property
    def _level_seen(self) -> NDArray | None:
        return sphere.rotate_mask(self._seen, self._rotation) if self._seen is not None and self._tilted else self._seen

    @cached_property
    def _raw_depth(self) -> NDArray:
        depth = self.outputs["depth"][0]
        return depth if self._level_seen is None else np.where(self._level_seen, depth, np.float32(np.nan))

    @cached_property
    def _depth_in_heights(self) -> NDArray | None:
        """Depth in camera heights; None if that needs a floor and none was found."""
        if self.card.depth_kind == DepthKind.CAMERA_HEIGHTS:
            return self._raw_depth
        inverse = self.card.depth_kind == DepthKind.INVERSE
        if (fit := floor.fit_floor(self._raw_depth, inverse=inverse)) is None:
            return None
        scale, shift = fit
        fitted = self._raw_depth * scale
        fitted += shift
        return 1 / _positive(fitted) if inverse else _positive(fitted)

    @cached_property
    def _level_depth(self) -> tuple[NDArray, str]:
        """Depth, and its unit."""
        kind = self.card.depth_kind
        if kind == DepthKind.METRES:
            return _positive(self._raw_depth), METRES
        if self.camera_height is not None and self._depth_in_heights is not None:
            return self._depth_in_heights * np.float32(self.camera_height), METRES
        if kind == DepthKind.CAMERA_HEIGHTS:
            return self._raw_depth, CAMERA_HEIGHTS
        return 1 / _positive(self._raw_depth) if kind == DepthKind.INVERSE else self._raw_depth, RELATIVE

    @property
    def _log_error(self) -> NDArray | None:
        return self.outputs["depth_error"][0] if "depth_error" in self.outputs else None

    @cached_property
    def _own_walls(self) -> tuple[NDArray, float] | None:
        """This frame's wall distances and ceiling ratio, in camera heights."""
        if not self.card.has_layout or (self._level_seen is not None and not sees_all_walls(self._level_seen)):
            return None
        return read_horizon(self.outputs)

    @cached_property
    def _walls(self) -> tuple[NDArray, float] | None:
        """`_own_walls`, steadied by earlier frames."""
        earlier = [(scene._own_walls, turns) for scene, turns in self._earlier if scene._own_walls is not None]
        if self._own_walls is None or not earlier:
            return self._own_walls
        horizon, ratio = self._own_walls
        horizons = [filtering.turned(walls[0], turns) for walls, turns in earlier]
        ratios = [ratio, *(walls[1] for walls, _ in earlier)]
        return filtering.steady_walls(horizon, horizons), float(np.median(ratios))

    # Units.

    @cached_property
    def camera_height(self) -> float | None:
        """In metres: as the caller gave it, or worked out from the ceiling's height. None if neither could be."""
        if self._ceiling_height is None or self.card.depth_kind == DepthKind.METRES:
            return self._stated_height
        ratio = None
        if self._walls is not None and self._level_seen is None:
            ratio = self._walls[1]
        elif "depth" in self.outputs and self._depth_in_heights is not None:
            ratio = floor.ceiling_above(self._depth_in_heights)
        return None if ratio is None else self._ceiling_height / (1 + ratio)

    @property
    def _wants_metres(self) -> bool:
        return self._stated_height is not None or self._ceiling_height is not None

    @property
    def unit(self) -> str:
        """ "metres", "camera heights", or "relative" for depth with an unknown scale and shift."""
        if not self.usable and self._wants_metres:
            return METRES  # all NaN, so that a robot's loop gets a scan with nothing in it rather than an error
        if "depth" in self.outputs:
            return self._level_depth[1]
        return CAMERA_HEIGHTS if self.camera_height is None else METRES

    @property
    def metric(self) -> bool:
        return self.unit == METRES

    def require_metres(self, purpose: str) -> None:
        if self.metric:
            return
        if not self._wants_metres:
            raise InputError(f"{purpose} needs metres: give the camera's height")
        sought = "floor" if self._ceiling_height is None else "floor and ceiling"
        raise InputError(f"{purpose} needs metres: no {sought} was found to scale by")

    # Results.

    @cached_property
    def depth(self) -> NDArray | None:
        """[H, W] float32 along the ray, lined up with the picture as given; NaN where unseen."""
        if "depth" not in self.outputs:
            return None
        depth = self._level_depth[0]
        return self._hide(sphere.rotate_depth(depth, self._rotation.T)) if self._tilted else depth

    def _hide(self, depth: NDArray) -> NDArray:
        return depth if self._seen is None else np.where(self._seen, depth, np.float32(np.nan))

    @cached_property
    def depth_error(self) -> NDArray | None:
        """[H, W] float32 expected absolute error of `depth`, in its unit. None for a network without it."""
        if self._log_error is None or self.depth is None:
            return None
        return self.depth * (sphere.rotate(self._log_error, self._rotation.T) if self._tilted else self._log_error)

    @cached_property
    def layout(self) -> Layout | None:
        """The room as a free-form polygon."""
        return self.layout_as("free")

    def layout_as(self, shape: str) -> Layout | None:
        """The room as a "free", "manhattan" or "cuboid" plan.

        None for a depth network, and for a picture that does not see the walls all the way round.
        """
        if self._walls is None or (self.camera_height is None and self.metric):  # walls are in camera heights
            return None
        horizon, ratio = self._walls
        scale = self.camera_height or 1.0
        return Layout(fit_corners(horizon, shape) * scale, (1 + ratio) * scale, scale, self._rotation.copy())

    @cached_property
    def surface(self) -> NDArray:
        """`depth`, or for a layout network the depth of its empty room."""
        if self.depth is not None:
            return self.depth
        if self.layout is None:
            return np.full(self.card.input_size[::-1], np.nan, np.float32)
        return self._hide(self.layout.depth(self.card.input_size[1]))

    def _cloud(self, max_error: float) -> tuple[NDArray, NDArray, NDArray]:
        """A depth map [H, W], the rotation from its frame to the camera's, and which pixels [H * W] become points."""
        depth, rotation = (
            (self._level_depth[0], self._rotation) if "depth" in self.outputs else (self.surface, np.eye(3))
        )
        kept = np.isfinite(depth)
        if self._log_error is not None:
            kept &= self._log_error <= max_error
        return depth, rotation, kept.ravel()

    def points(self, max_error: float = MAX_ERROR) -> NDArray:
        """[N, 3] float32 in the camera's frame, for all that was seen.

        Args:
            max_error: leave out a point whose expected error is more than this share of its distance.
        """
        depth, rotation, kept = self._cloud(max_error)
        points = sphere.rotated_rays(len(depth), rotation)
        points *= cv2.merge([depth.astype(np.float32, copy=False)] * 3)  # faster than broadcasting
        return _rows(points, kept)

    def point_colours(self, picture: Picture, max_error: float = MAX_ERROR) -> NDArray:
        """[N, 3] uint8 RGB: the colour of each of `points`, from the picture that the scene came from."""
        _, rotation, kept = self._cloud(max_error)
        colours = picture.at(self.card.input_size)
        return _rows(sphere.rotate(colours, rotation) if rotation[2, 2] < 1 else colours, kept)

    def laser_scan(
        self, beams: int = 360, band: Band | None = None, range_min: float = 0.25, range_max: float = 30.0
    ) -> LaserScan:
        """The nearest obstacle in each direction, in the level frame.

        Args:
            band: the heights that count, in metres relative to the camera. By default from a fifth of the
                way up from the floor, which leaves room for depth error, to 0.1 m above the camera.
            range_min: the robot's radius. What is nearer than this and well below the camera is ignored.
        """
        self.require_metres("a laser scan")
        if band is not None and not band[0] < band[1]:
            raise InputError(f"band must be (low, high); got {band}")
        band = None if band is None else (band[0], band[1])
        earlier = [
            filtering.turned(scene._own_scan(band, range_min), turns) for scene, turns in self._earlier if scene.metric
        ]
        nearest = filtering.steady_ranges(self._own_scan(band, range_min), earlier)
        return LaserScan.from_columns(nearest, beams, range_min, range_max)

    def _own_scan(self, band: Band | None, range_min: float) -> NDArray:
        """[W] metres to the nearest obstacle in each column of this frame alone."""
        key = band, range_min
        if key not in self._scans:
            if "depth" in self.outputs:
                band = band or (-0.8 * (self.camera_height or 0.125), 0.1)
                self._scans[key] = nearest_in_band(self._level_depth[0], band, range_min, self._log_error)
            else:
                self._scans[key] = self._wall_scan()
        return self._scans[key]

    def _wall_scan(self) -> NDArray:
        if self.layout is None:
            return np.full(1, np.nan)
        ranges = sphere.wall_distances(self.layout.corners, _WALL_COLUMNS)
        if self._level_seen is not None:
            horizon = self._level_seen[len(self._level_seen) // 2]
            ranges[~horizon[np.arange(_WALL_COLUMNS) * len(horizon) // _WALL_COLUMNS]] = np.nan
        return ranges

    def save(self, path: files.PathLike, picture: Any = None, shape: str = "free") -> None:
        """Write the file that `path`'s ending names; `docs/formats.md` lists them.

        Args:
            picture: the frame or file that the scene came from, for the formats that have colour.
            shape: how the room is fitted, as for `layout_as`.
        """
        from . import writers

        writers.save(self, path, picture, shape)


def _rows(values: NDArray, kept: NDArray) -> NDArray:
    """The [N, 3] rows of [H, W, 3] `values` that [H * W] `kept` picks."""
    flat = values.reshape(-1, 3)
    return flat if kept.all() else flat.compress(kept, axis=0)
