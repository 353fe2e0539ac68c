"""Train the small network that says whether a panorama is the right way up, and whether it shows a room.

python tools/train_screening.py

It takes ten minutes on one core, learns from rendered pictures alone, and replaces runtime/weights/screening.onnx.
"""

import cv2
import numpy as np
import outdoors
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F

from panoexport.runtime import progress
from panoexport.runtime.geometry import sphere
from panoexport.runtime.screening import classifier
from panoexport.training import rooms

_FIRST_SEED, _ROOMS, _OUTDOORS, _RENDER_HEIGHT = 700_000, 6000, 1500, 96
_STEPS, _BATCH = 12_000, 32
#: (input channels, output channels, kernel, stride)
_LAYERS = [(3, 16, 4, 2), (16, 32, 3, 2), (32, 32, 3, 2), (32, 48, 3, 2), (48, 64, 3, 1)]
#: A picture, the heading of its longest wall in radians, and whether it is a room.
Example = tuple[NDArray, float, bool]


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


def render_examples(rng: Generator) -> list[Example]:
    examples = []
    for seed in progress.track(range(_FIRST_SEED, _FIRST_SEED + _ROOMS), "Rendering"):
        plan = rooms.draw_plan(seed)
        (sample,) = rooms.render([plan], _RENDER_HEIGHT, torch.device("cpu"))
        walls = np.roll(plan.corners, -1, axis=0) - plan.corners
        x, y = walls[np.linalg.norm(walls, axis=1).argmax()]
        examples.append((sample.image.permute(1, 2, 0).contiguous().numpy(), np.arctan2(y, x), True))
    return examples + [(outdoors.paint(rng, room), heading, False) for room, heading, _ in examples[:_OUTDOORS]]


def _restyled(room: NDArray, other: NDArray, rng: Generator) -> NDArray:
    """A level room as float32, without the renderer's habit of a bright, bare ceiling over a patterned floor."""
    picture = room.astype(np.float32)
    half = len(picture) // 2
    from_pole = np.arange(half, dtype=np.float32)[:, None, None] / half
    for side in (picture[:half], picture[::-1][:half]):
        reach = ((rng.uniform(0.4, 0.9) - from_pole) * 8).clip(0, 1)
        if rng.random() < 0.35:
            side *= 1 + reach * (rng.uniform(0.15, 1.3) - 1)
        if rng.random() < 0.15:  # beams, ducts and trusses, or a busy floor
            pattern = np.roll(other[:: rng.choice([-1, 1]), :, 1:2], rng.integers(4 * half), axis=1)[:half] + 20.0
            side *= 1 + reach * (pattern / pattern.mean() - 1)
    return picture


def _cover_poles(picture: NDArray, rng: Generator) -> None:
    """A tripod, a logo or a stitcher's blur, which turn with the camera and so prove nothing."""
    for pole in (picture, picture[::-1]):
        if rng.random() < 0.3:
            cap = pole[: rng.integers(2, len(picture) // 5)]
            cap[:] = np.array(cv2.mean(np.ascontiguousarray(cap))[:3]) * rng.choice([1, rng.uniform(0, 1)])


def _photograph(view: NDArray, rng: Generator) -> NDArray:
    """What cameras do to colour, sharpness and exposure: float32 from 0 to 255 in, uint8 out."""
    saturation = rng.uniform(0.5, 1.5)
    mixing = (saturation * np.eye(3) + (1 - saturation) / 3) * rng.uniform(0.88, 1.12, (3, 1))
    view = cv2.transform(view, mixing / 255)
    sharpening = rng.uniform(-0.6, 0.6)
    view = cv2.addWeighted(view, 1 + sharpening, cv2.blur(view, (3, 3)), -sharpening, 0)
    for rows, most in [(3, 0.3), (10, 0.2), (32, 0.12)]:
        blotches = np.exp(rng.uniform(0, most) * rng.standard_normal((rows, 2 * rows), np.float32))
        view *= cv2.resize(cv2.merge([blotches] * 3), classifier.SIZE)
    view = view.clip(min=1e-4) ** float(np.exp(rng.uniform(-0.4, 0.8)))
    return cv2.convertScaleAbs(view, alpha=255 * rng.uniform(0.7, 1.5))


def draw(example: Example, other: Example, rng: Generator) -> tuple[NDArray, bool]:
    """The picture as some camera might give it, upright or far from it, and which of the two."""
    picture, heading, indoors = example
    tilt = rng.choice([0, np.pi / 2, rng.uniform(0.6, np.pi / 2)], p=[0.7, 0.22, 0.08])
    facing_a_wall = sphere.rotation_about(sphere.UP, heading + rng.integers(4) * np.pi / 2)
    wobble = sphere.rotation_about(rng.normal(size=3), 0.04)
    turn = sphere.rotation_about(sphere.UP, rng.uniform(0, 2 * np.pi)) * [1, rng.choice([-1, 1]), 1]
    rotation = facing_a_wall @ sphere.rotation_about((1, 0, 0), tilt) @ wobble @ turn
    styled = _restyled(picture, other[0], rng) if indoors else picture.astype(np.float32)
    view = sphere.rotate(styled, rotation, height=classifier.SIZE[1])
    _cover_poles(view, rng)
    return _photograph(view, rng), tilt == 0


def train(examples: list[Example], rng: Generator) -> Network:
    network = Network().to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=_STEPS, pct_start=0.1)
    for _ in progress.track(range(_STEPS), "Training"):
        pairs = rng.integers(len(examples), size=(_BATCH, 2))
        views, upright = zip(*(draw(examples[n], examples[other], rng) for n, other in pairs))
        images = torch.from_numpy(np.stack(views))
        indoors = [examples[n][2] for n, _ in pairs]
        # Each picture is also shown upside down, which is never upright.
        odds = network(torch.cat([images, images.flip(1)]))
        labels = torch.tensor([[*upright, *[False] * _BATCH], 2 * indoors], dtype=torch.float32).T
        loss = F.binary_cross_entropy_with_logits(odds, labels)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return network.eval()


def save(network: Network) -> None:
    example = torch.zeros(2, *classifier.SIZE[::-1], 3, dtype=torch.uint8)
    program = torch.onnx.export(
        network, (example,), dynamic_shapes=[{0: "batch"}], output_names=["odds"], verbose=False
    )
    assert program is not None
    for node in program.model.graph:
        node.metadata_props.clear()  # they hold this machine's paths
    program.save(classifier.WEIGHTS)


if __name__ == "__main__":
    torch.manual_seed(0)
    generator = np.random.default_rng(0)
    save(train(render_examples(generator), generator))
