"""The networks in PyTorch, their shared spherical operators, and checkpoints."""

from panoexport.runtime.description import Description

from . import checkpoints
from .checkpoints import load, save
from .registry import ARCHITECTURES, Model, architecture, create, create_own, register
from .serving import ServingWrapper, TorchBackend, choose_device

__all__ = [
    "ARCHITECTURES",
    "Description",
    "Model",
    "ServingWrapper",
    "TorchBackend",
    "architecture",
    "checkpoints",
    "choose_device",
    "create",
    "create_own",
    "load",
    "register",
    "save",
]
