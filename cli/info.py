"""`info`: a model's card, or what this machine can run."""

import platform
from typing import TYPE_CHECKING, Any

import click

from .common import arch_option, json_option, print_json, print_table

if TYPE_CHECKING:
    from panoexport.runtime.description import Arch


def _machine() -> dict[str, Any]:
    from importlib.metadata import PackageNotFoundError, version

    import cv2

    from panoexport.runtime import backends, files
    from panoexport.runtime.backends import ort

    def installed(name: str) -> str | None:
        try:
            return version(name)
        except PackageNotFoundError:
            return None

    cuda, trt = backends.cuda, backends.trt
    gpus = [cuda.gpu(index).name for index in range(cuda.gpu_count())]
    products = [f"{trt.PRODUCTS[name]} {trt.load(name).__version__}" for name in trt.installed()]
    can_build = installed("polygraphy") and products and (gpus or "tensorrt_rtx" in trt.installed())
    problem = backends.wheels.driver_problem()
    return {
        "panoexport": installed("panoexport"),
        "python": platform.python_version(),
        "gpus": gpus,
        "cuda_driver": cuda.driver_version() if gpus else None,
        "driver_problem": problem,
        "onnxruntime": ort.VERSION,
        "tensorrt": products,
        "opencv": cv2.__version__,
        "gstreamer": cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER),
        "torch": installed("torch"),
        "can_export": bool(installed("torch") and installed("onnxscript")),
        "can_build_engines": bool(can_build),
        "can_run_engines": bool(products and gpus and not problem),
        "cache": str(files.cache_dir()),
    }


def _card(model: str, arch: "Arch") -> dict[str, Any]:
    from panoexport.runtime import model_files

    path = model_files.model_path(model)
    if not model_files.is_checkpoint(path):
        return model_files.read_card(path).to_dict()
    from panoexport import models

    return models.load(path, arch).card().to_dict()


def _lines(value: Any) -> Any:
    if isinstance(value, dict):
        return "\n".join(f"{name}: {item}" for name, item in value.items()) or None
    if isinstance(value, list | tuple):
        return ("x" if isinstance(value, tuple) else ", ").join(map(str, value)) or None
    return value


@click.command()
@click.argument("model", required=False)
@arch_option
@json_option
def info(model: str | None, arch: "Arch", as_json: bool) -> None:
    """Show a model's card, or what this machine can run."""
    report = _card(model, arch) if model else _machine()
    if as_json:
        print_json(report)
    else:
        print_table({name: [_lines(value)] for name, value in report.items() if name != "trained_on"})


COMMANDS = [info]
