"""Serve a panorama network: `Engine(path)(frame)` gives a `Scene`. Imports neither torch nor onnx."""

from .card import Card
from .engine import Engine
from .errors import InputError, PanoexportError
from .geometry.layout import Layout
from .geometry.scan import LaserScan
from .inputs.lenses import Lenses
from .inputs.pictures import Picture, read_picture
from .inputs.video import Video
from .scene import Scene

__all__ = [
    "Card",
    "Engine",
    "InputError",
    "LaserScan",
    "Layout",
    "Lenses",
    "PanoexportError",
    "Picture",
    "Scene",
    "Video",
    "read_picture",
]
