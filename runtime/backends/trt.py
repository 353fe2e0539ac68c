"""TensorRT and TensorRT-RTX, replayed as a CUDA graph."""

import hashlib
import importlib
import importlib.util
import logging
import shlex
from collections import Counter, deque
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from .. import files
from ..card import Card
from ..errors import PanoexportError, first_line
from . import cuda, wheels
from .cuda import call
from .gpu import GpuBackend

log = logging.getLogger("panoexport")

#: Module name -> product name, in the order of preference when both are installed.
PRODUCTS = {"tensorrt": "TensorRT", "tensorrt_rtx": "TensorRT-RTX"}


def installed() -> list[str]:
    return [name for name in PRODUCTS if importlib.util.find_spec(name)]


def load(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except (ImportError, OSError) as error:
        raise PanoexportError(f"{PRODUCTS[name]} is installed but does not load: {first_line(error)}") from error


@cache
def logger(name: str) -> Any:
    """TensorRT allows a process one logger. This one keeps the latest `errors`, to explain failures."""
    trt = load(name)

    class Logger(trt.ILogger):  # type: ignore[name-defined]
        def __init__(self) -> None:
            trt.ILogger.__init__(self)
            self.errors: deque[str] = deque(maxlen=8)

        def log(self, severity: Any, message: str) -> None:
            if int(severity) <= int(trt.ILogger.ERROR):
                self.errors.append(" ".join(message.split())[:300])
            elif int(severity) <= int(trt.ILogger.WARNING):
                log.debug("%s: %s", PRODUCTS[name], message)

        def reason(self) -> str:
            reason = self.errors[0] if self.errors else "it gave no reason"
            self.errors.clear()
            problem = wheels.driver_problem()
            return f"{reason}; {problem}" if problem else reason

    return Logger()


def _build_command(path: Path, card: Card) -> str:
    """The command that makes this engine from its ONNX file."""
    stem = path.name.removesuffix(".engine").removesuffix(f".{card.precision}")
    words = ["panoexport", "trt", f"{stem}.int8.onnx" if card.precision == "int8" else f"{stem}.onnx"]
    flags = {"--fp16": card.precision == "fp16", "--level": card.level, "--bgr": card.bgr}
    words += [flag for flag, is_set in flags.items() if is_set]
    if card.frame_size:
        words += ["--input-size", "{}x{}".format(*card.frame_size)]
    if card.lenses:
        words += ["--lenses", "LENSES"]
    return shlex.join(words)


class TensorRt(GpuBackend):
    def __init__(self, path: Path, card: Card, index: int) -> None:
        name = next(name for name in PRODUCTS if name in card.built_with)
        self.library = f"{PRODUCTS[name]} {card.built_with[name]}"
        rebuild = f"rebuild it here with `{_build_command(path, card)}`"
        available = installed()
        if name not in available or load(name).__version__ != card.built_with[name]:
            here = " and ".join(f"{PRODUCTS[each]} {load(each).__version__}" for each in available) or "no TensorRT"
            raise PanoexportError(f"{path} was built with {self.library} and this machine has {here}: {rebuild}")
        try:
            super().__init__(card, index)
        except PanoexportError as error:
            raise PanoexportError(f"{path} needs a GPU ({error}); without one, use the ONNX file") from error

        self._trt, self._logger = load(name), logger(name)
        # TensorRT's objects must go in this order, and before the buffers that they point at.
        self._held = held = SimpleNamespace(context=None, config=None, cache=None, engine=None, runtime=None)
        try:
            with self.gpu.current():
                held.runtime = self._trt.Runtime(self._logger)
                held.engine = held.runtime.deserialize_cuda_engine(path.read_bytes())
                if held.engine is None:
                    raise PanoexportError(
                        f"{path} was built for {card.gpu} and does not load on {self.gpu.name} "
                        f"({self._logger.reason()}): {rebuild}"
                    )
                names = map(held.engine.get_tensor_name, range(held.engine.num_io_tensors))
                self.allocate({each: tuple(held.engine.get_tensor_shape(each)) for each in names})
                for part in reversed(vars(held)):
                    self.resources.callback(setattr, held, part, None)
                self._start()
        except BaseException:
            self._finalise()
            raise

    def _start(self) -> None:
        held, stored = self._held, b""
        key = hashlib.sha256(f"{self.card.to_json()}{self.gpu.name}".encode()).hexdigest()[:32]
        cache_file = files.cache_dir() / f"{key}.kernels"
        if "tensorrt_rtx" in self.card.built_with:  # it compiles its kernels now, unless they are cached
            held.config = held.engine.create_runtime_config()
            held.cache = held.config.create_runtime_cache()
            with suppress(OSError):
                stored = cache_file.read_bytes()
                held.cache.deserialize(stored)  # it checks the blob, and ignores one that does not fit
            held.config.set_runtime_cache(held.cache)
            held.context = held.engine.create_execution_context(held.config)
        else:
            held.context = held.engine.create_execution_context()
        if held.context is None:
            raise PanoexportError(f"{self.library} could not start the engine: {self._logger.reason()}")
        for name, address in self.buffers.items():
            held.context.set_tensor_address(name, address)
        self._execute()  # a first run finishes the set-up that a capture may not contain
        call("cuStreamSynchronize", self.stream)
        self._graph = self._capture()
        if held.cache is not None and len(kernels := bytes(held.cache.serialize())) != len(stored):
            with suppress(OSError):  # a read-only home only costs time
                files.write_bytes(cache_file, kernels)

    def _execute(self) -> None:
        if not self._held.context.execute_async_v3(self.stream):
            raise PanoexportError(f"{self.library} could not run the engine: {self._logger.reason()}")

    def _capture(self) -> Any:
        # Thread-local mode lets other threads, PyTorch's included, keep using CUDA meanwhile.
        mode = cuda.driver().CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        call("cuStreamBeginCapture", self.stream, mode)
        try:
            try:
                self._execute()
            finally:
                graph = self._own("cuStreamEndCapture", "cuGraphDestroy", self.stream)
            return self._own("cuGraphInstantiate", "cuGraphExecDestroy", graph, 0)
        except PanoexportError as error:
            self._logger.errors.clear()
            log.warning("running without a CUDA graph: %s", error)
            return None

    def enqueue(self) -> None:
        if self._graph is None:
            self._execute()
        else:
            call("cuGraphLaunch", self._graph, self.stream)

    def profile(self, runs: int) -> list[tuple[str, float]]:
        trt = self._trt
        totals: Counter[str] = Counter()

        class Profiler(trt.IProfiler):  # type: ignore[name-defined]
            def report_layer_time(self, layer_name: str, ms: float) -> None:
                totals[layer_name] += ms / runs  # type: ignore[assignment]

        # A context of its own, since a profiler cannot be taken off again and makes every run wait.
        with self.compute_lock, self.gpu.current():
            held, profiler = self._held, Profiler()
            context = held.engine.create_execution_context(*[held.config] * (held.config is not None))
            for name, address in self.buffers.items():
                context.set_tensor_address(name, address)
            context.profiler = profiler
            for run in range(runs + 1):
                context.execute_async_v3(self.stream)
                call("cuStreamSynchronize", self.stream)
                if not run:
                    totals.clear()
            del context
        return list(totals.items())
