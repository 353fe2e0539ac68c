"""Checkpoint to ONNX to TensorRT, with a check after each step. Only tracing a checkpoint imports torch."""

from . import names, passes
from .builder import choose_product
from .costs import multiply_adds
from .frontend import Frontend
from .graphs import Graph
from .to_engine import build_engine, write_engine
from .to_onnx import checked_graph, export_onnx, read_graph

__all__ = [
    "Frontend",
    "Graph",
    "build_engine",
    "checked_graph",
    "choose_product",
    "export_onnx",
    "multiply_adds",
    "names",
    "passes",
    "read_graph",
    "write_engine",
]
