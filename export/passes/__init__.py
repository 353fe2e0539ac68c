"""Graph rewrites, one to a file."""

from .flatten import flatten
from .fold import simplify
from .half import ToHalf
from .marks import HALF_MARK, LowerMarks
from .naming import name_by_module
from .storage import pack, unpack

__all__ = ["HALF_MARK", "LowerMarks", "ToHalf", "flatten", "name_by_module", "pack", "simplify", "unpack"]
