"""Datasets, the room renderer, losses, the training loop and evaluation."""

from .data.sources import entries_for
from .evaluation import evaluate
from .loop import train
from .rendering import write_paths, write_rooms
from .runs import Settings

__all__ = ["Settings", "entries_for", "evaluate", "train", "write_paths", "write_rooms"]
