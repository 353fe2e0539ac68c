"""Random looks for the surfaces of a room."""

import colorsys
import math
from random import Random
from typing import NamedTuple

from . import textures


class Material(NamedTuple):
    """A display colour, a texture with its repeats per metre and contrast, and light given off.

    `shine` is the share of the room that it mirrors, and `soft` how far its edges are shaded as curves.
    """

    red: float
    green: float
    blue: float
    texture: int
    repeats: float
    contrast: float
    glow: float = 0
    shine: float = 0
    soft: float = 0


class Palette:
    """Draws materials. Most are the whites, greys and woods of real rooms; a few are anything at all."""

    def __init__(self, rng: Random) -> None:
        self.rng = rng

    def _make(
        self, hsv: tuple[float, float, float], kinds: str, contrast: tuple[float, float], glow: float = 0
    ) -> Material:
        """A colour under one of the textures that `kinds` lists. A kind that is listed twice is twice as likely."""
        rng = self.rng
        texture = textures.FIRST[rng.choice(kinds.split())] + rng.randrange(textures.VARIANTS)
        repeats = math.exp(rng.uniform(-1.2, -0.3))
        return Material(*colorsys.hsv_to_rgb(*hsv), texture, repeats, rng.uniform(*contrast), glow)

    def _colour(self, pale: float, wood: float, grey: float, vivid: float) -> tuple[float, float, float]:
        """Hue, saturation and value from one of four families, which are as likely as these weights."""
        uniform = self.rng.uniform
        warm = uniform(0.06, 0.15)
        options = [
            (warm if uniform(0, 1) < 0.75 else uniform(0, 1), 0.28 * uniform(0, 1) ** 2, uniform(0.7, 0.95)),
            (uniform(0.03, 0.11), uniform(0.25, 0.72), uniform(0.22, 0.8)),
            (uniform(0, 1), uniform(0, 0.14), uniform(0.08, 0.7)),
            (uniform(0, 1), uniform(0.15, 0.7), uniform(0.25, 0.85)),
        ]
        return self.rng.choices(options, [pale, wood, grey, vivid])[0]

    def _polished(self, material: Material, chance: float) -> Material:
        return material._replace(shine=self.rng.uniform(0.02, 0.2)) if self.rng.random() < chance else material

    def paint(self) -> Material:
        colour = self._colour(pale=8, wood=1.5, grey=1, vivid=0.3)
        return self._make(colour, "plaster", (0, 0.05))

    def wall(self) -> Material:
        if self.rng.random() < 0.75:
            colour = self._colour(pale=7, wood=0.5, grey=0.7, vivid=1.2)
            return self._make(colour, "plaster", (0, 0.07))
        kinds = "planks tiles tiles slats ornament panels folds marble marble plaster"
        colour = self._colour(pale=4, wood=2, grey=1.5, vivid=0.7)
        return self._polished(self._make(colour, kinds, (0.04, 0.3)), 0.25)

    def ceiling(self) -> Material:
        if self.rng.random() < 0.78:
            colour = self._colour(pale=1, wood=0.02, grey=0.02, vivid=0)
            return self._make(colour, "plaster", (0, 0.04))
        colour = self._colour(pale=5, wood=1.5, grey=1.5, vivid=0.2)
        return self._make(colour, "planks tiles tiles tiles slats marble", (0.05, 0.3))

    def floor(self) -> Material:
        kinds = "planks planks planks planks tiles tiles tiles plaster plaster plaster marble ornament"
        colour = self._colour(pale=3, wood=5, grey=2.5, vivid=0.4)
        return self._make(colour, kinds, (0.03, 0.4))

    def furniture(self) -> Material:
        colour = self._colour(pale=3, wood=4, grey=3, vivid=0.5)
        return self._polished(self._make(colour, "plaster plaster planks panels", (0.02, 0.3)), 0.3)

    def panelled(self) -> Material:
        colour = self._colour(pale=5, wood=4, grey=1.5, vivid=0.4)
        return self._polished(self._make(colour, "panels panels folds", (0.04, 0.35)), 0.2)

    def cloth(self) -> Material:
        kinds = "plaster plaster creases creases creases ornament slats shapes"
        colour = self._colour(pale=4, wood=1.5, grey=3.5, vivid=2.5)
        return self._make(colour, kinds, (0.06, 0.45))._replace(soft=self.rng.uniform(0.5, 1))

    def curtain(self) -> Material:
        glow = self.rng.choice([0, 0, self.rng.uniform(0, 1.5)])
        colour = self._colour(pale=4, wood=2, grey=2, vivid=2)
        return self._make(colour, "folds folds folds slats", (0.15, 0.55), glow)

    def busy(self, kinds: str = "shapes") -> Material:
        colour = self._colour(pale=4, wood=3, grey=3, vivid=1)
        return self._make(colour, kinds, (0.3, 0.9))

    def dark(self) -> Material:
        black = self._make((self.rng.random(), 0.1, self.rng.uniform(0.04, 0.22)), "plaster", (0, 0.5))
        return black._replace(shine=0.04 * self.rng.random())

    def mirror(self) -> Material:
        return self.paint()._replace(shine=self.rng.uniform(0.6, 1))

    def glass(self) -> Material:
        """Tinted or frosted, so that it shows more of this room than of the next."""
        colour = self._colour(pale=2, wood=0, grey=2, vivid=0.5)
        return self._make(colour, "marble plaster", (0, 0.3))._replace(shine=self.rng.uniform(0.2, 0.7))

    def china(self) -> Material:
        return self._make((0.1, 0.03, 0.92), "plaster", (0, 0.03))._replace(shine=0.08, soft=1)

    def grille(self) -> Material:
        colour = self._colour(pale=5, wood=0, grey=2, vivid=0)
        return self._make(colour, "slats tiles", (0.1, 0.7))._replace(repeats=self.rng.uniform(0.7, 2))

    def leaves(self) -> Material:
        return self._make((self.rng.uniform(0.18, 0.36), 0.55, self.rng.uniform(0.2, 0.5)), "shapes", (0.4, 0.8))

    def skin(self) -> Material:
        uniform = self.rng.uniform
        hsv = uniform(0.04, 0.09), uniform(0.25, 0.55), uniform(0.3, 0.9)
        return self._make(hsv, "plaster", (0, 0.15))._replace(soft=1)

    def clothes(self) -> Material:
        """Darker than upholstery, on the whole."""
        colour = self._colour(pale=1.5, wood=1, grey=5, vivid=3)
        return self._make(colour, "creases creases creases plaster slats", (0.05, 0.4))._replace(soft=1)

    def metal(self) -> Material:
        hsv = self.rng.random(), 0.04, self.rng.uniform(0.1, 0.8)
        return self._make(hsv, "plaster", (0, 0.2))._replace(shine=self.rng.uniform(0, 0.3))

    def sky(self) -> Material:
        hsv = self.rng.uniform(0.55, 0.63), self.rng.uniform(0.12, 0.55), 0.85
        clouds = self._make(hsv, "marble", (0.02, 0.3), glow=self.rng.uniform(0.4, 1.5))
        return clouds._replace(repeats=self.rng.uniform(0.1, 0.3))

    def lamp(self) -> Material:
        glow = self.rng.choice([0, 3, 8])
        return self._make((0.11, self.rng.uniform(0, 0.25), 0.9), "plaster", (0, 0.1), glow)

    def outdoors(self) -> Material:
        if self.rng.random() < 0.12:
            return self.dark()
        if self.rng.random() < 0.55:
            view = self._make((0.58, self.rng.uniform(0, 0.15), 0.7), "views", (0.4, 1), self.rng.uniform(0.4, 4))
            return view._replace(repeats=self.rng.uniform(0.3, 0.5))
        hsv = self.rng.uniform(0.2, 0.62), self.rng.uniform(0, 0.25), 0.85
        return self._make(hsv, "marble plaster slats", (0.05, 0.6), self.rng.uniform(0.8, 6))
