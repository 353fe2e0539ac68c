"""The few CUDA driver calls that the runtime needs, through NVIDIA's own bindings."""

import ctypes
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import PanoexportError


@cache
def driver() -> Any:
    try:
        from cuda.bindings import driver as bindings

        (status,) = bindings.cuInit(0)
    except (ImportError, RuntimeError) as error:
        raise PanoexportError("CUDA is not available: no NVIDIA driver was found") from error
    if int(status):
        raise PanoexportError(f"CUDA is not available: {status.name}")
    return bindings


def call(name: str, *arguments: Any) -> Any:
    """Call the driver, raise if it fails, and return its result."""
    status, *results = getattr(driver(), name)(*arguments)
    if int(status):
        raise PanoexportError(f"{name} failed: {status.name}")
    return results[0] if results else None


@cache
def gpu_count() -> int:
    try:
        return call("cuDeviceGetCount")
    except PanoexportError:
        return 0


def driver_version() -> str:
    major, rest = divmod(call("cuDriverGetVersion"), 1000)
    return f"{major}.{rest // 10}"


def gpu_present() -> bool:
    """Whether there is a GPU, even one that the driver or the bindings cannot reach."""
    return gpu_count() > 0 or Path("/dev/nvidia0").exists()


class Gpu:
    """One GPU and its primary context, which is the one that PyTorch and other libraries use."""

    def __init__(self, index: int) -> None:
        if index >= (count := call("cuDeviceGetCount")):
            raise PanoexportError(f"there is no cuda:{index}: this machine has {count} GPUs")
        self.index, device = index, call("cuDeviceGet", index)
        self.context = call("cuDevicePrimaryCtxRetain", device)
        attributes = driver().CUdevice_attribute
        major, minor = (
            call("cuDeviceGetAttribute", getattr(attributes, f"CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_{part}"), device)
            for part in ("MAJOR", "MINOR")
        )
        name = call("cuDeviceGetName", 128, device).split(b"\0")[0].decode().strip()
        self.name = f"{name} (sm_{major}{minor})"

    @contextmanager
    def current(self) -> Iterator[None]:
        """Use this GPU on the calling thread, and then leave the thread as it was."""
        call("cuCtxPushCurrent", self.context)
        try:
            yield
        finally:
            call("cuCtxPopCurrent")

    def used_bytes(self) -> int:
        with self.current():
            _, free, total = driver().cuMemGetInfo()
        return total - free


@cache
def gpu(index: int) -> Gpu:
    return Gpu(index)


def host_view(address: int, shape: tuple[int, ...], dtype: Any) -> NDArray:
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    return np.frombuffer((ctypes.c_byte * size).from_address(address), dtype).reshape(shape)
