"""Filling a model's batch with frames from separate requests."""

import threading
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import NamedTuple

from numpy.typing import NDArray

from panoexport.runtime.backends import Backend, Frame, Outputs


class _Waiting(NamedTuple):
    frame: Frame
    rotation: NDArray
    outputs: Future[Outputs]


class SharedBatches(Backend):
    """A back end on which the frames that arrive while one batch runs go together as the next.

    No frame ever waits for others to arrive. Sitting under `Engine`, it lets each request keep its own options.

    Args:
        observe: is told how many frames each batch held.
    """

    def __init__(self, backend: Backend, observe: Callable[[int], None]) -> None:
        self.card, self.library = backend.card, backend.library
        self.device, self.device_name = backend.device, backend.device_name
        self._backend, self._observe = backend, observe
        self._waiting: deque[_Waiting] = deque()
        self._running = threading.Lock()

    def submit(self, frames: Sequence[Frame], rotations: Sequence[NDArray]) -> Callable[[], Outputs]:
        """Takes one frame at a time, and returns when it has run."""
        (frame,), (rotation,) = frames, rotations
        outputs: Future[Outputs] = Future()
        self._waiting.append(_Waiting(frame, rotation, outputs))
        with self._running:
            while not outputs.done():  # another request's thread may have run it already
                self._run_batch()
        return outputs.result

    def _run_batch(self) -> None:
        count = min(len(self._waiting), self.card.batch)
        batch = [self._waiting.popleft() for _ in range(count)]
        self._observe(count)
        try:
            finish = self._backend.submit([each.frame for each in batch], [each.rotation for each in batch])
            outputs = finish()
        except Exception as error:
            for each in batch:
                each.outputs.set_exception(error)
            return
        for row, each in enumerate(batch):
            each.outputs.set_result({name: value[row : row + 1] for name, value in outputs.items()})

    def close(self) -> None:
        self._backend.close()
