"""ONNX Runtime, on the CPU and on CUDA."""

import contextlib
import io
import json
import logging
import tempfile
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort
import psutil
from numpy.typing import NDArray

from ..card import Card
from ..errors import InputError, PanoexportError, first_line
from . import wheels
from .base import FORK_UNSAFE, Backend, Frame, Outputs, core_count, host_inputs, leak
from .gpu import GpuBackend

log = logging.getLogger("panoexport")

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
VERSION = ort.__version__
LIBRARY = f"ONNX Runtime {VERSION}"
_WORKER = "panoexport-ort"


def session(
    model: Path | bytes, provider: Any = CPU, profile_to: Path | None = None, threads: int | None = None
) -> ort.InferenceSession:
    options = ort.SessionOptions()
    options.log_severity_level = 4  # failures arrive as exceptions
    # By itself it takes every physical core, even those that the process is kept from.
    options.intra_op_num_threads = threads or min(core_count(), psutil.cpu_count(logical=False) or core_count())
    # Idle workers that spin take the cores from decoding and from the application.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # Run Q/DQ pairs as they are written, which is what TensorRT computes, and not as its own integer kernels.
    options.add_session_config_entry("session.disable_quant_qdq", "1")
    if provider == CPU:
        # Its plans hold on to every large buffer. Without them EGformer needs a quarter of the memory.
        options.enable_mem_pattern = options.enable_mem_reuse = False
    if profile_to:
        options.enable_profiling, options.profile_file_prefix = True, str(profile_to)
    try:
        return ort.InferenceSession(model, options, providers=[provider], enable_fallback=False)
    except Exception as error:  # its exceptions share no base class
        name = "the model" if isinstance(model, bytes) else model
        raise InputError(f"ONNX Runtime cannot load {name}: {first_line(error)}") from error


def _profile(path: Path, card: Card, provider: Any, runs: int) -> list[tuple[str, float]]:
    width, height = card.graph_size
    inputs = host_inputs(card, [np.full((height, width, 3), 128, np.uint8)], [np.eye(3)])
    with tempfile.TemporaryDirectory() as folder:
        traced = session(path, provider, Path(folder) / "trace")
        for _ in range(runs + 1):
            traced.run(None, inputs)
        events = json.loads(Path(traced.end_profiling()).read_bytes())
    warm = min(event["ts"] + event["dur"] for event in events if event["name"] == "model_run")
    totals: Counter[str] = Counter()
    for event in events:
        if event["cat"] == "Node" and event["ts"] >= warm:
            totals[event["args"]["op_name"]] += event["dur"]
    return [(name, microseconds / 1000 / runs) for name, microseconds in totals.items()]


class OrtCpu(Backend):
    library = LIBRARY

    def __init__(self, model: Path | bytes, card: Card, threads: int | None = None) -> None:
        self.card, self._model, self._threads = card, model, threads
        self._session: ort.InferenceSession | None = session(model, threads=threads)
        FORK_UNSAFE.add(self)

    def submit(self, frames: Sequence[Frame], rotations: Sequence[NDArray]) -> Callable[[], Outputs]:
        if self._session is None:  # a forked child needs worker threads of its own
            self._session = session(self._model, threads=self._threads)
        running, inputs = self._session, host_inputs(self.card, frames, rotations)
        names, count = list(self.card.outputs), len(frames)
        return lambda: {name: value[:count] for name, value in zip(names, running.run(names, inputs))}

    def abandon(self) -> None:
        leak(self._session)
        self._session = None

    def profile(self, runs: int) -> list[tuple[str, float]]:
        assert isinstance(self._model, Path)
        return _profile(self._model, self.card, CPU, runs)


def load_cuda_libraries() -> None:
    if CUDA not in ort.get_available_providers():
        raise PanoexportError("this build of ONNX Runtime has no CUDA support: install onnxruntime-gpu")
    with contextlib.redirect_stdout(io.StringIO()):  # it prints advice, and stdout is for results
        ort.preload_dlls()


def cuda_provider(index: int, **options: str) -> tuple[str, dict[str, str]]:
    """The CUDA provider on one GPU, with FP32 products computed in FP32 and not in TF32."""
    # Any `device_id` starts a search for a plugin provider, and a warning that there is none. The default is 0.
    device = {"device_id": str(index)} if index else {}
    return CUDA, {"use_tf32": "0", **device, **options}


def _may_capture() -> bool:
    """Whether the caller is the only thread that could be using CUDA.

    ONNX Runtime captures a graph in CUDA's global mode, in which another thread's allocation fails and spoils it.
    """
    return sum(not thread.name.startswith(_WORKER) for thread in threading.enumerate()) == 1


class OrtCuda(GpuBackend):
    library = LIBRARY

    def __init__(self, model: Path | bytes, card: Card, index: int) -> None:
        super().__init__(card, index)
        load_cuda_libraries()
        self._model = model
        # A captured graph belongs to the thread that captured it, so one thread makes every run.
        self._worker = ThreadPoolExecutor(1, _WORKER)
        self.resources.callback(self._worker.shutdown, wait=False)
        try:
            self._worker.submit(self._start, _may_capture()).result()
        except Exception as error:
            self._finalise()
            advice = wheels.driver_problem() or 'its libraries come with `pip install "onnxruntime-gpu[cuda,cudnn]"`'
            raise PanoexportError(f"ONNX Runtime could not start on CUDA ({first_line(error)}); {advice}") from error

    def _start(self, capture: bool) -> None:
        provider = partial(cuda_provider, self.gpu.index, user_compute_stream=str(self.stream))
        try:
            running = session(self._model, provider(enable_cuda_graph=str(int(capture))))
        except InputError as error:
            running = session(self._model, provider())
            log.warning("running without a CUDA graph: %s", error)
        if CUDA not in running.get_providers():
            raise PanoexportError("CUDA or cuDNN did not load")
        with self.gpu.current():
            self.allocate({value.name: tuple(value.shape) for value in (*running.get_inputs(), *running.get_outputs())})
        binding = running.io_binding()
        for name, address in self.buffers.items():
            bind = binding.bind_input if name in self.inputs else binding.bind_output
            bind(name, "cuda", self.gpu.index, self.dtypes[name].type, self.shapes[name], address)
        self._held = [binding, running]
        self.resources.callback(self._held.clear)  # before the buffers and the stream that they use
        for _ in range(2):
            running.run_with_iobinding(binding)

    def enqueue(self) -> None:
        binding, running = self._held
        self._worker.submit(running.run_with_iobinding, binding).result()

    def profile(self, runs: int) -> list[tuple[str, float]]:
        assert isinstance(self._model, Path)
        return _profile(self._model, self.card, cuda_provider(self.gpu.index), runs)
