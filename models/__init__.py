"""The networks in PyTorch, their shared spherical operators, and checkpoints."""

from . import checkpoints, operators, precision
from .checkpoints import load, save
from .table import ARCHITECTURES, Model, architecture, create

__all__ = ["ARCHITECTURES", "Model", "architecture", "checkpoints", "create", "load", "operators", "precision", "save"]
