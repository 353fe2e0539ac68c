"""Whether the NVIDIA driver is new enough for the CUDA wheels that are installed."""

import re
from importlib import metadata

from . import cuda

#: CUDA's major version -> the first driver that runs it.
_FIRST_DRIVER = {12: 525, 13: 580}
#: The last release of onnxruntime-gpu on PyPI that is built for CUDA 12.
_LAST_ORT_FOR_CUDA_12 = 1, 26


def _cuda_major(name: str, version: str) -> int | None:
    """The CUDA version that a package is built for; None if it is not one of those that we load."""
    if tagged := re.fullmatch(r"tensorrt(?:-rtx)?-cu(\d+)", name):
        return int(tagged[1])
    release = tuple(map(int, re.findall(r"\d+", version)[:2]))
    if name == "cuda-bindings":
        return release[0]
    if name == "onnxruntime-gpu":
        return 12 if release <= _LAST_ORT_FOR_CUDA_12 else 13
    return None


def installed() -> dict[str, str]:
    """Versions by normalised name."""
    return {re.sub(r"[-_.]+", "-", each.name or "").lower(): each.version for each in metadata.distributions()}


def driver_problem() -> str | None:
    """One line that says what to change; None if all is well, or if there is no driver to ask."""
    if not cuda.gpu_count():
        return None
    driver = cuda.driver_version()
    supported = int(driver.partition(".")[0])
    needs = {name: _cuda_major(name, version) or 0 for name, version in installed().items()}
    too_new = sorted(name for name, major in needs.items() if major > supported)
    if not too_new:
        return None
    major = max(needs.values())
    update = f"driver {_FIRST_DRIVER[major]} or later" if major in _FIRST_DRIVER else "a newer driver"
    route = ', or uninstall them and pip install "panoexport[cuda12]"' if supported == 12 else ""
    return f"this driver runs CUDA {driver}, but {', '.join(too_new)} need CUDA {major}: install {update}{route}"
