"""What a calibration cost, and what it gained."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from panoexport import export
from panoexport.runtime import Engine, PanoexportError, backends, progress
from panoexport.runtime.evaluation import differences, timing

#: INT8 that is not at least this much faster is not worth its error.
_WORTHWHILE = 1.1


@dataclass(frozen=True)
class Report:
    path: Path
    method: str
    pictures: int
    held_out: int
    difference: differences.Difference
    int8_share: float
    left_out: list[str]
    sizes_mb: dict[str, float]
    speed: dict[str, Any]

    def to_dict(self) -> dict[str, Any]:
        differences = {name: value for name, value in self.difference.to_dict().items() if name != "pictures"}
        return {
            "path": str(self.path),
            "method": self.method,
            "calibration_pictures": self.pictures,
            "held_out_pictures": self.held_out,
            **differences,
            "int8_share": self.int8_share,
            "left_out": self.left_out,
            **{f"{name}_mb": size for name, size in self.sizes_mb.items()},
            **self.speed,
        }

    def __str__(self) -> str:
        return f"{self.int8_share:.0%} of the multiply-adds in INT8, {self.difference}; speed: {self.speed['speed']}"


def verdict(fp16_ms: float, int8_ms: float) -> dict[str, Any]:
    gain = fp16_ms / int8_ms
    words = "INT8 pays" if gain >= _WORTHWHILE else "INT8 does not pay on this GPU, so use FP16"
    return {"fp16_ms": fp16_ms, "int8_ms": int8_ms, "speed": f"{words} ({gain:.2f} times FP16's speed)"}


def compare_speed(fp16: export.Graph, int8: export.Graph, device: str) -> dict[str, Any]:
    """Build and time both engines, if this machine can."""
    latencies, reason = [], "it needs a GPU and TensorRT"
    if device != "cpu" and backends.cuda.gpu_count() and backends.trt.installed():
        try:
            with progress.step("Timing the INT8 and FP16 engines"), tempfile.TemporaryDirectory() as folder:
                for graph in (int8, fp16):
                    export.write_engine(graph, path := Path(folder) / "timed.engine", device)
                    with Engine(path, device) as engine:
                        latencies.append(float(np.median(timing.times_ms(engine.backend.replay))))
            return verdict(*reversed(latencies))
        except PanoexportError as error:
            reason = str(error)
    return {"fp16_ms": None, "int8_ms": None, "speed": f"not measured ({reason})"}
