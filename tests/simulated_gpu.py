"""A stand-in for the CUDA driver and for a TensorRT engine, so that their callers are tested without a GPU.

Work on a stream is put off until something waits for it, so a missing wait gives a wrong answer here too.
Every call is also offered once to NVIDIA's real bindings, which check its arguments before they look for
a driver. None of this says anything about the numbers or the speed of a real engine.
"""

import ctypes
import itertools
import threading
from collections import deque
from contextlib import suppress
from types import SimpleNamespace

import numpy as np
from cuda.bindings import driver as real

from panoexport.runtime.backends import cuda, ort

DEFAULT_STREAM = 1


class OnDevice:
    """An array that claims to be on the GPU, through version 2 of the CUDA array interface, and has no `copy`."""

    def __init__(self, array):
        self.array, self.__cuda_array_interface__ = array, {**array.__array_interface__, "version": 2}


class MemoryView:
    """cuda.core's `StridedMemoryView`, which would ask the real driver where an address is."""

    @staticmethod
    def from_any_interface(exporter, stream):
        interface = exporter.__cuda_array_interface__
        if interface["version"] < 3:
            raise BufferError("only CUDA Array Interface v3 or above is supported")
        shape, strides, dtype = interface["shape"], interface["strides"], np.dtype(interface["typestr"])
        return SimpleNamespace(shape=shape, dtype=dtype, device_id=0, strides=strides, ptr=interface["data"][0])


class Driver:
    def __init__(self):
        self.live, self.launches, self.uploads, self.downloaded = {}, 0, 0, 0
        self._marks, self._capturing, self._checked = {}, {}, set()
        self._numbers, self._lock, self._thread = itertools.count(16), threading.RLock(), threading.local()

    def __getattr__(self, name):
        if not name.startswith("cu"):
            return getattr(real, name)

        def call(*arguments):
            with self._lock:
                if name not in self._checked:
                    self._checked.add(name)
                    with suppress(RuntimeError):
                        getattr(real, name)(*arguments)
                assert name.startswith(("cuDevice", "cuCtx", "cuDriver")) or self.depth, f"{name} with no context"
                if name.endswith("Destroy") or name.startswith("cuMemFree"):
                    result = self._free(*arguments)
                else:
                    result = getattr(self, f"_{name[2:]}")(*arguments)
            return real.CUresult.CUDA_SUCCESS, result

        return call

    @property
    def depth(self):
        return getattr(self._thread, "depth", 0)

    def _new(self, kind, contents):
        self.live[number := next(self._numbers)] = contents
        return kind(number)

    def _free(self, handle):
        assert not isinstance(pending := self.live.pop(int(handle)), deque) or not pending

    def queue(self, stream, work):
        with self._lock:
            self._capturing.get(stream, self.live[stream]).append(work)

    def _MemAllocHost(self, size):
        memory = np.full(size, 255, np.uint8)
        self.live[memory.ctypes.data] = memory
        return memory.ctypes.data

    def _MemAlloc(self, size):
        return real.CUdeviceptr(self._MemAllocHost(size))

    def _MemcpyDtoDAsync(self, target, source, size, stream):
        if stream == DEFAULT_STREAM:
            return ctypes.memmove(target, source, size)
        self.queue(stream, lambda: ctypes.memmove(target, source, size))

    _MemcpyDtoHAsync = _MemcpyDtoDAsync

    def _MemcpyHtoDAsync(self, *arguments):
        self.uploads += 1
        self._MemcpyDtoDAsync(*arguments)

    def _MemcpyDtoH(self, target, source, size):
        self.downloaded += size
        ctypes.memmove(target, source, size)

    def _Memcpy2DUnaligned(self, copy):
        for row in range(copy.Height):
            target, source = int(copy.dstHost) + row * copy.dstPitch, int(copy.srcDevice) + row * copy.srcPitch
            self._MemcpyDtoH(target, source, copy.WidthInBytes)

    def _MemsetD8Async(self, target, value, size, stream):
        self.queue(stream, lambda: ctypes.memset(target, value, size))

    def _StreamSynchronize(self, stream):
        while stream != DEFAULT_STREAM and self.live[stream]:
            self.live[stream].popleft()()

    def _EventRecord(self, event, stream):
        reached = self._marks[int(event)] = stream, []
        self.queue(stream, lambda: reached[1].append(True))

    def _StreamWaitEvent(self, stream, event, flags):
        other, reached = self._marks[int(event)]

        def wait():
            while not reached:
                self.live[other].popleft()()

        self.queue(stream, wait)

    def _StreamBeginCapture(self, stream, mode):
        self._capturing[stream] = []

    def _StreamEndCapture(self, stream):
        return self._new(real.CUgraph, self._capturing.pop(stream))

    def _GraphInstantiate(self, graph, flags):
        return self._new(real.CUgraphExec, self.live[int(graph)])

    def _GraphLaunch(self, graph, stream):
        self.launches += 1
        self.live[stream].extend(self.live[int(graph)])

    def _StreamCreate(self, flags):
        assert flags == real.CUstream_flags.CU_STREAM_NON_BLOCKING
        return self._new(real.CUstream, deque())

    def _EventCreate(self, flags):
        assert flags == real.CUevent_flags.CU_EVENT_DISABLE_TIMING
        return self._new(real.CUevent, None)

    def _CtxPushCurrent(self, context):
        self._thread.depth = self.depth + 1

    def _CtxPopCurrent(self):
        self._thread.depth -= 1

    def _DeviceGetCount(self):
        return 1

    def _DeviceGet(self, index):
        return real.CUdevice(index)

    def _DevicePrimaryCtxRetain(self, device):
        return real.CUcontext(1)

    def _DeviceGetAttribute(self, attribute, device):
        return 8

    def _DeviceGetName(self, length, device):
        return b"Simulated GPU\0".ljust(length)


def tensorrt(driver, onnx_path, library):
    """`library`, but every plan that it loads computes what the ONNX file does."""
    session = ort.session(onnx_path)
    shapes = {value.name: tuple(value.shape) for value in (*session.get_inputs(), *session.get_outputs())}
    inputs = [value.name for value in session.get_inputs()]
    cached, loaded, compiled = [], [], bytearray()

    def context(config=None):
        views = {}
        if config is not None and config.attached:  # only then are kernels taken from the cache, or left in it
            cached.extend(loaded)
            compiled[:] = b"kernels"

        def bind(name, address):
            views[name] = cuda.host_view(address, shapes[name], np.uint8 if name == "image" else np.float32)

        def compute():
            names = [name for name in shapes if name not in inputs]
            for name, value in zip(names, session.run(names, {name: views[name] for name in inputs})):
                views[name][:] = value

        return SimpleNamespace(
            set_tensor_address=bind, execute_async_v3=lambda stream: driver.queue(stream, compute) or True
        )

    def runtime_config():
        loaded.clear()
        compiled.clear()
        cache, attached = SimpleNamespace(deserialize=loaded.append, serialize=lambda: compiled), []
        return SimpleNamespace(create_runtime_cache=lambda: cache, set_runtime_cache=attached.append, attached=attached)

    engine = SimpleNamespace(
        num_io_tensors=len(shapes),
        get_tensor_name=list(shapes).__getitem__,
        get_tensor_shape=shapes.get,
        create_runtime_config=runtime_config,
        create_execution_context=context,
    )
    assert all(hasattr(library.ICudaEngine, name) for name in vars(engine))
    stand_in = SimpleNamespace(**vars(library), cached=cached, engine=engine)
    stand_in.Runtime = lambda logger: SimpleNamespace(deserialize_cuda_engine=lambda plan: stand_in.engine)
    return stand_in
