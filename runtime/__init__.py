"""Serve a panorama network: `Engine(path)(frame)` gives a `Scene`. Imports neither torch nor onnx."""

from .card import Card
from .engine import Engine
from .errors import InputError, PanoexportError
from .geometry.layout import Layout
from .geometry.scan import LaserScan
from .inputs.pictures import Picture, read_picture
from .scene import Scene

__all__ = ["Card", "Engine", "InputError", "LaserScan", "Layout", "PanoexportError", "Picture", "Scene", "read_picture"]
