"""Train the quick network that says whether a panorama is the right way up, and whether it shows a room.

python tools/train_screening.py

It takes ten minutes on one core, learns from rendered pictures alone, and replaces runtime/weights/screening.onnx.
"""

import numpy as np
import outdoors
import torch
from numpy.random import Generator
from screening_examples import Example, draw_batch, render_rooms
from screening_files import save
from screening_fit import fit
from torch import Tensor, nn

from panoexport.runtime.screening.classifier import QUICK

_ROOMS, _OUTDOORS, _RENDER_HEIGHT = 6000, 1500, 96
_STEPS, _PAIRS = 12_000, 32
#: (input channels, output channels, kernel, stride)
_LAYERS = [(3, 16, 4, 2), (16, 32, 3, 2), (32, 32, 3, 2), (32, 48, 3, 2), (48, 64, 3, 1)]


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs, outputs, kernel, stride in _LAYERS:
            layers += [nn.Conv2d(inputs, outputs, kernel, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU()]
        self.features = nn.Sequential(*layers)
        self.head = nn.Sequential(nn.Flatten(), nn.Dropout(0.2), nn.Linear(64 * 4, 32), nn.ReLU(), nn.Linear(32, 2))

    def forward(self, image: Tensor) -> Tensor:
        """[B, 64, 128, 3] uint8 RGB to [B, 2] log odds of (upright, indoors)."""
        x = image.float().permute(0, 3, 1, 2)
        x = (x / (x.mean(dim=(1, 2, 3), keepdim=True) + 1)).sqrt() - 1  # a dim room is the same room
        return self.head(self.features(x).mean(dim=3))


def make_examples(rng: Generator) -> list[Example]:
    rooms = [room for room, _ in render_rooms(_ROOMS, _RENDER_HEIGHT)]
    return rooms + [Example(outdoors.paint(rng, room.picture), room.heading, False) for room in rooms[:_OUTDOORS]]


def train(examples: list[Example], rng: Generator) -> Network:
    network = Network().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=_STEPS, pct_start=0.1)
    fit(network, lambda _: draw_batch(examples, _PAIRS, QUICK.size[1], rng), schedule)
    return network


if __name__ == "__main__":
    torch.manual_seed(0)
    generator = np.random.default_rng(0)
    save(train(make_examples(generator), generator), QUICK)
