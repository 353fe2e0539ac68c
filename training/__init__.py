"""Datasets, the room renderer, losses, the training loop and evaluation."""

from .data.folders import write_rooms
from .data.sources import entries_for
from .evaluation import evaluate
from .loop import train
from .runs import Settings

__all__ = ["Settings", "entries_for", "evaluate", "train", "write_rooms"]
