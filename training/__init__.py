"""Datasets, the room renderer, losses, the training loop and evaluation."""

from .evaluation import evaluate
from .folders import write_rooms
from .loop import train
from .runs import Settings
from .sources import entries_for

__all__ = ["Settings", "entries_for", "evaluate", "train", "write_rooms"]
