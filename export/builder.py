"""One TensorRT build, through Polygraphy, for TensorRT 10.3 to 11 and TensorRT-RTX alike.

Precision is written into the graph and the network is strongly typed, so no builder flag chooses it.
"""

import hashlib
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Any

from panoexport.runtime import PanoexportError, backends, files, progress
from panoexport.runtime.errors import first_line

from .graphs import Graph

RTX = "tensorrt_rtx"
_ANY_GPU = "any RTX GPU from Ampere on"


def choose_product() -> str:
    """The installed TensorRT. With both, `POLYGRAPHY_USE_TENSORRT_RTX=1` or having no GPU picks RTX."""
    installed = backends.trt.installed()
    if not installed:
        raise PanoexportError(
            'building an engine needs TensorRT: pip install "panoexport[tensorrt-rtx]" (or "panoexport[tensorrt]")'
        )
    has_gpu = backends.cuda.gpu_count() > 0
    if RTX in installed and (os.environ.get("POLYGRAPHY_USE_TENSORRT_RTX") == "1" or not has_gpu):
        return RTX
    if not has_gpu:
        raise PanoexportError('TensorRT builds only on a GPU; without one, pip install "panoexport[tensorrt-rtx]"')
    return installed[0]


def _monitor(trt: Any, bars: Any, cancelled: threading.Event) -> Any:
    tasks = {}

    class Monitor(trt.IProgressMonitor):  # type: ignore[name-defined]
        def phase_start(self, phase_name: str, parent_phase: str | None, num_steps: int) -> None:
            tasks[phase_name] = bars.add_task(phase_name, total=num_steps)

        def step_complete(self, phase_name: str, step: int) -> bool:
            if phase_name in tasks:
                bars.update(tasks[phase_name], completed=step + 1)
            return not cancelled.is_set()

        def phase_finish(self, phase_name: str) -> None:
            if phase_name in tasks:
                bars.remove_task(tasks.pop(phase_name))

    return Monitor()


def _timing_cache(product: str, version: str, gpu: str | None) -> str | None:
    """Where Polygraphy keeps kernel timings between builds; None if there are none, or nowhere to write them."""
    if product == RTX:  # it times no kernels while it builds; the runtime caches them at an engine's first start
        return None
    key = hashlib.sha256(f"{product} {version} {gpu}".encode()).hexdigest()[:32]
    with suppress(OSError):
        files.cache_dir().mkdir(parents=True, exist_ok=True)
    return str(files.cache_dir() / f"{key}.timings") if os.access(files.cache_dir(), os.W_OK) else None


def build_plan(graph: Graph, product: str, gpu: backends.cuda.Gpu | None) -> bytes:
    """A plain TensorRT plan, whose network's name is the card."""
    trt, logger = backends.trt.load(product), backends.trt.logger(product)
    if product != RTX and tuple(map(int, trt.__version__.split(".")[:2])) < (10, 3):
        raise PanoexportError(f"TensorRT 10.3 or later is needed; this is {trt.__version__}")
    from polygraphy import config as settings

    settings.USE_TENSORRT_RTX = product == RTX  # read when the next imports first run
    from polygraphy.backend import trt as polygraphy
    from polygraphy.exception import PolygraphyException
    from polygraphy.logger import G_LOGGER

    polygraphy.util.TRT_LOGGER = logger
    graph = graph.for_tensorrt()
    built_with = {**graph.card.built_with, product: trt.__version__}
    card = replace(graph.card, built_with=built_with, gpu=gpu.name if gpu else _ANY_GPU)
    timings = _timing_cache(product, trt.__version__, card.gpu)
    cancelled = threading.Event()

    def build(monitor: Any) -> bytes:
        with gpu.current() if gpu else nullcontext():
            builder, network, parser = polygraphy.network_from_onnx_bytes(graph.to_bytes(), strongly_typed=True)
            network.name = card.to_json()
            config = polygraphy.create_config(builder, network, load_timing_cache=timings)
            # TF32 rounds the inputs of FP32 products as FP16 would, which only an FP32 engine cannot afford.
            set_or_clear = config.clear_flag if card.precision == "fp32" else config.set_flag
            set_or_clear(trt.BuilderFlag.TF32)
            config.progress_monitor = monitor
            if product == RTX and gpu:
                config.num_compute_capabilities = 1
                config.set_compute_capability(trt.ComputeCapability.CURRENT, 0)
            plan = polygraphy.engine_bytes_from_network((builder, network, parser), config, save_timing_cache=timings)
            return bytes(plan)

    logger.errors.clear()
    # On its own thread, so that Ctrl-C reaches this one and can ask TensorRT to stop.
    with G_LOGGER.verbosity(G_LOGGER.CRITICAL + 1), progress.bars() as bars, ThreadPoolExecutor(1) as worker:
        try:
            return worker.submit(build, _monitor(trt, bars, cancelled)).result()
        except (PolygraphyException, TypeError) as error:  # pybind raises TypeError if a builder cannot start
            reason = logger.reason() if logger.errors else first_line(error)
            name = backends.trt.PRODUCTS[product]
            raise PanoexportError(f"{name} {trt.__version__} could not build the engine: {reason}") from error
        finally:
            cancelled.set()
