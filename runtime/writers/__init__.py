"""Files that other tools open. Each format converts from our frame as it is written."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import files
from ..errors import InputError
from ..inputs.pictures import as_picture
from . import cloud, depth, glb, plan, preview, records
from .prediction import Prediction

if TYPE_CHECKING:
    from ..scene import Scene


class Format(NamedTuple):
    """`needs` lists "depth", "layout", "metres" or "relative"."""

    encode: Callable[[Prediction], bytes]
    needs: tuple[str, ...] = ()

    def applies(self, prediction: Prediction) -> bool:
        scene = prediction.scene
        has = {"depth": "depth" in scene.outputs, "metres": scene.metric, "relative": not scene.metric}
        return all(prediction.layout is not None if need == "layout" else has[need] for need in self.needs)


FORMATS = {
    "npy": Format(depth.npy, ("depth",)),
    "png": Format(depth.millimetres, ("depth", "metres")),
    "relative-png": Format(depth.relative, ("depth", "relative")),
    "json": Format(records.summary),
    "panoannotator": Format(records.panoannotator, ("layout", "metres")),
    "ply": Format(cloud.ply, ("depth",)),
    "glb": Format(glb.room, ("layout", "metres")),
    "svg": Format(plan.svg, ("layout", "metres")),
    "preview": Format(preview.jpeg),
}
_BY_ENDING = {
    ".panoannotator.json": "panoannotator",
    "relative.png": "relative-png",
    ".jpg": "preview",
    **{f".{name}": name for name in ("npy", "png", "json", "ply", "glb", "svg")},
}


def encode(name: str, prediction: Prediction) -> bytes:
    if "metres" in FORMATS[name].needs:
        prediction.scene.require_metres(f"the {name} format")
    return FORMATS[name].encode(prediction)


def save(scene: "Scene", path: files.PathLike, picture: Any, shape: str) -> None:
    name = next((name for ending, name in _BY_ENDING.items() if Path(path).name.lower().endswith(ending)), None)
    if name is None:
        raise InputError(f"{path} has an unknown ending; use one of {', '.join(_BY_ENDING)}")
    if isinstance(picture, str | Path) and Path(path).exists() and Path(path).samefile(picture):
        raise InputError(f"{path} is the picture itself; choose another name")
    files.write_bytes(path, encode(name, Prediction(scene, None if picture is None else as_picture(picture), shape)))
