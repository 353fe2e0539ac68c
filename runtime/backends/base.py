"""What every back end offers."""

import ctypes
import os
import platform
import weakref
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..card import Card
from .arrays import DeviceArray

Frame = NDArray | DeviceArray
Outputs = dict[str, NDArray]


def core_count() -> int:
    """The cores that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Backend(ABC):
    """Runs one graph. Its methods may be called from any thread."""

    card: Card
    #: The library and its version.
    library: str
    device = "cpu"
    device_name = f"{platform.machine()} CPU, {os.cpu_count()} cores"

    @abstractmethod
    def submit(self, frames: Sequence[Frame], rotations: Sequence[NDArray]) -> Callable[[], Outputs]:
        """Start on up to `card.batch` frames of the graph's size; `rotations` matter only if `card.level`.

        The frames may be reused as soon as this returns. The function that it returns must be called
        once: it waits, and gives new arrays with one row for each frame.
        """

    def replay(self) -> None:
        """On a GPU, run the network again on the input that is already there, and wait."""
        raise NotImplementedError

    def profile(self, runs: int) -> list[tuple[str, float]]:
        """Milliseconds per run for each layer, where the library reports them."""
        return []

    def close(self) -> None:  # noqa: B027
        """Give back whatever the garbage collector would not."""

    def abandon(self) -> None:  # noqa: B027
        """In a forked child, let go of the parent's threads and GPU state without touching them."""


#: The back ends that a forked child must abandon.
FORK_UNSAFE: "weakref.WeakSet[Backend]" = weakref.WeakSet()


def leak(value: object) -> None:
    """Keep `value` past the end of the process, since its destructor would wait for threads that a fork lost."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))


def _abandon_all() -> None:
    for backend in list(FORK_UNSAFE):
        backend.abandon()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_abandon_all)


def host_inputs(card: Card, frames: Sequence[Frame], rotations: Sequence[NDArray]) -> dict[str, NDArray]:
    """The graph's inputs as new arrays, with the last frame repeated to fill the batch."""
    rows = [min(n, len(frames) - 1) for n in range(card.batch)]
    inputs = {"image": np.array([frames[n] for n in rows])}
    if card.level:
        inputs["rotation"] = np.array([rotations[n] for n in rows], np.float32)
    return inputs
