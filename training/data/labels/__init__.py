"""Reading label files into our frame and units."""

from .depth import DepthFile
from .rooms import Room, corner_file, json_file, text, zind_room

__all__ = ["DepthFile", "Room", "corner_file", "json_file", "text", "zind_room"]
