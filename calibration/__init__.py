"""INT8: activation ranges, Q/DQ placement and the accuracy budget. Needs no labels and no torch."""

from .pipeline import calibrate
from .report import Report

__all__ = ["Report", "calibrate"]
