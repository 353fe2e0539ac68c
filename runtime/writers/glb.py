"""The empty room as binary glTF, textured from the panorama.

glTF has +Y up, +Z forward and +X left. The room is level, with the origin on the floor under the camera.
Faces look inwards, so that a viewer outside sees into the room.
"""

import json
import struct
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from ..geometry import sphere
from ..geometry.layout import Layout
from .prediction import Prediction, jpeg_bytes

_FLOAT, _VERTICES, _CLAMP = 5126, 34962, 33071


class _Surface(NamedTuple):
    name: str
    vertices: NDArray  # [3T, 3] triangle by triangle, z = 0 on the floor
    uv: NDArray  # [3T, 2]
    texels: NDArray  # [h, w, 3] the point that each texel shows


def _centres(count: int) -> NDArray:
    return (np.arange(count) + 0.5) / count


def _grid(x: NDArray, y: NDArray, z: Any) -> NDArray:
    return np.stack(np.broadcast_arrays(x, y, z), axis=-1, dtype=np.float32)


def _surfaces(layout: Layout, rows: int) -> Iterator[_Surface]:
    """With textures about as fine as a panorama of that many rows."""
    ring = np.concatenate([layout.corners, layout.corners[:1]])
    along = np.concatenate([[0], layout.wall_lengths.cumsum()]) / layout.wall_lengths.sum()
    index = np.add.outer(np.arange(len(layout.corners)), [0, 0, 1, 0, 1, 1]).ravel()
    top = np.tile([0, 1, 1, 0, 1, 0], len(layout.corners))
    x, y = (np.interp(_centres(2 * rows), along, axis) for axis in ring.T)
    texels = _grid(x, y, layout.height * (1 - _centres(rows * 3 // 8))[:, None])
    yield _Surface("walls", np.c_[ring[index], top * layout.height], np.c_[along[index], 1 - top], texels)

    triangles = shapely.get_parts(shapely.constrained_delaunay_triangles(shapely.polygons(layout.corners)))
    plan = shapely.get_coordinates(shapely.orient_polygons(triangles)).reshape(-1, 4, 2)[:, :3].reshape(-1, 2)
    low, size = plan.min(axis=0), np.ptp(plan, axis=0)
    x, y = (low + size * _centres(rows // 2)[:, None]).T
    for name, z, points in (("floor", 0, plan), ("ceiling", layout.height, plan[::-1])):
        yield _Surface(name, np.insert(points, 2, z, axis=1), (points - low) / size, _grid(x, y[:, None], z))


def room(prediction: Prediction) -> bytes:
    rows = 1024 if prediction.picture and len(prediction.picture.pixels) > 512 else 512
    layout, panorama, binary = prediction.require_layout(), prediction.colours(rows), bytearray()
    parts: dict[str, list[Any]] = {}

    def add(kind: str, **fields: Any) -> int:
        parts.setdefault(kind, []).append(fields)
        return len(parts[kind]) - 1

    def view(data: bytes, **more: int) -> int:
        index = add("bufferViews", buffer=0, byteOffset=len(binary), byteLength=len(data), **more)
        binary.extend(data + bytes(-len(data) % 4))
        return index

    def accessor(values: NDArray) -> int:
        values = values.astype("<f4")
        where, bounds = (
            view(values.tobytes(), target=_VERTICES),
            {"min": values.min(0).tolist(), "max": values.max(0).tolist()},
        )
        return add(
            "accessors",
            bufferView=where,
            componentType=_FLOAT,
            count=len(values),
            type=f"VEC{values.shape[1]}",
            **bounds,
        )

    sampler, pose = add("samplers", wrapS=_CLAMP, wrapT=_CLAMP), layout.pose.astype(np.float32)
    for surface in _surfaces(layout, rows):
        colours = sphere.look_up(panorama, surface.texels @ pose[:3, :3].T + pose[:3, 3])
        image = add("images", bufferView=view(jpeg_bytes(colours)), mimeType="image/jpeg")
        look = {"baseColorTexture": {"index": add("textures", source=image, sampler=sampler)}, "metallicFactor": 0}
        material = add("materials", pbrMetallicRoughness=look, extensions={"KHR_materials_unlit": {}})
        attributes = {"POSITION": accessor(surface.vertices[:, [1, 2, 0]]), "TEXCOORD_0": accessor(surface.uv)}
        mesh = add("meshes", name=surface.name, primitives=[{"attributes": attributes, "material": material}])
        add("nodes", name=surface.name, mesh=mesh)
    add("buffers", byteLength=len(binary))
    scene = add("scenes", nodes=list(range(len(parts["nodes"]))))
    head = {"asset": {"version": "2.0", "generator": "panoexport"}, "extensionsUsed": ["KHR_materials_unlit"]}
    text = json.dumps({**head, "scene": scene, **parts}).encode()
    text += b" " * (-len(text) % 4)
    chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(binary), b"BIN\0") + binary
    return struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks
