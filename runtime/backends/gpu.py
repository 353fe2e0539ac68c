"""Moving frames to a GPU and results back, for any library that runs a graph on fixed buffers.

The network reads and writes one set of buffers on one stream, so it can be replayed as a CUDA graph.
Each call borrows one of two lanes, which have their own pinned memory, staging buffers and stream. One
lane therefore uploads or downloads while the other computes.
"""

import queue
import threading
import weakref
from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..card import Card
from ..errors import PanoexportError
from . import cuda
from .arrays import DeviceArray
from .base import FORK_UNSAFE, Backend, Frame, Outputs, leak
from .cuda import call

_LANES, _PATIENCE_S = 2, 10
_NON_BLOCKING, _NO_TIMING = 1, 2  # CU_STREAM_NON_BLOCKING, CU_EVENT_DISABLE_TIMING


@dataclass
class _Lane:
    stream: int
    uploaded: Any
    computed: Any
    host: dict[str, NDArray]
    staged: dict[str, int]


def _release(gpu: cuda.Gpu, resources: ExitStack) -> None:
    with gpu.current():
        resources.close()


class GpuBackend(Backend):
    """Subclasses call `allocate`, bind their library to `buffers` and `stream`, and supply `enqueue`."""

    def __init__(self, card: Card, index: int) -> None:
        self.card, self.gpu = card, cuda.gpu(index)
        self.device, self.device_name = f"cuda:{index}", self.gpu.name
        self.resources = ExitStack()
        self._finalise = weakref.finalize(self, _release, self.gpu, self.resources)
        self._finalise.atexit = False  # the driver may be gone by then, and frees everything itself
        self._lanes: queue.SimpleQueue[_Lane] = queue.SimpleQueue()
        self.compute_lock, self._closing = threading.Lock(), threading.Lock()
        self._forked = False
        FORK_UNSAFE.add(self)
        with self.gpu.current():
            self.stream = self._stream()

    @abstractmethod
    def enqueue(self) -> None:
        """Queue one run of the network on `stream`."""

    def _own(self, create: str, destroy: str, *arguments: Any) -> Any:
        handle = call(create, *arguments)
        self.resources.callback(call, destroy, handle)
        return handle

    def _stream(self) -> int:
        return int(self._own("cuStreamCreate", "cuStreamDestroy", _NON_BLOCKING))

    def allocate(self, shapes: Mapping[str, tuple[int, ...]]) -> None:
        """Make every buffer, once, for the graph's inputs and outputs."""
        self.shapes = dict(shapes)
        self.dtypes = {name: np.dtype(np.uint8 if name == "image" else np.float32) for name in shapes}
        self.sizes = {name: int(np.prod(shapes[name])) * self.dtypes[name].itemsize for name in shapes}
        self.inputs = [name for name in shapes if name not in self.card.outputs]

        def on_device() -> dict[str, int]:
            addresses = {name: int(self._own("cuMemAlloc", "cuMemFree", size)) for name, size in self.sizes.items()}
            for name, address in addresses.items():
                call("cuMemsetD8Async", address, 0, self.sizes[name], self.stream)
            return addresses

        self.buffers = on_device()
        for _ in range(_LANES):
            pinned = {name: self._own("cuMemAllocHost", "cuMemFreeHost", size) for name, size in self.sizes.items()}
            host = {name: cuda.host_view(int(pinned[name]), shapes[name], self.dtypes[name]) for name in shapes}
            uploaded, computed = (self._own("cuEventCreate", "cuEventDestroy", _NO_TIMING) for _ in range(2))
            self._lanes.put(_Lane(self._stream(), uploaded, computed, host, on_device()))
        call("cuStreamSynchronize", self.stream)

    def _upload(self, lane: _Lane, frames: Sequence[Frame], rotations: Sequence[NDArray]) -> None:
        size = self.sizes["image"] // self.card.batch
        for n, frame in enumerate(frames):
            target = lane.staged["image"] + n * size
            if isinstance(frame, DeviceArray):
                call("cuMemcpyDtoDAsync", target, frame.address(lane.stream), size, lane.stream)
                call("cuStreamSynchronize", lane.stream)  # from here the caller may overwrite it
            else:
                np.copyto(lane.host["image"][n], frame)
                call("cuMemcpyHtoDAsync", target, lane.host["image"][n].ctypes.data, size, lane.stream)
        if self.card.level:
            matrices = lane.host["rotation"]
            matrices[:], matrices[: len(rotations)] = np.eye(3), rotations
            call("cuMemcpyHtoDAsync", lane.staged["rotation"], matrices.ctypes.data, matrices.nbytes, lane.stream)
        call("cuEventRecord", lane.uploaded, lane.stream)

    def _compute(self, lane: _Lane) -> None:
        with self.compute_lock:
            call("cuStreamWaitEvent", self.stream, lane.uploaded, 0)
            for name in self.inputs:
                call("cuMemcpyDtoDAsync", self.buffers[name], lane.staged[name], self.sizes[name], self.stream)
            self.enqueue()
            for name in self.card.outputs:
                call("cuMemcpyDtoDAsync", lane.staged[name], self.buffers[name], self.sizes[name], self.stream)
            call("cuEventRecord", lane.computed, self.stream)

    def submit(self, frames: Sequence[Frame], rotations: Sequence[NDArray]) -> Callable[[], Outputs]:
        if self._forked:
            raise PanoexportError("CUDA does not survive a fork: use `spawn`, and open the Engine in the child")
        lane, count = self._lanes.get(), len(frames)

        def result() -> Outputs:
            try:
                with self.gpu.current():
                    call("cuStreamSynchronize", lane.stream)
                return {name: lane.host[name][:count].copy() for name in self.card.outputs}
            finally:
                self._lanes.put(lane)

        try:
            if not self._finalise.alive:
                raise PanoexportError("this Engine is closed")
            with self.gpu.current():
                self._upload(lane, frames, rotations)
                self._compute(lane)
                call("cuStreamWaitEvent", lane.stream, lane.computed, 0)
                for name in self.card.outputs:
                    rows = lane.host[name][:count]
                    call("cuMemcpyDtoHAsync", rows.ctypes.data, lane.staged[name], rows.nbytes, lane.stream)
        except BaseException:
            self._lanes.put(lane)
            raise
        return result

    def replay(self) -> None:
        with self.compute_lock, self.gpu.current():
            self.enqueue()
            call("cuStreamSynchronize", self.stream)

    def abandon(self) -> None:
        self._forked = True
        self._finalise.detach()
        leak(self)

    def close(self) -> None:
        if self._forked:
            return
        with self._closing:
            lanes: list[_Lane] = []
            with suppress(queue.Empty):  # wait for calls in flight, but not for one that Ctrl-C cut short
                while len(lanes) < _LANES:
                    lanes.append(self._lanes.get(timeout=_PATIENCE_S))
            try:
                self._finalise()
            finally:
                for lane in lanes:
                    self._lanes.put(lane)
