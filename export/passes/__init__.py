"""Graph rewrites, one to a file."""

from .flatten import flatten
from .fold import simplify
from .half import ToHalf
from .marks import NARROW, LowerMarks
from .storage import pack, unpack

__all__ = ["NARROW", "LowerMarks", "ToHalf", "flatten", "pack", "simplify", "unpack"]
