"""HorizonNet (Sun et al., CVPR 2019) and LED2-Net (Wang et al., CVPR 2021): columns through an LSTM."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ..layers.columns import ColumnFeatures
from ..layers.common import Outputs
from ..layers.precision import to_float


class _BiLstm(nn.LSTM):
    def __init__(self, inputs: int, dim: int) -> None:
        super().__init__(inputs, dim // 2, num_layers=2, dropout=0.5, bidirectional=True)

    def read(self, columns: Tensor) -> Tensor:
        """[B, N, C] to [B, N, dim] float32."""
        states, _ = self(columns.transpose(0, 1))
        return to_float(F.dropout(states, 0.5, self.training).transpose(0, 1))


class HorizonNet(ColumnFeatures):
    def __init__(self, height: int = 512, dim: int = 1024) -> None:
        super().__init__(height)
        self.bi_rnn, self.linear = _BiLstm(self.dim, dim), nn.Linear(dim, 12)
        with torch.no_grad():  # start from a plausible room: few corners, ceiling above, floor below
            self.linear.bias.copy_(torch.tensor([-1.0, -0.5, 0.5]).repeat_interleave(4))

    def forward(self, rgb: Tensor) -> Outputs:
        values = self.linear(self.bi_rnn.read(self.columns(rgb))).float()
        cor, bon = values.unflatten(-1, (3, 4)).transpose(1, 2).flatten(2).split([1, 2], dim=1)
        return {"bon": bon, "cor": cor}


class LED2Net(nn.Module):
    """The variant that the LGT-Net repository trains."""

    def __init__(self, height: int = 512, dim: int = 1024) -> None:
        super().__init__()
        self.feature_extractor = ColumnFeatures(height)
        self.bi_rnn, self.linear = _BiLstm(self.feature_extractor.dim, dim), nn.Linear(dim, 2)

    def forward(self, rgb: Tensor) -> Outputs:
        angles = self.linear(self.bi_rnn.read(self.feature_extractor.columns(rgb))).float().sigmoid() * math.pi / 2
        ceiling, floor = (angles.cos() / angles.sin()).unbind(-1)
        ratio = (ceiling * floor).sum(dim=1, keepdim=True) / (ceiling * ceiling).sum(dim=1, keepdim=True)
        return {"horizon": floor, "ratio": ratio, "ceiling_horizon": ceiling}
