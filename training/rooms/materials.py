"""Random looks for the surfaces of a room."""

import colorsys
import math
from random import Random
from typing import NamedTuple

from . import textures


class Material(NamedTuple):
    """A display colour, a texture with its repeats per metre and contrast, and light given off."""

    red: float
    green: float
    blue: float
    texture: int
    repeats: float
    contrast: float
    glow: float = 0


class Palette:
    """Draws materials. Most are the whites, greys and woods of real rooms; a few are anything at all."""

    def __init__(self, rng: Random) -> None:
        self.rng = rng

    def _make(
        self, hsv: tuple[float, float, float], kinds: str, contrast: tuple[float, float], glow: float = 0
    ) -> Material:
        rng = self.rng
        texture = textures.FIRST[rng.choice(kinds.split())] + rng.randrange(textures.VARIANTS)
        repeats = math.exp(rng.uniform(-1.2, -0.3))
        return Material(*colorsys.hsv_to_rgb(*hsv), texture, repeats, rng.uniform(*contrast), glow)

    def _colour(self, pale: float, wood: float, grey: float, vivid: float) -> tuple[float, float, float]:
        uniform = self.rng.uniform
        warm = uniform(0.06, 0.15)
        options = [
            (warm if uniform(0, 1) < 0.75 else uniform(0, 1), 0.28 * uniform(0, 1) ** 2, uniform(0.7, 0.95)),
            (uniform(0.03, 0.11), uniform(0.25, 0.72), uniform(0.22, 0.8)),
            (uniform(0, 1), uniform(0, 0.14), uniform(0.08, 0.7)),
            (uniform(0, 1), uniform(0.15, 0.7), uniform(0.25, 0.85)),
        ]
        return self.rng.choices(options, [pale, wood, grey, vivid])[0]

    def paint(self) -> Material:
        return self._make(self._colour(8, 1.5, 1, 0.3), "plaster", (0, 0.05))

    def wall(self) -> Material:
        if self.rng.random() < 0.75:
            return self._make(self._colour(7, 0.5, 0.7, 1.2), "plaster", (0, 0.07))
        return self._make(self._colour(4, 2, 1, 1), "planks tiles tiles slats ornament panels folds", (0.04, 0.3))

    def ceiling(self) -> Material:
        if self.rng.random() < 0.82:
            return self._make(self._colour(1, 0, 0, 0), "plaster", (0, 0.04))
        return self._make(self._colour(5, 2, 1, 0.3), "planks tiles tiles slats", (0.05, 0.3))

    def floor(self) -> Material:
        kinds = "planks planks planks tiles tiles plaster plaster ornament"
        return self._make(self._colour(2.5, 5, 2.5, 0.6), kinds, (0.05, 0.45))

    def furniture(self) -> Material:
        return self._make(self._colour(3, 4, 3, 0.7), "plaster planks panels panels", (0.02, 0.35))

    def panelled(self) -> Material:
        return self._make(self._colour(5, 4, 1.5, 0.5), "panels", (0.08, 0.45))

    def cloth(self) -> Material:
        return self._make(self._colour(4, 1.5, 3, 3), "plaster plaster plaster ornament slats shapes", (0.08, 0.5))

    def curtain(self) -> Material:
        glow = self.rng.choice([0, 0, self.rng.uniform(0, 1.5)])
        return self._make(self._colour(4, 2, 2, 2), "folds folds folds slats", (0.15, 0.55), glow)

    def busy(self, kinds: str = "shapes") -> Material:
        return self._make(self._colour(3, 3, 3, 2), kinds, (0.3, 0.9))

    def dark(self) -> Material:
        return self._make((self.rng.random(), 0.1, self.rng.uniform(0.04, 0.22)), "plaster", (0, 0.5))

    def leaves(self) -> Material:
        return self._make((self.rng.uniform(0.18, 0.36), 0.55, self.rng.uniform(0.2, 0.5)), "shapes", (0.4, 0.8))

    def lamp(self) -> Material:
        glow = self.rng.choice([0, 3, 8])
        return self._make((0.11, self.rng.uniform(0, 0.25), 0.9), "plaster", (0, 0.1), glow)

    def outdoors(self) -> Material:
        if self.rng.random() < 0.12:
            return self.dark()
        hsv = self.rng.uniform(0.2, 0.62), self.rng.uniform(0, 0.25), 0.85
        return self._make(hsv, "shapes shapes plaster slats", (0.05, 0.7), self.rng.uniform(0.8, 6))
