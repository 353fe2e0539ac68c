"""Kalibr's camchain files, with four optional keys of ours on each camera that place it in the frame."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from numpy.typing import NDArray

from .. import files
from ..errors import InputError
from . import decoding
from .lenses import Lens, Lenses
from .optics import CAMERA_MODELS, DISTORTION_MODELS, Optics

_MAX_BYTES = 2**20
#: Degrees that a lens is trusted to see, by the number of lenses. A pair needs an overlap to blend in.
_DEFAULT_FOV = {1: 180, 2: 190}
#: The names that other tools give the same distortions.
_ALIASES = {"equi": "equidistant", "plumb_bob": "radtan", "radial-tangential": "radtan"}


class _Loader(yaml.SafeLoader):
    """Refuses a key that is given twice, where PyYAML would keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        keys = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in keys:
                    raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
                keys.add(key.value)
        return super().construct_mapping(node, deep)


def read(source: files.PathLike) -> Lenses:
    path, chosen = Path(source), None
    if not path.exists() and (match := re.fullmatch(r"(.+):(cam\d+(?:,cam\d+)?)", str(source))):
        path, chosen = Path(match[1]), match[2].split(",")
    if files.existing(path).stat().st_size > _MAX_BYTES:
        raise InputError(f"{path} is larger than the limit of 1 MiB for a camchain")
    text = re.sub(rb"\A(\xef\xbb\xbf)?%YAML:1\.0", b"", path.read_bytes())  # OpenCV's first line, which is not YAML
    try:
        document = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line} is not valid YAML: {error.problem}") from error
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"{path} is not a YAML file in UTF-8") from error
    return parse(document, str(path), chosen)


def to_yaml(lenses: Lenses) -> str:
    return yaml.safe_dump(describe(lenses), default_flow_style=None, sort_keys=False, width=120)


def describe(lenses: Lenses) -> dict[str, Any]:
    camchain = {}
    for number, lens in enumerate(lenses.lenses):
        optics = lens.optics
        camera: dict[str, Any] = {
            "camera_model": optics.camera_model,
            "intrinsics": list(optics.intrinsics),
            "distortion_model": optics.distortion_model,
            "distortion_coeffs": list(optics.distortion_coeffs),
            "resolution": list(optics.resolution),
        }
        if number:
            camera["T_cn_cnm1"] = [*([*row, 0.0] for row in lens.rotation), [0.0, 0.0, 0.0, 1.0]]
        camchain[f"cam{number}"] = camera | {
            "fov": lens.fov,
            "frame_size": list(lenses.frame_size),
            "frame_offset": list(lens.offset),
            "frame_turn": lens.turn,
        }
    return camchain


def parse(document: Any, name: str, chosen: Sequence[str] | None = None) -> Lenses:
    """The lenses of a loaded camchain: the cameras named in `chosen`, or else all of them."""
    if isinstance(document, Mapping):
        document = document.get("cameras", document)
    keys = [key for key in document if re.fullmatch(r"cam\d+", str(key))] if isinstance(document, Mapping) else []
    if not keys:
        raise InputError(f"{name} is not a Kalibr camchain: it has no cam0")
    cameras = {key: _Camera(document[key], f"{name}: {key}") for key in sorted(keys, key=lambda key: int(key[3:]))}
    if chosen is None and len(cameras) > 2:
        raise InputError(
            f"{name} holds {len(cameras)} cameras ({', '.join(cameras)}): name the two lenses, "
            f"as in {name}:{','.join(list(cameras)[:2])}"
        )
    chosen = chosen or list(cameras)
    if set(chosen) - set(cameras) or len(set(chosen)) < len(chosen):
        raise InputError(f"{name} has the cameras {', '.join(cameras)}; got {', '.join(chosen)}")

    lenses: list[Lens] = []
    for key in chosen:
        beside = (lenses[0].offset[0] + lenses[0].size_in_frame[0], lenses[0].offset[1]) if lenses else (0, 0)
        rotation = _rotation_between(cameras, chosen[0], key, name)
        lenses.append(cameras[key].lens(rotation, _DEFAULT_FOV[len(chosen)], beside))
    return Lenses(tuple(lenses), _frame_size([cameras[key] for key in chosen], lenses, name))


def _rotation_between(cameras: Mapping[str, "_Camera"], first: str, second: str, name: str) -> NDArray:
    """[3, 3] from one camera's optical frame to another's, along the chain or by way of the IMU."""
    low, high = sorted(int(key[3:]) for key in (first, second))
    if first == second:
        return np.eye(3)
    if "T_cn_cnm1" not in cameras[f"cam{high}"].keys and "T_cam_imu" in cameras[first].keys:
        return cameras[second].rotation("T_cam_imu") @ cameras[first].rotation("T_cam_imu").T
    rotation = np.eye(3)
    for number in range(low + 1, high + 1):
        if f"cam{number}" not in cameras:
            raise InputError(f"{name} has no cam{number}, which links {first} to {second}")
        rotation = cameras[f"cam{number}"].rotation("T_cn_cnm1") @ rotation
    return rotation if first == f"cam{low}" else rotation.T


