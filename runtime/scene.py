"""What one panorama shows, in the caller's frame and units. Everything is worked out on first use."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from . import files
from .card import Card
from .errors import InputError
from .geometry import filtering, sphere
from .geometry.corners import fit_corners
from .geometry.layout import Layout
from .geometry.scan import Band, LaserScan
from .inputs.pictures import Picture
from .measurement import METRES, Measurement, hide

#: A point whose expected error is more than this share of its distance is left out of a cloud.
MAX_ERROR = 0.15


class Earlier(NamedTuple):
    """An earlier frame of the same camera, and how far the picture has moved to the right since, in turns."""

    level: Measurement
    turns: float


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
        level: this frame's own distances, in the level frame.
        earlier: the frames that steady its scan and layout. `CameraState` sets them.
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
        self._rotation, self._tilted = sphere.level_frame(up), up[2] < 1
        if reason is not None:
            seen = np.zeros(card.input_size[::-1], bool)
        self._seen = level_seen = None if seen is None else seen.copy()  # it may be the caller's own mask
        if seen is not None and self._tilted:
            level_seen = sphere.rotate_mask(seen, self._rotation)
        self.level = Measurement(card, outputs, level_seen, camera_height, ceiling_height)
        self.earlier: Sequence[Earlier] = ()

    @property
    def usable(self) -> bool:
        """False when the picture cannot be measured. Then depth and ranges are NaN, and there is no layout."""
        return self.reason is None

    @property
    def camera_height(self) -> float | None:
        """In metres: as the caller gave it, or worked out from the ceiling's height. None if neither could be."""
        return self.level.camera_height

    @property
    def unit(self) -> str:
        """ "metres", "camera heights", or "relative" for depth with an unknown scale and shift."""
        # A robot's loop must get a scan with nothing in it from a blind frame, and not an error.
        return METRES if not self.usable and self.level.wants_metres else self.level.unit

    @property
    def metric(self) -> bool:
        return self.unit == METRES

    def require_metres(self, purpose: str) -> None:
        if self.metric:
            return
        if not self.level.wants_metres:
            raise InputError(f"{purpose} needs metres: give the camera's height")
        sought = "floor" if self.level.ceiling_height is None else "floor and ceiling"
        raise InputError(f"{purpose} needs metres: no {sought} was found to scale by")

    @cached_property
    def depth(self) -> NDArray | None:
        """[H, W] float32 along the ray, lined up with the picture as given; NaN where unseen."""
        if "depth" not in self.outputs:
            return None
        depth = self.level.depth
        return hide(sphere.rotate_depth(depth, self._rotation.T), self._seen) if self._tilted else depth

    @cached_property
    def depth_error(self) -> NDArray | None:
        """[H, W] float32 expected absolute error of `depth`, in its unit. None for a network without it."""
        log_error = self.level.log_error
        if log_error is None or self.depth is None:
            return None
        return self.depth * (sphere.rotate(log_error, self._rotation.T) if self._tilted else log_error)

    @cached_property
    def layout(self) -> Layout | None:
        """The room as a free-form polygon."""
        return self.layout_as("free")

    def layout_as(self, shape: str) -> Layout | None:
        """The room as a "free", "manhattan" or "cuboid" plan.

        None for a depth network, and for a picture that does not see the walls all the way round.
        """
        if self.level.walls is None or (self.camera_height is None and self.metric):  # no scale for the walls
            return None
        horizon, ratio = self.level.walls
        if earlier := [(level.walls, turns) for level, turns in self.earlier if level.walls is not None]:
            horizon = filtering.steady_walls(horizon, [filtering.turned(walls[0], turns) for walls, turns in earlier])
            if self.level.ceiling_height is None:
                ratio = float(np.median([ratio, *(walls[1] for walls, _ in earlier)]))
        scale = self.camera_height or 1.0
        return Layout(fit_corners(horizon, shape) * scale, (1 + ratio) * scale, scale, self._rotation.copy())

    @cached_property
    def surface(self) -> NDArray:
        """`depth`, or for a layout network the depth of its empty room."""
        if self.depth is not None:
            return self.depth
        if self.layout is None:
            return np.full(self.card.input_size[::-1], np.nan, np.float32)
        return hide(self.layout.depth(self.card.input_size[1]), self._seen)

    def _cloud(self, max_error: float) -> tuple[NDArray, NDArray, NDArray]:
        """A depth map [H, W], the rotation from its frame to the camera's, and which pixels [H * W] become points."""
        if "depth" in self.outputs:
            depth, rotation = self.level.depth, self._rotation
        else:
            depth, rotation = self.surface, np.eye(3)
        kept = np.isfinite(depth)
        if self.level.log_error is not None:
            kept &= self.level.log_error <= max_error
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
        self,
        beams: int = 360,
        band: Band | None = None,
        range_min: float = 0.25,
        range_max: float = 30.0,
        cautious: bool = True,
    ) -> LaserScan:
        """The nearest obstacle in each direction, in the level frame.

        Args:
            band: the heights that count, in metres relative to the camera. By default from a fifth of the
                way up from the floor, which leaves room for depth error, to 0.1 m above the camera.
            range_min: the robot's radius. What is nearer than this and well below the camera is ignored.
            cautious: lean to the near side where the network is unsure.
        """
        self.require_metres("a laser scan")
        if band is not None and not band[0] < band[1]:
            raise InputError(f"band must be (low, high); got {band}")
        band = None if band is None else (band[0], band[1])
        in_metres = (each for each in self.earlier if each.level.unit == METRES)
        earlier = [filtering.turned(level.nearest(band, range_min, cautious), turns) for level, turns in in_metres]
        nearest = filtering.steady_ranges(self.level.nearest(band, range_min, cautious), earlier)
        return LaserScan.from_columns(nearest, beams, range_min, range_max)

    def save(self, path: files.PathLike, picture: Any = None, shape: str = "free") -> None:
        """Write the file that `path`'s ending names; `docs/results.md` lists them.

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
