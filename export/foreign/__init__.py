"""Making someone else's graph one of ours. None of it needs torch."""

from .plain import PlainModel
from .tidy import tidy

__all__ = ["PlainModel", "tidy"]
