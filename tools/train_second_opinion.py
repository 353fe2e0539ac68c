"""Train the careful network, which judges the panoramas that the quick one of `train_screening.py` is unsure of.

python tools/train_second_opinion.py

A small head learns from rendered pictures, on ImageNet features that stay frozen: they are what carries over to real
rooms. It takes ten minutes on two cores and 7 GB, and replaces runtime/weights/second_opinion.onnx.
"""

import cv2
import numpy as np
import outdoors
import torch
from mobilenet import CHANNELS, MobileNet, Residual
from numpy.random import Generator
from numpy.typing import NDArray
from screening_examples import Example, draw_batch, render_rooms
from screening_files import save
from screening_fit import fit
from torch import Tensor, nn

from panoexport.runtime import progress
from panoexport.runtime.geometry import sphere
from panoexport.runtime.screening import filling
from panoexport.runtime.screening.classifier import CAREFUL, QUICK
from panoexport.training.data.samples import Sample

_HEIGHT = CAREFUL.size[1]
_ROOMS, _LANDSCAPES, _STREETS = 3000, 700, 400
#: Of the rooms, these are shown again with a busy ceiling over a plain floor, as in a barn, a garage or a hall.
_SWAPPED = 1000
_BATCHES, _PAIRS, _STEPS = 1500, 16, 9000
_HIDDEN = 96
#: A picture whose mean grey level is below this is brightened to it: a dim room is the same room.
_LEAST_MEAN = 115


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.trunk = MobileNet()
        self.mix = nn.Sequential(
            nn.BatchNorm2d(CHANNELS),
            nn.Dropout2d(0.15),
            nn.Conv2d(CHANNELS, _HIDDEN, 1),
            nn.ReLU(),
            Residual(
                nn.Conv2d(_HIDDEN, _HIDDEN, 3, padding=1, groups=_HIDDEN),
                nn.ReLU(),
                nn.Conv2d(_HIDDEN, _HIDDEN, 1),
                nn.ReLU(),
            ),
        )
        self.decide = nn.Sequential(nn.Flatten(), nn.Dropout(0.2), nn.Linear(_HIDDEN * _HEIGHT // 16, 2))

    def features(self, image: Tensor) -> Tensor:
        rgb = image.float().permute(0, 3, 1, 2)
        gain = (_LEAST_MEAN / (rgb.mean(dim=(1, 2, 3), keepdim=True) + 1)).clamp(min=1)
        return self.trunk((rgb * (gain / 255)).clamp(max=1))

    def head(self, features: Tensor) -> Tensor:
        """Columns are averaged, so only the height at which something appears counts, and not its heading."""
        return self.decide(self.mix(features).mean(dim=3))

    def forward(self, image: Tensor) -> Tensor:
        """[B, 128, 256, 3] uint8 RGB to [B, 2] log odds of (upright, indoors)."""
        return self.head(self.features(image))


def _planks(rng: Generator) -> NDArray:
    """[H, W, 1] shading, around 1, of boards or trusses that run both ways along a level plane."""
    x, y, z = sphere.rays(2 * _HEIGHT).transpose(2, 0, 1)
    turn = rng.uniform(0, np.pi)
    shading = np.ones_like(x)
    for angle in (turn, turn + np.pi / 2):
        across = rng.uniform(0.5, 6) * (x * np.cos(angle) + y * np.sin(angle)) / (np.abs(z) + rng.uniform(0, 0.3))
        across += rng.random()
        shades = rng.uniform(rng.uniform(0.5, 1), 1.2, 64)
        shading *= shades[np.floor(across).astype(int) % 64]
        shading *= np.where(across % 1 < rng.uniform(0, 0.3), rng.uniform(0.3, 1), 1)
    return cv2.resize(shading, CAREFUL.size, interpolation=cv2.INTER_AREA)[..., None]


def swap_surfaces(room: Example, sample: Sample, rng: Generator) -> Example:
    """The room with a patterned ceiling and a plain floor, so that its furniture has to say which is which."""
    assert sample.depth is not None
    z = sample.depth[0].numpy() * sphere.rays(_HEIGHT)[..., 2]
    is_floor, is_ceiling = z < -0.98 * sample.camera_height, z > 0.97 * sample.ratio * sample.camera_height
    picture = room.picture.astype(np.float32)
    floor_colour = np.array(cv2.mean(picture, is_floor.view(np.uint8))[:3])
    ceiling_colour = np.array(cv2.mean(picture, is_ceiling.view(np.uint8))[:3])

    tint = (floor_colour / (ceiling_colour + 1)) ** rng.uniform(0, 1.2)
    picture[is_ceiling] *= (tint * _planks(rng))[is_ceiling]
    plainness = rng.uniform(0, 0.9)
    picture[is_floor] += plainness * (floor_colour - picture[is_floor])
    return room._replace(picture=cv2.convertScaleAbs(picture))


def hide_part(example: Example, rng: Generator) -> Example:
    """The example as the runtime fills it in for a dead lens, a crop, or a robot's body."""
    rays = sphere.rays(QUICK.size[1])
    z = rays[..., 2]
    one_lens = rays[..., :2] @ sphere.headings(rng.uniform(0, 2 * np.pi, 1))[0] > 0.09
    band = (z > rng.uniform(-0.9, -0.3)) & (z < rng.uniform(0.3, 0.9))
    one_cap_less = z * rng.choice([-1, 1]) > rng.uniform(-0.8, -0.2)
    seen = [one_lens, band, one_cap_less][rng.integers(3)]
    filled = filling.fill(cv2.resize(example.picture, QUICK.size, interpolation=cv2.INTER_AREA), seen)
    return example._replace(picture=filling.paint_over(example.picture, seen, filled))


def make_examples(rng: Generator) -> list[Example]:
    rendered = list(render_rooms(_ROOMS, _HEIGHT))
    rooms = [room for room, _ in rendered]
    swapped = [swap_surfaces(room, sample, rng) for room, sample in rendered[:_SWAPPED]]
    landscapes = [Example(outdoors.paint(rng, room.picture), room.heading, False) for room in rooms[:_LANDSCAPES]]
    streets = [Example(outdoors.paint_street(rng, room.picture), 0, False) for room in rooms[:_STREETS]]
    whole = rooms + swapped + landscapes + streets
    return whole + [hide_part(example, rng) for example in whole[::3]]


def train(examples: list[Example], rng: Generator) -> Network:
    network = Network().to(memory_format=torch.channels_last)
    batches = []
    for _ in progress.track(range(_BATCHES), "Extracting features"):
        images, labels = draw_batch(examples, _PAIRS, _HEIGHT, rng)
        batches.append((network.features(images).half(), labels))

    optimiser = torch.optim.AdamW([*network.mix.parameters(), *network.decide.parameters()], weight_decay=0.1)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=_STEPS)
    fit(lambda features: network.head(features.float()), lambda step: batches[step % _BATCHES], schedule)
    return network


if __name__ == "__main__":
    torch.manual_seed(0)
    generator = np.random.default_rng(0)
    save(train(make_examples(generator), generator), CAREFUL, in_8_bits=True)
