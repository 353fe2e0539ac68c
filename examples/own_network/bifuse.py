"""BiFuse (Wang et al., CVPR 2020), from your clone of github.com/yuhsuanyeh/BiFuse.

    panoexport onnx BiFuse_Pretrained.pkl --arch bifuse.py:bifuse --arch-options '{"clone": "BiFuse"}' \
        --size 1024x512 --normalize none --depth metres --output 2

It returns the depth of each of its two branches, and then the refined one. Its code imports torchvision, SciPy and
Matplotlib.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

FACES = ["back", "down", "front", "left", "right", "top"]


class CubePadding(nn.Module):
    """The authors' SpherePad as one `grid_sample`, over the six faces stacked with rows of zeros between them.

    Theirs pads with 24 masked assignments, each of which would export as a table with an index for every number.
    """

    def __init__(self, theirs: nn.Module) -> None:
        super().__init__()
        self.theirs, self.grids = theirs, {}

    def make_grid(self, rows: int) -> Tensor:
        pad = self.theirs.pad_size
        self.theirs(torch.zeros(6, 1, rows, rows))  # which fills its tables
        tables = self.theirs.data[f"({rows},{rows},{pad})"]
        strips = {"up": np.s_[:pad], "down": np.s_[-pad:], "left": np.s_[:, :pad], "right": np.s_[:, -pad:]}

        def on_face(xy: Tensor, face: str) -> Tensor:
            row = FACES.index(face) * (rows + 2) + 1 + (xy[..., 1] + 1) * rows / 2
            return torch.stack([xy[..., 0], row / (3 * (rows + 2)) - 1], dim=-1)

        centres = (2 * torch.arange(rows) + 1) / rows - 1
        inside = torch.stack(torch.meshgrid(centres, centres, indexing="xy"), dim=-1)
        grid = torch.full((6, rows + 2 * pad, rows + 2 * pad, 2), -3.0)  # outside, which reads as zero
        for padded, face in zip(grid, FACES):
            padded[pad:-pad, pad:-pad] = on_face(inside, face)
            for (side, strip), relation in zip(strips.items(), self.theirs.relation[face]):
                table, neighbour = tables[face][side], relation.split("-")[0]
                padded[strip] = torch.where(table["mask"][0], on_face(table["xy"][0], neighbour), padded[strip])
        return grid.flatten(0, 1)[None]

    def forward(self, faces: Tensor) -> Tensor:
        """[6 * B, C, H, H] to [6 * B, C, H + 2 * pad, H + 2 * pad]."""
        rows = int(faces.shape[2])
        if rows not in self.grids:
            self.grids[rows] = self.make_grid(rows)
        stacked = F.pad(faces, (0, 0, 1, 1)).unflatten(0, (-1, 6)).transpose(1, 2).flatten(2, 3)
        grid = self.grids[rows].to(faces.device).expand(stacked.shape[0], -1, -1, -1)
        padded = F.grid_sample(stacked, grid, align_corners=False)
        return padded.unflatten(2, (6, -1)).transpose(1, 2).flatten(0, 1)


def bifuse(clone: str) -> nn.Module:
    sys.path.insert(0, str(Path(clone).expanduser()))
    np.float = float  # NumPy dropped this name after BiFuse was written
    from models.FCRN import MyModel
    from Utils import CubePad
    from Utils.SpherePad import SpherePad

    CubePad.SpherePad = lambda pad: CubePadding(SpherePad(pad))
    return MyModel(layers=50, decoder="upproj", pretrained=False)
