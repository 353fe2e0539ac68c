"""Frames that are already in GPU memory."""

import weakref
from types import SimpleNamespace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from ..errors import PanoexportError, first_line
from ..inputs.resizing import Size, resize
from . import cuda
from .cuda import call

#: DLPack's code for CUDA device memory and for managed memory.
_DLPACK_CUDA = 2, 13
#: Stream numbers, as DLPack and the CUDA array interface use them.
_NO_STREAM, _DEFAULT_STREAM = -1, 1


def _exporter(owner: Any) -> Any:
    """`owner`, with an early CUDA array interface restated as version 3, the only one that cuda.core reads."""
    if hasattr(owner, "__dlpack__") or (interface := owner.__cuda_array_interface__)["version"] >= 3:
        return owner
    # Early versions name no stream, so wait for the default one.
    return SimpleNamespace(__cuda_array_interface__={**interface, "version": 3, "stream": _DEFAULT_STREAM})


class DeviceArray:
    """A caller's array in GPU memory: a torch tensor, or anything with DLPack or the CUDA array interface."""

    def __init__(self, owner: Any) -> None:
        self.owner = owner
        view = self._view(_NO_STREAM)
        self.shape, self.dtype, self.index = tuple(view.shape), view.dtype, view.device_id
        packed = tuple(int(np.prod(self.shape[axis + 1 :])) for axis in range(len(self.shape)))
        self.strides = tuple(view.strides or packed)
        self.contiguous = self.strides == packed

    @staticmethod
    def holds(source: Any) -> bool:
        if isinstance(source, np.ndarray):
            return False
        if hasattr(source, "__dlpack_device__"):
            return source.__dlpack_device__()[0] in _DLPACK_CUDA
        return isinstance(source, DeviceArray) or hasattr(source, "__cuda_array_interface__")

    def _view(self, stream: int) -> Any:
        if isinstance(self.owner, DeviceArray):
            return self.owner._view(stream)
        if isinstance(self.owner, _Copy):
            return self.owner
        from cuda.core.utils import StridedMemoryView

        try:
            return StridedMemoryView.from_any_interface(_exporter(self.owner), stream)
        except (BufferError, RuntimeError) as error:
            raise PanoexportError(f"the GPU array cannot be read: {first_line(error)}") from error

    def address(self, stream: int) -> int:
        """Where it starts. Work queued on `stream` from now on waits for whatever is writing the array."""
        return self._view(stream).ptr

    def extent(self) -> tuple[int, int]:
        """How many bytes of a uint8 array lie before its first element, and how many it spans in all."""
        spans = [(size - 1) * stride for size, stride in zip(self.shape, self.strides)]
        return -sum(span for span in spans if span < 0), sum(map(abs, spans)) + 1

    def to_host(self) -> NDArray:
        """A copy of a uint8 array, whatever its strides."""
        before, size = self.extent()
        data = np.empty(size, np.uint8)
        with cuda.gpu(self.index).current():
            call("cuMemcpyDtoH", data.ctypes.data, self.address(_DEFAULT_STREAM) - before, size)
        return np.ndarray(self.shape, np.uint8, data, before, self.strides)

    def thumbnail(self, size: Size) -> NDArray:
        """A uint8 [H, W, 3] frame on the host at `size` (width, height). Only about that many rows are downloaded."""
        height, width, _ = self.shape
        step = height // size[1]
        if step < 2 or not self.contiguous:
            return resize(self.to_host(), size)
        rows = np.empty((height // step, width, 3), np.uint8)
        first_row = (height - 1 - step * (len(rows) - 1)) // 2  # so that the rows are centred on the horizon
        driver = cuda.driver()
        copy = driver.CUDA_MEMCPY2D()
        copy.WidthInBytes, copy.Height = self.strides[0], len(rows)
        copy.srcMemoryType, copy.srcPitch = driver.CUmemorytype.CU_MEMORYTYPE_DEVICE, step * self.strides[0]
        copy.dstMemoryType, copy.dstPitch = driver.CUmemorytype.CU_MEMORYTYPE_HOST, self.strides[0]
        copy.dstHost = rows.ctypes.data
        with cuda.gpu(self.index).current():
            copy.srcDevice = self.address(_DEFAULT_STREAM) + first_row * self.strides[0]
            call("cuMemcpy2DUnaligned", copy)
        # Rows were skipped, so reading every column would cost time and gain little.
        fewer = cv2.resize(rows, (2 * size[0], size[1]), interpolation=cv2.INTER_LINEAR)
        return cv2.resize(fewer, size, interpolation=cv2.INTER_LINEAR)

    def snapshot(self) -> "DeviceArray":
        """A copy of a uint8 array on the same GPU, finished by the time this returns."""
        return DeviceArray(_Copy(self))


class _Copy:
    """GPU memory of our own, described by the attributes that a `StridedMemoryView` has."""

    def __init__(self, source: DeviceArray) -> None:
        self.shape, self.dtype, self.strides, self.device_id = source.shape, source.dtype, source.strides, source.index
        before, size = source.extent()
        gpu = cuda.gpu(source.index)
        with gpu.current():
            start = int(call("cuMemAlloc", size))
            weakref.finalize(self, _free, gpu, start).atexit = False
            call("cuMemcpyDtoDAsync", start, source.address(_DEFAULT_STREAM) - before, size, _DEFAULT_STREAM)
            call("cuStreamSynchronize", _DEFAULT_STREAM)
        self.ptr = start + before


def _free(gpu: cuda.Gpu, address: int) -> None:
    with gpu.current():
        call("cuMemFree", address)
