"""Furniture. Each piece fills x from 0 to `width` and y from 0 to `depth` at its spot, in metres."""

from collections.abc import Callable
from typing import NamedTuple

from ..materials import Palette
from ..solids import Span, Spot
from . import fittings, seating


class Piece(NamedTuple):
    build: Callable[[Spot, Palette, float, float], None]
    width: Span
    depth: Span
    by_wall: float  # the chance that it stands against a wall
    weight: float  # how often it is chosen, against the others


PIECES = [
    Piece(seating.bed, width=(1.9, 2.9), depth=(1.95, 2.2), by_wall=1, weight=4),
    Piece(seating.sofa, width=(2, 3.2), depth=(1.4, 1.7), by_wall=0.6, weight=0.8),
    Piece(seating.sofa, width=(1.5, 2.8), depth=(0.8, 1.05), by_wall=0.7, weight=2),
    Piece(seating.sofa, width=(0.75, 1), depth=(0.75, 0.9), by_wall=0.4, weight=1.2),
    Piece(seating.chair, width=(0.42, 0.55), depth=(0.42, 0.55), by_wall=0.3, weight=1.5),
    Piece(seating.stool, width=(0.4, 0.45), depth=(0.4, 0.45), by_wall=0.2, weight=1.5),
    Piece(seating.bar, width=(1.2, 2.8), depth=(1.1, 1.5), by_wall=0.2, weight=0.9),
    Piece(seating.table, width=(0.5, 1.8), depth=(0.45, 0.9), by_wall=0.5, weight=2.2),
    Piece(seating.dining, width=(0.9, 2.2), depth=(1.5, 1.8), by_wall=0.1, weight=1.3),
    Piece(fittings.dresser, width=(0.6, 2.1), depth=(0.35, 0.55), by_wall=0.95, weight=2.5),
    Piece(fittings.wardrobe, width=(0.6, 2.2), depth=(0.3, 0.62), by_wall=1, weight=1.5),
    Piece(fittings.kitchen, width=(1, 3.6), depth=(0.55, 0.65), by_wall=1, weight=1),
    Piece(fittings.kitchen, width=(1.2, 2.6), depth=(0.75, 1), by_wall=0, weight=0.5),
    Piece(seating.desk, width=(1, 3), depth=(1.15, 1.3), by_wall=0.7, weight=2),
    Piece(seating.swivel_chair, width=(0.55, 0.6), depth=(0.55, 0.6), by_wall=0.2, weight=0.6),
    Piece(fittings.shelves, width=(0.6, 2.6), depth=(0.28, 0.4), by_wall=0.95, weight=1.2),
    Piece(fittings.washstand, width=(0.6, 1.6), depth=(0.45, 0.55), by_wall=1, weight=0.5),
    Piece(fittings.toilet, width=(0.38, 0.42), depth=(0.62, 0.7), by_wall=1, weight=0.3),
    Piece(fittings.stairs, width=(2, 3.4), depth=(0.8, 1.1), by_wall=1, weight=0.3),
    Piece(fittings.plant, width=(0.5, 0.7), depth=(0.5, 0.7), by_wall=0.8, weight=0.7),
    Piece(fittings.floor_lamp, width=(0.4, 0.45), depth=(0.4, 0.45), by_wall=0.9, weight=0.5),
    Piece(fittings.heap, width=(0.3, 0.7), depth=(0.3, 0.6), by_wall=0.6, weight=1.5),
]
