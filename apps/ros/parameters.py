"""The node's ROS parameters. They are read once, at the start."""

from typing import Any, NamedTuple

from panoexport.runtime import InputError


class Parameter(NamedTuple):
    """A value has one of the types in `kinds`, or is a list of `list_length` numbers."""

    kinds: tuple[type, ...]
    description: str
    list_length: int | None = None


_NUMBER, _TEXT, _SWITCH = (float, int), (str,), (bool,)

PARAMETERS = {
    "camera_height": Parameter(_NUMBER, "metres from the floor to the lenses"),
    "lenses": Parameter(_TEXT, "the path of a dual-fisheye camera's lens file"),
    "mask": Parameter(_TEXT, "the path of a picture that is black over the robot's own body"),
    "fov": Parameter(_NUMBER, "a cropped picture's degrees across, or [across, down]", 2),
    "up": Parameter(_TEXT, "level, or up in the camera's frame as [x, y, z]", 3),
    "use_imu": Parameter(_SWITCH, "true to level by the imu topic"),
    "compressed": Parameter(_SWITCH, "true if the image topic carries CompressedImage"),
    "camera_frame": Parameter(_TEXT, "a frame's name, to replace the pictures' frame_id"),
    "beams": Parameter((int,), "the whole number of beams in a scan"),
    "band": Parameter((), "[low, high], the heights in metres from the camera that count as obstacles", 2),
    "range_min": Parameter(_NUMBER, "metres to the nearest range: the robot's radius"),
    "range_max": Parameter(_NUMBER, "metres to the farthest range"),
    "smooth": Parameter(_SWITCH, "false to make each scan from its own picture alone"),
    "timeout": Parameter(_NUMBER, "seconds without a picture before that is reported"),
    "device": Parameter(_TEXT, "auto, cpu or cuda[:N]"),
    "threads": Parameter((int,), "the whole number of CPU threads for the network"),
}


def checked(name: str, value: Any) -> Any:
    """The value as the runtime takes it; None if it is not set or is empty."""
    if value is None or value == "":
        return None
    parameter = PARAMETERS[name]
    if type(value) in (bool, int, float, str):
        if type(value) in parameter.kinds:
            return value
    elif len(value) == parameter.list_length and all(type(item) in _NUMBER for item in value):
        return tuple(value)
    raise InputError(f"the parameter {name} is {parameter.description}; got {value!r}")
