"""The libraries that run a graph, behind one interface."""

import logging
import re
from pathlib import Path

from .. import model_files
from ..card import Card
from ..errors import InputError, PanoexportError
from . import cuda, trt, wheels
from .arrays import DeviceArray
from .base import Backend, Frame, Outputs, core_count, host_inputs

__all__ = [
    "Backend",
    "DeviceArray",
    "Frame",
    "Outputs",
    "core_count",
    "cuda",
    "gpu_index",
    "host_inputs",
    "open_backend",
    "open_onnx",
    "trt",
    "wheels",
]

log = logging.getLogger("panoexport")


def gpu_index(device: str) -> int:
    """Check a device's name, and return the GPU that it would use."""
    if not (match := re.fullmatch(r"auto|cpu|cuda(?::(\d+))?", str(device))):
        raise InputError(f'device must be "auto", "cpu" or "cuda[:N]"; got {device!r}')
    return int(match[1] or 0)


def open_backend(path: Path, device: str, threads: int | None = None) -> Backend:
    """`threads` limits a network that runs on the CPU; by default it uses every core."""
    index = gpu_index(device)
    card = model_files.read_card(path)
    if card.is_engine:
        if device == "cpu":
            raise InputError(f"{path} is a TensorRT engine, which needs a GPU: use the ONNX file on the CPU")
        return trt.TensorRt(path, card, index)
    return open_onnx(path, card, device, threads)


def open_onnx(path: Path | bytes, card: Card, device: str, threads: int | None = None) -> Backend:
    from .ort import OrtCpu, OrtCuda

    index = gpu_index(device)
    if device.startswith("cuda"):
        return OrtCuda(path, card, index)
    if device == "auto" and cuda.gpu_present():
        try:
            return OrtCuda(path, card, index)
        except PanoexportError as error:
            log.warning("running on the CPU, though this machine has a GPU: %s", error)
    return OrtCpu(path, card, threads)
