"""Which of the poses in `--poses` belongs to which picture or frame."""

import logging
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from panoexport.runtime import InputError, Picture
from panoexport.runtime.inputs.poses import Pose, Trajectory
from panoexport.runtime.inputs.video import Video

from .sources import Source

log = logging.getLogger("panoexport")

#: A frame adds little to a map until the camera has moved this far.
_KEYFRAME_STEP_M = 0.3


def _natural_order(source: Source) -> list[str | int]:
    """Puts 2.jpg before 10.jpg."""
    parts = re.split(r"([0-9]+)", source.origin.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def place_pictures(sources: Sequence[Source], trajectory: Trajectory, path: Path) -> dict[Source, Pose]:
    """By time, if the pictures are named for their timestamps. Otherwise by order, if there is one pose for each."""
    stems = {source: Path(source.origin).stem for source in sources}
    by_time = {}
    if len(set(stems.values())) == len(stems) and all(re.fullmatch(r"[0-9]+(\.[0-9]+)?", s) for s in stems.values()):
        by_time = {source: pose for source, stem in stems.items() if (pose := trajectory.at(float(stem)))}
    if len(by_time) == len(sources):
        return by_time
    if by_time and all("." in stem for stem in stems.values()):  # surely times, where 1.jpg may be only a count
        log.warning("%d pictures have no pose in %s, and are left out of the map", len(sources) - len(by_time), path)
        return by_time
    if len(trajectory) != len(sources):
        raise InputError(
            f"{path} has {len(trajectory)} poses for {len(sources)} pictures: give one for each, in the order of "
            "their names, or name each picture for its timestamp"
        )
    return {source: trajectory[index] for index, source in enumerate(sorted(sources, key=_natural_order))}


def keyframes(video: Video, trajectory: Trajectory) -> Iterator[tuple[str, Picture, Pose]]:
    """The frames worth mapping, each with a name. By order if there is one pose for each frame, or else by time."""
    last = np.full(3, np.inf)
    for index, picture in enumerate(video):
        if len(trajectory) == video.count:
            pose = trajectory[index] if index < len(trajectory) else None
        else:
            pose = None if picture.time is None else trajectory.at(picture.time)
        if pose and np.linalg.norm(pose.position - last) >= _KEYFRAME_STEP_M:
            last = pose.position
            yield f"frame {index}", picture, pose
