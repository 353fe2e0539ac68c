"""The built-in model as a checkpoint.

Its large weights are stored once, in 8 bits, in the ONNX file that the runtime serves. `REMAINDER` holds the rest of
the checkpoint and says where in that file each large weight lies. `tools/ship_panolite.py` writes both.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from panoexport.runtime import files

REMAINDER = Path(__file__).parent / "weights" / "panolite.remainder.pt"


class Piece(NamedTuple):
    """Some rows of a weight, as int8 steps in the ONNX file. A row holds one output channel."""

    offset: int
    rows: int
    columns: int
    transposed: bool

    def read(self, data: bytes) -> torch.Tensor:
        """[rows, columns] float32 steps."""
        steps = np.frombuffer(data, np.int8, self.rows * self.columns, self.offset)
        matrix = steps.reshape(self.columns, self.rows).T if self.transposed else steps.reshape(self.rows, -1)
        return torch.from_numpy(matrix.astype(np.float32, order="C"))


def read_checkpoint() -> dict[str, Any]:
    """What `checkpoints.read` gives for any other of our checkpoints."""
    contents, data = torch.load(REMAINDER, weights_only=True), files.BUILTIN_ONNX.read_bytes()
    for key, packed in contents.pop("packed").items():
        steps = torch.cat([Piece(*piece).read(data) for piece in packed["pieces"]])
        contents["state_dict"][key] = (steps * packed["scale"]).view(packed["shape"])
    return contents
