"""`--poses`: many panoramas as one cloud, one floor plan and one occupancy map."""

import logging
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from panoexport.runtime import Engine, InputError, Picture, Scene, progress
from panoexport.runtime.geometry import mapping, sphere
from panoexport.runtime.inputs.poses import Pose, Trajectory
from panoexport.runtime.results import ResultFolder
from panoexport.runtime.writers import cloud, dxf, occupancy, plan, svg

from . import footage, placing
from .options import Options, digest, file_digest, source_state
from .sources import Kind, Source

log = logging.getLogger("panoexport")

_NAME = "merged"
_ENDINGS = ".ply", ".pgm", ".yaml", ".dxf", ".svg"
#: What is further from a camera than this is too uncertain to map.
_RANGE_M = 10
_CLOUD_SIZE, _BEAMS = (1024, 512), 720
#: The limits of the grid's memory, and of the float32 coordinates in a PLY file.
_LARGEST_SPAN_M, _FARTHEST_M = 300, 10_000
#: Cameras that differ in height by more are on different storeys.
_STOREY_M = 2
_LARGEST_DISAGREEMENT_DEG = 20


class Merge:
    """The map of a run's inputs. What can be refused without the network is refused when this is made."""

    def __init__(self, options: Options, poses: Path, sources: Sequence[Source], folder: ResultFolder) -> None:
        self._options, self._poses, self._folder = options, poses, folder
        self._trajectory = Trajectory.read(poses)
        positions = self._trajectory.positions
        if np.abs(positions).max() > _FARTHEST_M or np.ptp(positions, axis=0).max() > _LARGEST_SPAN_M:
            raise InputError(
                f"{poses} must be in metres, span at most {_LARGEST_SPAN_M} m, "
                f"and lie within {_FARTHEST_M // 1000} km of its origin"
            )
        self._sources, self._placed = sources, {}
        if all(source.kind is Kind.PICTURE for source in sources):
            self._placed = placing.place_pictures(sources, self._trajectory, poses)
        elif [source.kind for source in sources] != [Kind.VIDEO]:
            raise InputError("--poses goes with pictures, or with one video file")
        folder.whole_run_result(_NAME).require_replaceable(_ENDINGS)

    def write(self, engine: Engine, failed: Collection[str]) -> list[str]:
        """Bring the map up to date, without the inputs that have those names. Returns its files' paths."""
        sources = [source for source in self._sources if source.name not in failed]
        states = [source_state(source.origin) for source in sources]
        key = digest(self._options.settings_digest(engine.card), file_digest(self._poses), states)
        result = self._folder.whole_run_result(_NAME)
        if not (formats := result.whole_formats(key)):
            encoded = self._build(engine, sources).encode()
            with self._folder.draft(result, key) as draft:
                draft.begin("map")
                for ending, data in encoded.items():
                    draft.write("map", ending, data)
                formats = draft.commit({}).formats
        return [result.base + ending for ending in formats["map"]]

    def _views(self, engine: Engine, sources: Sequence[Source]) -> Iterator[tuple[str, Picture, Pose]]:
        for source in sources:
            if source.kind is Kind.VIDEO:
                yield from placing.keyframes(
                    footage.open_video(source, self._options, engine, _CLOUD_SIZE[0]), self._trajectory
                )
            elif source in self._placed:
                yield source.origin, engine.read(source.origin, self._options.fov), self._placed[source]

    def _build(self, engine: Engine, sources: Sequence[Source]) -> "_Map":
        options, merged, leaning = self._options, _Map(self._trajectory.positions), []
        call_options = options.call_options()
        for name, picture, pose in progress.track(self._views(engine, sources), "Merging", len(self._placed) or None):
            scene = engine(picture, options.camera_height, **call_options)
            if not (scene.usable and scene.metric):
                continue  # it has been reported already
            if pose.rotation[2] @ scene.up < np.cos(np.radians(_LARGEST_DISAGREEMENT_DEG)):
                leaning.append(name)
            else:
                merged.add(scene, picture, pose, options.shape)
        if len(leaning) > len(merged.cameras):
            raise InputError(
                f"{self._poses} and the pictures disagree on which way is up: the world's z must be up, and "
                "the camera's x forward, y left and z up"
            )
        if not merged.cameras:
            raise InputError(f"nothing can be mapped: no picture or frame has both metres and a pose in {self._poses}")
        for name in leaning:
            log.warning("%s is left out of the map: its pose and its picture disagree on which way is up", name)
        return merged


class _Map:
    """Scenes in the world's frame."""

    def __init__(self, positions: NDArray) -> None:
        self.cloud, self.occupancy = mapping.VoxelCloud(), mapping.Occupancy(positions[:, :2], _RANGE_M)
        #: Each as x, y, heading and z.
        self.cameras: list[tuple[float, ...]] = []
        #: Each as its outline, its height and its camera's position.
        self.rooms: list[tuple[NDArray, float, NDArray]] = []

    def add(self, scene: Scene, picture: Picture, pose: Pose, shape: str) -> None:
        forward = pose.rotation @ sphere.level_frame(scene.up)[:, 0]
        heading, position = float(np.arctan2(forward[1], forward[0])), pose.position[:2]
        self.cameras.append((*position, heading, pose.position[2]))
        self.occupancy.add(scene.laser_scan(_BEAMS, range_max=_RANGE_M), position, heading)

        layout = scene.layout_as(shape)
        if layout is not None:
            self.rooms.append((position + plan.turned(layout.corners, heading), layout.height, position))

        if layout is not None or scene.depth is not None:
            vertices = cloud.on_surfaces(scene.surface, picture.at(_CLOUD_SIZE))
            distances = np.linalg.norm(vertices["xyz"], axis=1)
            vertices["xyz"] = vertices["xyz"] @ pose.rotation.T + pose.position
            vertices["normal"] = vertices["normal"] @ pose.rotation.T
            self.cloud.add(vertices[distances < _RANGE_M], distances[distances < _RANGE_M])

    def encode(self) -> dict[str, bytes]:
        """The files, by ending."""
        encoded = {".ply": cloud.encode(self.cloud.vertices(), "unit: metres; in the frame of the poses")}
        cameras = np.array(self.cameras)
        if np.ptp(cameras[:, 3]) > _STOREY_M:
            log.warning("the poses are on several storeys, so there is no plan or occupancy map: run each by itself")
            return encoded
        grid = self.occupancy.grid()
        encoded |= {".pgm": occupancy.pgm(grid), ".yaml": occupancy.description(grid, f"{_NAME}.pgm")}
        if self.rooms:
            views, heights, positions = zip(*self.rooms)
            outlines, height = mapping.merge_rooms(views, np.array(positions)), float(np.median(heights))
            encoded[".dxf"] = dxf.encode(plan.lay_out(outlines, height, cameras[:, :3], squared=False))
            encoded[".svg"] = svg.encode(plan.lay_out(outlines, height, cameras[:, :3], squared=True))
        return encoded
