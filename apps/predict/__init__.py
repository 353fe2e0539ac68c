"""The work behind `predict`: many inputs to a folder of results, on every core or on a cluster."""

from .job import Job
from .sources import gather

__all__ = ["Job", "gather"]
