"""Checkpoint to ONNX to TensorRT, with a check after each step. Only tracing a checkpoint imports torch."""

from . import flow, names, passes, search
from .builder import choose_product
from .costs import multiply_adds
from .foreign import PlainModel
from .frontend import Frontend
from .graphs import Graph
from .to_engine import build_engine, write_engine
from .to_onnx import checked_graph, export_onnx, read_graph

__all__ = [
    "Frontend",
    "Graph",
    "PlainModel",
    "build_engine",
    "checked_graph",
    "choose_product",
    "export_onnx",
    "flow",
    "multiply_adds",
    "names",
    "passes",
    "read_graph",
    "search",
    "write_engine",
]
