"""Serve a panorama network: `Engine(path)(frame)` gives a `Scene`. Imports neither torch nor onnx."""

from . import (
    backends,
    card,
    checks,
    comparing,
    files,
    floor,
    metrics,
    pictures,
    preparing,
    progress,
    resizing,
    sphere,
    streaming,
    timing,
    video,
    writers,
)
from .card import Card
from .engine import Engine
from .errors import InputError, PanoexportError, first_line
from .layout import Layout
from .pictures import Picture, read_picture
from .scan import LaserScan
from .scene import Scene

__all__ = [
    "Card",
    "Engine",
    "InputError",
    "LaserScan",
    "Layout",
    "PanoexportError",
    "Picture",
    "Scene",
    "backends",
    "card",
    "checks",
    "comparing",
    "files",
    "first_line",
    "floor",
    "metrics",
    "pictures",
    "preparing",
    "progress",
    "read_picture",
    "resizing",
    "sphere",
    "streaming",
    "timing",
    "video",
    "writers",
]
