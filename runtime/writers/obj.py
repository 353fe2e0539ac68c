"""Meshes as Wavefront OBJ, with a material file and the textures beside it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..progress import printable
from . import meshes
from .prediction import Prediction


class Wavefront(NamedTuple):
    """The files name each other, so they cannot be encoded until the first one's name is known."""

    parts: Sequence[meshes.Mesh]

    def files(self, file_name: str) -> dict[str, bytes]:
        """Each file, by what it adds to `file_name`."""
        if printable(file_name) != file_name:
            raise InputError(f"an OBJ file cannot refer to the name {printable(file_name)}: rename the picture")
        geometry, materials, textures = ["# metres; +X left, +Y up, +Z forward\n", f"mtllib {file_name}.mtl\n"], [], {}
        first_vertex = 1
        for mesh in self.parts:
            geometry += [
                f"o {mesh.name}\nusemtl {mesh.name}\n",
                _lines("v %.4f %.4f %.4f\n", mesh.y_up_vertices),
                _lines("vt %.6f %.6f\n", mesh.uv * (1, -1) + (0, 1)),  # from the bottom left corner
                _lines("f %d/%d %d/%d %d/%d\n", np.repeat(mesh.faces + first_vertex, 2, axis=1)),
            ]
            materials.append(f"newmtl {mesh.name}\nKd 1 1 1\nKs 0 0 0\nmap_Kd {file_name}.{mesh.name}.jpg\n")
            textures[f".{mesh.name}.jpg"] = mesh.texture
            first_vertex += len(mesh.vertices)
        return {"": "".join(geometry).encode(), ".mtl": "\n".join(materials).encode(), **textures}


def _lines(template: str, rows: NDArray) -> str:
    return (template * len(rows)) % tuple(rows.ravel().tolist())


def room(prediction: Prediction) -> Wavefront:
    return Wavefront(meshes.room(prediction))


def surface(prediction: Prediction) -> Wavefront:
    return Wavefront(meshes.surface(prediction))
