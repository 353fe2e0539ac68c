"""The networks in PyTorch, their shared spherical operators, and checkpoints."""

from . import checkpoints
from .checkpoints import load, save
from .registry import ARCHITECTURES, Model, architecture, create
from .serving import ServingWrapper, TorchBackend, choose_device

__all__ = [
    "ARCHITECTURES",
    "Model",
    "ServingWrapper",
    "TorchBackend",
    "architecture",
    "checkpoints",
    "choose_device",
    "create",
    "load",
    "save",
]
