"""What one panorama shows, in the caller's frame and units. Everything is worked out on first use."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import files
from .card import Card, DepthKind
from .errors import InputError
from .geometry import sphere
from .geometry.corners import fit_corners
from .geometry.floor import fit_floor
from .geometry.layout import Layout, read_horizon
from .geometry.scan import LaserScan, nearest_in_band
from .inputs.pictures import Picture
from .inputs.tags import Window

METRES, CAMERA_HEIGHTS, RELATIVE = "metres", "camera heights", "relative"


class Scene:
    """The result of one `Engine` call.

    Attributes:
        up: [3] the world's up in the camera's frame, as it was used.
        camera_height: in metres, as the caller gave it.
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
        up: NDArray = sphere.UP,
        window: Window | None = None,
        index: int = 0,
        time: float | None = None,
        reason: str | None = None,
    ) -> None:
        self.card, self.outputs, self.camera_height, self.index = card, outputs, camera_height, index
        self.up, self._window, self._tilted = up.copy(), window, up[2] < 1
        self.time, self.reason = time, reason

    @property
    def usable(self) -> bool:
        """False when the picture cannot be measured. Then depth and ranges are NaN, and there is no layout."""
        return self.reason is None

    @cached_property
    def _rotation(self) -> NDArray:
        return sphere.level_frame(self.up)

    @cached_property
    def _seen(self) -> NDArray | None:
        """[H, W] bool in the level frame, for a cropped picture."""
        if not self.usable:
            return np.zeros(self.card.input_size[::-1], bool)
        if self._window is None:
            return None
        seen = self._window.mask(self.card.input_size)
        return sphere.rotate(seen.view(np.uint8), self._rotation, nearest=True) > 0 if self._tilted else seen

    @cached_property
    def _level_depth(self) -> tuple[NDArray, str]:
        """Depth in the level frame, and its unit."""
        depth, meaning, height = self.outputs["depth"][0], self.card.depth_kind, self.camera_height
        if self._seen is not None:
            depth = np.where(self._seen, depth, np.float32(np.nan))
        if meaning == DepthKind.CAMERA_HEIGHTS:
            return (depth, CAMERA_HEIGHTS) if height is None else (depth * np.float32(height), METRES)
        if meaning == DepthKind.RELATIVE:
            if height is None or (fit := fit_floor(depth)) is None:
                return depth, RELATIVE
            depth = depth * np.float32(fit[0] * height) + np.float32(fit[1] * height)
        return np.where(depth > 0, depth, np.float32(np.nan)), METRES

    @property
    def unit(self) -> str:
        """ "metres", "camera heights", or "relative" for depth with an unknown scale and shift."""
        if self.card.depth_kind in (DepthKind.RELATIVE, DepthKind.METRES):
            return self._level_depth[1]
        return CAMERA_HEIGHTS if self.camera_height is None else METRES

    @property
    def metric(self) -> bool:
        return self.unit == METRES

    def require_metres(self, purpose: str) -> None:
        if not self.metric:
            cause = "give the camera's height" if self.camera_height is None else "no floor was found to scale by"
            raise InputError(f"{purpose} needs metres: {cause}")

    @cached_property
    def depth(self) -> NDArray | None:
        """[H, W] float32 along the ray, lined up with the picture as given; NaN where unseen."""
        if "depth" not in self.outputs:
            return None
        depth = self._level_depth[0]
        if self._tilted:
            depth = sphere.rotate_depth(depth, self._rotation.T)
            if self._window is not None:
                depth[~self._window.mask(self.card.input_size)] = np.nan
        return depth

    @cached_property
    def depth_error(self) -> NDArray | None:
        """[H, W] float32 expected absolute error of `depth`, in its unit. None for a network without it."""
        if "depth_error" not in self.outputs or self.depth is None:
            return None
        relative = self.outputs["depth_error"][0]
        return self.depth * (sphere.rotate(relative, self._rotation.T) if self._tilted else relative)

    def point_colours(self, picture: Picture) -> NDArray:
        """[N, 3] uint8 RGB: the colour of each of `points`, from the picture that the scene came from."""
        return picture.at(self.card.input_size)[np.isfinite(self.surface)]

    @cached_property
    def layout(self) -> Layout | None:
        """The room as a free-form polygon."""
        return self.layout_as("free")

    def layout_as(self, shape: str) -> Layout | None:
        """The room as a "free", "manhattan" or "cuboid" plan.

        None for a depth network, and for a picture that does not see the horizon all the way round.
        """
        if not self.card.has_layout or (self._seen is not None and not self._seen[len(self._seen) // 2].all()):
            return None
        (horizon, ratio), scale = read_horizon(self.outputs), self.camera_height or 1.0
        return Layout(fit_corners(horizon, shape) * scale, (1 + ratio) * scale, scale, self._rotation.copy())

    @cached_property
    def surface(self) -> NDArray:
        """`depth`, or for a layout network the depth of its empty room."""
        if self.depth is not None:
            return self.depth
        if self.layout is None:
            raise InputError("a layout network needs a picture that sees the horizon all the way round")
        room = self.layout.depth(self.card.input_size[1])
        return room if self._window is None else np.where(self._window.mask(self.card.input_size), room, np.nan)

    def points(self) -> NDArray:
        """[N, 3] float32 in the camera's frame: one for each finite value of `surface`, in row order."""
        points = (self.surface[..., None] * sphere.rays(len(self.surface))).reshape(-1, 3)
        known = np.isfinite(self.surface).ravel()
        return points if known.all() else points[known]

    def laser_scan(
        self, beams: int = 360, band: tuple[float, float] | None = None, range_min: float = 0.25, range_max: float = 30
    ) -> LaserScan:
        """The nearest obstacle in each direction, in the level frame.

        Args:
            band: the heights that count, in metres relative to the camera. By default from a fifth of the
                way up from the floor, which leaves room for depth error, to 0.1 m above the camera.
            range_min: the robot's radius. What is nearer than this and well below the camera is ignored.
        """
        self.require_metres("a laser scan")
        if "depth" in self.outputs:
            low, high = band or (-0.8 * (self.camera_height or 0.125), 0.1)
            if not low < high:
                raise InputError(f"band must be (low, high); got {band}")
            nearest = nearest_in_band(self._level_depth[0], low, high, range_min)
        else:
            layout = self.layout
            nearest = np.full(1, np.nan) if layout is None else sphere.wall_distances(layout.corners, 2048)
        return LaserScan.from_columns(nearest, beams, range_min, range_max)

    def save(self, path: files.PathLike, picture: Any = None, shape: str = "free") -> None:
        """Write the file that `path`'s ending names; `docs/formats.md` lists them.

        Args:
            picture: the frame or file that the scene came from, for the formats that have colour.
            shape: how the room is fitted, as for `layout_as`.
        """
        from . import writers

        writers.save(self, path, picture, shape)
