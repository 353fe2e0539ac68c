"""Files that other tools open. Each format converts from our frame as it is written."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from .. import files
from ..errors import InputError
from ..pictures import as_picture
from ..scene import Scene
from . import cloud, depth, glb, plan, preview, records
from .subject import Subject


class Format(NamedTuple):
    """`ending` is how `predict` names the file; `needs` lists "depth", "layout", "metres" or "relative"."""

    ending: str
    encode: Callable[[Subject], bytes]
    needs: tuple[str, ...] = ()

    def applies(self, subject: Subject) -> bool:
        scene = subject.scene
        has = {"depth": "depth" in scene.outputs, "metres": scene.metric, "relative": not scene.metric}
        return all(subject.layout is not None if need == "layout" else has[need] for need in self.needs)


FORMATS = {
    "npy": Format(".depth.npy", depth.npy, ("depth",)),
    "png": Format(".depth-mm.png", depth.millimetres, ("depth", "metres")),
    "relative-png": Format(".depth-relative.png", depth.relative, ("depth", "relative")),
    "json": Format(".json", records.summary),
    "panoannotator": Format(".panoannotator.json", records.panoannotator, ("layout", "metres")),
    "ply": Format(".ply", cloud.ply, ("depth",)),
    "glb": Format(".glb", glb.room, ("layout", "metres")),
    "svg": Format(".svg", plan.svg, ("layout", "metres")),
    "preview": Format(".preview.jpg", preview.jpeg),
}
_BY_ENDING = {
    ".panoannotator.json": "panoannotator",
    "relative.png": "relative-png",
    ".jpg": "preview",
    **{f".{name}": name for name in ("npy", "png", "json", "ply", "glb", "svg")},
}


def encode(name: str, subject: Subject) -> bytes:
    if "metres" in FORMATS[name].needs:
        subject.scene.require_metres(f"the {name} format")
    return FORMATS[name].encode(subject)


def save(scene: Scene, path: files.PathLike, picture: Any, shape: str) -> None:
    name = next((name for ending, name in _BY_ENDING.items() if Path(path).name.lower().endswith(ending)), None)
    if name is None:
        raise InputError(f"{path} has an unknown ending; use one of {', '.join(_BY_ENDING)}")
    if isinstance(picture, str | Path) and Path(path).exists() and Path(path).samefile(picture):
        raise InputError(f"{path} is the picture itself; choose another name")
    files.write_bytes(path, encode(name, Subject(scene, None if picture is None else as_picture(picture), shape)))
