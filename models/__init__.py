"""The networks in PyTorch, their shared spherical operators, and checkpoints."""

from . import checkpoints, layers, operators, precision
from .checkpoints import load, save
from .serving import Served, TorchBackend, choose_device
from .table import ARCHITECTURES, Model, architecture, create

__all__ = [
    "ARCHITECTURES",
    "Model",
    "Served",
    "TorchBackend",
    "architecture",
    "checkpoints",
    "choose_device",
    "create",
    "layers",
    "load",
    "operators",
    "precision",
    "save",
]
