"""Serve a panorama network: `Engine(path)(frame)` gives a `Scene`. Imports neither torch nor onnx."""

import os

# ONNX Runtime otherwise sends usage events to its makers from every process. It reads this when it is first imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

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
