"""A fixed bank of procedural textures that tile. Each is a signed [SIZE, SIZE, 1 or 3] pattern over a base colour."""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray

SIZE, VARIANTS = 128, 40
_Count = int | np.integer
_Y, _X = np.indices((SIZE, SIZE)) / SIZE


def _noise(rng: Generator, grain: float = 1, smoothness: tuple[float, float] = (0.6, 1.7)) -> NDArray:
    """[SIZE, SIZE] fractal noise of unit spread, drawn out along x by `grain`."""
    frequency = np.hypot(np.fft.fftfreq(SIZE)[:, None], np.fft.rfftfreq(SIZE) * grain)
    frequency[0, 0] = np.inf
    white = np.fft.rfft2(rng.normal(size=(SIZE, SIZE)))
    field = np.fft.irfft2(white / frequency ** rng.uniform(*smoothness))
    return field / field.std()


def _cells(rng: Generator, across: _Count, down: _Count, stagger: float, spread: float) -> tuple[NDArray, NDArray]:
    """A grid of cells: [SIZE, SIZE, 3] shades that vary by `spread`, and a [SIZE, SIZE, 1] mask of the joints."""
    row = (_Y * down).astype(int)
    x = (_X * across + stagger * rng.random(down)[row]) % across
    shade = spread * (rng.normal(size=(down, across, 1)) + 0.2 * rng.normal(size=(down, across, 3)))
    joints = (x % 1 < across / SIZE) | (_Y * down % 1 < down / SIZE)
    return shade[row, x.astype(int)], joints[..., None]


def _plaster(rng: Generator) -> NDArray:
    return 0.4 * _noise(rng)[..., None]


def _planks(rng: Generator) -> NDArray:
    across, down = rng.integers(1, 4), rng.integers(8, 24)
    shade, joints = _cells(rng, across, down, stagger=3, spread=rng.uniform(0.15, 0.5))
    return shade + 0.3 * _noise(rng, 10)[..., None] - rng.uniform(0, 0.6) * joints


def _tiles(rng: Generator) -> NDArray:
    across = rng.integers(2, 10)
    down = across * rng.choice([1, 1, 2])
    shade, joints = _cells(rng, across, down, stagger=rng.choice([0, 0, 1]), spread=rng.uniform(0, 0.4))
    return shade + rng.uniform(0, 0.5) * _plaster(rng) + rng.choice([-1.3, -0.8, 0.8]) * joints


def _folds(rng: Generator) -> NDArray:
    return 0.6 * _noise(rng, 60).T[..., None]


def _slats(rng: Generator) -> NDArray:
    wave = np.sin(2 * np.pi * rng.integers(5, 20) * (_X if rng.random() < 0.5 else _Y))
    return 0.6 * np.tanh(3 * wave + rng.normal())[..., None]


def _shapes(rng: Generator) -> NDArray:
    """Overlapping discs and boxes of every size, which share natural pictures' statistics."""
    canvas = np.zeros((SIZE, SIZE, 3), np.float32)
    tint = rng.uniform(0.15, 0.6) ** 2
    sizes = rng.uniform(0.03, 0.5, rng.integers(20, 200)) ** -1.15
    for size in np.sort(sizes)[::-1]:
        colour = (rng.normal(0, 0.6) + rng.normal(0, tint, 3)).tolist()
        centre = rng.integers(0, SIZE, 2)
        axes = (size * rng.uniform(0.4, 1.6, 2)).astype(int)
        if rng.random() < 0.5:
            cv2.ellipse(canvas, centre.tolist(), axes.tolist(), rng.uniform(0, 180), 0, 360, colour, -1)
        else:
            cv2.rectangle(canvas, (centre - axes).tolist(), (centre + axes).tolist(), colour, -1)
    return canvas + 0.4 * _plaster(rng)


def _ornament(rng: Generator) -> NDArray:
    quarter = cv2.resize(_shapes(rng), (SIZE // 4, SIZE // 4), interpolation=cv2.INTER_AREA)
    return np.pad(quarter, [(0, SIZE - SIZE // 4)] * 2 + [(0, 0)], mode="symmetric")


def _shelves(rng: Generator) -> NDArray:
    rows = rng.integers(4, 7)
    books, _ = _cells(rng, rng.integers(10, 50), rows, stagger=1, spread=0.7)
    level = (_Y * rows % 1)[..., None]
    on_board = level < 0.1
    above_books = level > 0.7 + 0.3 * books[..., :1]
    return np.where(on_board, 0.4, np.where(above_books, -1.3, books - 0.3))


def _panels(rng: Generator) -> NDArray:
    """Cupboard doors."""
    x = np.abs(_X * rng.integers(3, 6) % 1 - 0.5)  # from the middle of each door
    y = np.abs(_Y * rng.integers(1, 7) % 1 - 0.5)
    from_middle = np.maximum(x, y)
    gap = from_middle > 0.48
    moulding = np.abs(from_middle - 0.36) < 0.025
    knob = np.hypot(x, y) < 0.05
    lines = 1.2 * gap + rng.uniform(0, 0.7) * moulding + 1.5 * knob
    return (0.12 * _noise(rng, 10).T - lines)[..., None]


def _marble(rng: Generator) -> NDArray:
    cloud = _noise(rng, rng.uniform(1, 3), (1.3, 2))
    return (0.7 * cloud - rng.uniform(0, 1) * np.exp(-8 * np.abs(cloud)))[..., None]


def _creases(rng: Generator) -> NDArray:
    """Rumpled cloth, lit from one side."""
    ridges = np.abs(_noise(rng, rng.uniform(1, 4), (2, 2.6)))
    slope = np.roll(ridges, 2, axis=0) - ridges
    return 0.5 * (slope / slope.std()).T[..., None]


def _views(rng: Generator) -> NDArray:
    """Trees or buildings under a sky."""
    houses = rng.random() < 0.5
    skyline = rng.uniform(0.2, 0.8) + 0.1 * _noise(rng, 1, (1.5, 2))[:1]
    land = _tiles(rng) + 0.5 * _shapes(rng) - 0.3 if houses else 0.9 * _plaster(rng) + [-0.45, -0.35, -0.65]
    return np.where((skyline > _Y)[..., None], land, [0.4, 0.45, 0.55])


_MAKERS: dict[str, Callable[[Generator], NDArray]] = {
    maker.__name__[1:]: maker
    for maker in (
        _plaster,
        _planks,
        _tiles,
        _folds,
        _slats,
        _shapes,
        _ornament,
        _shelves,
        _panels,
        _marble,
        _creases,
        _views,
    )
}
#: Where each kind's variants start in the bank.
FIRST = {kind: n * VARIANTS for n, kind in enumerate(_MAKERS)}


@cache
def bank(device: torch.device) -> torch.Tensor:
    """[3, textures * SIZE * SIZE] float32."""
    rng = np.random.default_rng(0)
    maps = [np.broadcast_to(make(rng), (SIZE, SIZE, 3)) for make in _MAKERS.values() for _ in range(VARIANTS)]
    texels = np.stack(maps, dtype=np.float32).reshape(-1, 3)
    return torch.from_numpy(texels.T.copy()).to(device)
