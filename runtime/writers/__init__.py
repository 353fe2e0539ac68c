"""Files that other tools open. Each format converts from our frame as it is written."""

import io
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import endings, files
from ..errors import InputError
from ..inputs.pictures import as_picture
from . import cloud, depth, dxf, glb, meshes, obj, preview, records, scan, svg
from .prediction import Prediction

if TYPE_CHECKING:
    from ..scene import Scene


class Format(NamedTuple):
    """One of the formats that `--save` names.

    Attributes:
        media_type: of what `encode` returns.
        needs: some of "depth", "layout", "metres" and "relative".
        colour_width: how many pixels across it can use of the picture. Zero if the network's share is enough.
        is_default: whether a picture gets it without asking, where it applies.
    """

    encode: Callable[[Prediction], bytes | obj.Wavefront]
    media_type: str
    needs: tuple[str, ...] = ()
    colour_width: int = 0
    is_default: bool = True

    def applies(self, prediction: Prediction) -> bool:
        scene = prediction.scene
        has = {"depth": "depth" in scene.outputs, "metres": scene.metric, "relative": not scene.metric}
        return all(
            scene.usable and (prediction.layout is not None if need == "layout" else has[need]) for need in self.needs
        )


_JSON, _GLB, _ZIP, _BINARY = "application/json", "model/gltf-binary", "application/zip", "application/octet-stream"
_ROOM, _SURFACE = ("layout", "metres"), ("depth", "metres")

FORMATS = {
    "npy": Format(depth.npy, _BINARY, ("depth",)),
    "png": Format(depth.millimetres, "image/png", _SURFACE),
    "relative-png": Format(depth.relative, "image/png", ("depth", "relative")),
    "json": Format(records.summary, _JSON),
    "panoannotator": Format(records.panoannotator, _JSON, _ROOM),
    "scan": Format(scan.summary, _JSON, ("metres",), is_default=False),
    "ply": Format(cloud.ply, _BINARY, ("depth",)),
    "cloud": Format(cloud.dense, _BINARY, ("depth",), cloud.MAX_WIDTH, is_default=False),
    "glb": Format(glb.room, _GLB, _ROOM, meshes.ROOM_WIDTH),
    "obj": Format(obj.room, _ZIP, _ROOM, meshes.ROOM_WIDTH, is_default=False),
    "mesh": Format(glb.surface, _GLB, _SURFACE, meshes.SURFACE_WIDTH, is_default=False),
    "mesh-obj": Format(obj.surface, _ZIP, _SURFACE, meshes.SURFACE_WIDTH, is_default=False),
    "svg": Format(svg.room, "image/svg+xml", _ROOM),
    "dxf": Format(dxf.room, "image/vnd.dxf", _ROOM, is_default=False),
    "preview": Format(preview.jpeg, "image/jpeg", colour_width=2 * preview.HEIGHT),
}
#: For `save`. The first that fits is taken.
_BY_ENDING = {
    **{endings.RESULTS[name]: name for name in ("panoannotator", "scan", "cloud", "mesh", "mesh-obj")},
    "relative.png": "relative-png",
    ".jpg": "preview",
    **{f".{name}": name for name in ("npy", "png", "json", "ply", "glb", "obj", "svg", "dxf")},
}


def default_formats(prediction: Prediction) -> list[str]:
    return [name for name, kind in FORMATS.items() if kind.is_default and kind.applies(prediction)]


def _encode_beside(name: str, prediction: Prediction, file_name: str) -> dict[str, bytes]:
    """The format's files, by what each adds to `file_name`. The first adds nothing."""
    if "metres" in FORMATS[name].needs:
        prediction.scene.require_metres(f"the {name} format")
    encoded = FORMATS[name].encode(prediction)
    return encoded.files(file_name) if isinstance(encoded, obj.Wavefront) else {"": encoded}


def encode_files(name: str, prediction: Prediction, stem: str) -> dict[str, bytes]:
    """The format's files by ending, the main one first, to be saved as `stem` plus that ending."""
    ending = endings.RESULTS[name]
    return {ending + added: data for added, data in _encode_beside(name, prediction, stem + ending).items()}


def encode(name: str, prediction: Prediction) -> bytes:
    """The format as one piece: its file or, if it has several, a zip archive of them."""
    encoded = encode_files(name, prediction, "room")
    if len(encoded) == 1:
        return encoded[endings.RESULTS[name]]
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for ending, data in encoded.items():
            archive.writestr(f"room{ending}", data)
    return buffer.getvalue()


def save(scene: "Scene", path: files.PathLike, picture: Any, shape: str) -> None:
    path = Path(path)
    name = next((name for ending, name in _BY_ENDING.items() if path.name.lower().endswith(ending)), None)
    if name is None:
        raise InputError(f"{path} has an unknown ending; use one of {', '.join(_BY_ENDING)}")
    if isinstance(picture, str | Path) and path.exists() and path.samefile(picture):
        raise InputError(f"{path} is the picture itself; choose another name")
    prediction = Prediction(scene, None if picture is None else as_picture(picture), shape)
    for added, data in reversed(_encode_beside(name, prediction, path.name).items()):  # the main file comes last
        files.write_bytes(f"{path}{added}", data)
