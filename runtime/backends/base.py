"""What every back end offers."""

import os
import platform
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from ..card import Card
from .cuda import DeviceArray

Frame = NDArray | DeviceArray
Outputs = dict[str, NDArray]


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


def host_inputs(card: Card, frames: Sequence[Frame], rotations: Sequence[NDArray]) -> dict[str, NDArray]:
    """The graph's inputs as new arrays, with the last frame repeated to fill the batch."""
    rows = [min(n, len(frames) - 1) for n in range(card.batch)]
    inputs = {"image": np.array([frames[n] for n in rows])}
    if card.level:
        inputs["rotation"] = np.array([rotations[n] for n in rows], np.float32)
    return inputs
