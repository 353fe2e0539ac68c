"""Graph rewrites, one to a file."""

from .flatten import flatten
from .float_sums import sum_in_float
from .fold import simplify, tidy_frontend
from .half import ToHalf
from .marks import LowerMarks, is_mark, mark_half
from .naming import clear_notes, name_by_module
from .rounding import round_like_gpu
from .storage import pack, unpack

#: Opset 20's GridSample silently samples the nearest pixel in TensorRT 10.13 to 11.1.
OPSET = 18
IR_VERSION = 9

__all__ = [
    "IR_VERSION",
    "OPSET",
    "LowerMarks",
    "ToHalf",
    "clear_notes",
    "flatten",
    "is_mark",
    "mark_half",
    "name_by_module",
    "pack",
    "round_like_gpu",
    "simplify",
    "sum_in_float",
    "tidy_frontend",
    "unpack",
]
