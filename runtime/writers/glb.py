"""Meshes as binary glTF, with unlit materials since the light is in the textures already."""

import json
import struct
from collections.abc import Sequence
from typing import Any

from numpy.typing import NDArray

from . import meshes
from .prediction import Prediction

_FLOAT, _UNSIGNED_INT = 5126, 5125
_VERTICES, _INDICES = 34962, 34963
_CLAMP, _REPEAT = 33071, 10497
_UNLIT = "KHR_materials_unlit"


class _Document:
    """glTF's lists, whose items refer to each other by position, and the buffer that they describe."""

    def __init__(self) -> None:
        self.lists: dict[str, list[Any]] = {}
        self.binary = bytearray()

    def add(self, kind: str, **fields: Any) -> int:
        self.lists.setdefault(kind, []).append(fields)
        return len(self.lists[kind]) - 1

    def view(self, data: bytes, **more: int) -> int:
        index = self.add("bufferViews", buffer=0, byteOffset=len(self.binary), byteLength=len(data), **more)
        self.binary += data + bytes(-len(data) % 4)
        return index

    def vectors(self, values: NDArray) -> int:
        values = values.astype("<f4")
        return self.add(
            "accessors",
            bufferView=self.view(values.tobytes(), target=_VERTICES),
            componentType=_FLOAT,
            count=len(values),
            type=f"VEC{values.shape[1]}",
            min=values.min(axis=0).tolist(),
            max=values.max(axis=0).tolist(),
        )

    def indices(self, faces: NDArray) -> int:
        view = self.view(faces.astype("<u4").tobytes(), target=_INDICES)
        return self.add("accessors", bufferView=view, componentType=_UNSIGNED_INT, count=faces.size, type="SCALAR")

    def node(self, mesh: meshes.Mesh) -> int:
        image = self.add("images", bufferView=self.view(mesh.texture), mimeType="image/jpeg")
        sampler = self.add("samplers", wrapS=_REPEAT if mesh.uv.max() > 1.0001 else _CLAMP, wrapT=_CLAMP)
        texture = self.add("textures", source=image, sampler=sampler)
        look = {"baseColorTexture": {"index": texture}, "metallicFactor": 0}
        primitive = {
            "attributes": {"POSITION": self.vectors(mesh.y_up_vertices), "TEXCOORD_0": self.vectors(mesh.uv)},
            "indices": self.indices(mesh.faces),
            "material": self.add("materials", pbrMetallicRoughness=look, extensions={_UNLIT: {}}),
        }
        return self.add("nodes", name=mesh.name, mesh=self.add("meshes", name=mesh.name, primitives=[primitive]))


def _chunk(kind: bytes, data: bytes | bytearray) -> bytes:
    return struct.pack("<I4s", len(data), kind) + data


def encode(parts: Sequence[meshes.Mesh]) -> bytes:
    document = _Document()
    scene = document.add("scenes", nodes=[document.node(mesh) for mesh in parts])
    document.add("buffers", byteLength=len(document.binary))
    head = {"asset": {"version": "2.0", "generator": "panoexport"}, "extensionsUsed": [_UNLIT], "scene": scene}
    text = json.dumps({**head, **document.lists}).encode()
    chunks = _chunk(b"JSON", text + b" " * (-len(text) % 4)) + _chunk(b"BIN\0", document.binary)
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks


def room(prediction: Prediction) -> bytes:
    return encode(meshes.room(prediction))


def surface(prediction: Prediction) -> bytes:
    return encode(meshes.surface(prediction))