def _frame_size(cameras: Sequence["_Camera"], lenses: Sequence[Lens], name: str) -> tuple[int, int]:
    """The size that the file gives, or else the smallest that holds the lenses' images."""
    starts = np.array([lens.offset for lens in lenses])
    ends = starts + [lens.size_in_frame for lens in lenses]
    needed = ends.max(axis=0)
    stated = {camera.pixels("frame_size") for camera in cameras if "frame_size" in camera.keys}
    if len(stated) > 1:
        raise InputError(f"{name} gives its cameras different values of frame_size")
    width, height = stated.pop() if stated else needed.tolist()
    if (needed > (width, height)).any():
        raise InputError(f"{name}: the lenses' images reach to {needed.tolist()}, outside frame_size {[width, height]}")
    if len(lenses) == 2 and (starts.max(axis=0) < ends.min(axis=0)).all():
        raise InputError(f"{name}: frame_offset lays one lens's image over the other's")
    decoding.check_size((width, height), f"the frame of {name}")
    return width, height


class _Camera:
    """One camera's entry, whose values are checked as they are read."""

    def __init__(self, keys: Any, name: str) -> None:
        if not isinstance(keys, Mapping):
            raise InputError(f"{name} holds no calibration")
        self.keys, self.name = keys, name

    def lens(self, rotation: NDArray, default_fov: float, default_offset: tuple[int, int]) -> Lens:
        lens = Lens(self._optics(), tuple(map(tuple, rotation.tolist())), default_fov, default_offset)
        if "fov" in self.keys:
            lens = replace(lens, fov=self._number(self.keys["fov"], "fov"))
            if not 10 <= lens.fov <= 270:
                raise InputError(f"{self.name}: fov must be 10 to 270 degrees; got {lens.fov:g}")
        if "frame_offset" in self.keys:
            lens = replace(lens, offset=self.pixels("frame_offset", least=0))
        turn = self._number(self.keys.get("frame_turn", 0), "frame_turn")
        if turn % 90:
            raise InputError(f"{self.name}: frame_turn must be 0, 90, 180 or 270 degrees; got {turn:g}")
        return replace(lens, turn=int(turn % 360))

    def rotation(self, key: str) -> NDArray:
        """[3, 3], the rotation in a 4x4 transform. Its translation, a few centimetres, is not used."""
        rows = self._required(key)
        if not isinstance(rows, list) or len(rows) != 4:
            raise InputError(f"{self.name}: {key} must be four rows of four numbers")
        rotation = np.array([self._numbers(row, f"each row of {key}", 4) for row in rows])[:3, :3]
        if np.abs(rotation @ rotation.T - np.eye(3)).max() > 0.01 or np.linalg.det(rotation) < 0:
            raise InputError(f"{self.name}: {key} does not hold a rotation")
        return rotation

    def pixels(self, key: str, least: int = 16) -> tuple[int, int]:
        across, down = self._numbers(self._required(key), key, 2)
        if across % 1 or down % 1 or not least <= min(across, down) <= max(across, down) <= decoding.MAX_WIDTH:
            raise InputError(f"{self.name}: {key} must be two whole numbers of pixels; got {across:g} and {down:g}")
        return int(across), int(down)

    def _optics(self) -> Optics:
        model = self._choice("camera_model", list(CAMERA_MODELS))
        shape_count, distortions = CAMERA_MODELS[model]
        distortion = self._choice("distortion_model", distortions)
        count = DISTORTION_MODELS[distortion]
        optics = Optics(
            model,
            self._numbers(self._required("intrinsics"), f"the intrinsics of {model}", shape_count + 4),
            distortion,
            self._numbers(self._required("distortion_coeffs"), "distortion_coeffs", count) if count else (),
            self.pixels("resolution"),
        )
        *_, focal_x, focal_y, centre_x, centre_y = optics.intrinsics
        width, height = optics.resolution
        with np.errstate(all="ignore"):
            plausible = min(focal_x, focal_y) > 1 and optics.widest_angle > 0.2
        if not (plausible and 0 < centre_x < width and 0 < centre_y < height):
            raise InputError(f"{self.name}: its intrinsics describe no lens in a {width}x{height} image")
        return optics

    def _required(self, key: str) -> Any:
        if self.keys.get(key) is None:
            raise InputError(f"{self.name} has no {key}")
        return self.keys[key]

    def _choice(self, key: str, choices: Sequence[str]) -> str:
        value = self._required(key)
        word = value.strip().lower() if isinstance(value, str) else "not a name"
        if (word := _ALIASES.get(word, word)) not in choices:
            raise InputError(f"{self.name}: {key} is {word}; it can be {' or '.join(choices)}")
        return word

    def _numbers(self, values: Any, what: str, count: int) -> tuple[float, ...]:
        if not isinstance(values, list) or len(values) != count:
            got = len(values) if isinstance(values, list) else "no list"
            raise InputError(f"{self.name}: {what} must be a list of {count} numbers; got {got}")
        return tuple(self._number(value, what) for value in values)

    def _number(self, value: Any, what: str) -> float:
        try:
            number = math.nan if isinstance(value, bool) else float(value)  # PyYAML leaves 1e-05 as text
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if not math.isfinite(number):
            shown = "a list" if isinstance(value, list | dict) else repr(value)[:40]
            raise InputError(f"{self.name}: {what} holds {shown}, which is not a number")
        return number
