"""`bench`: latency on this machine."""

import platform
import time
from typing import TYPE_CHECKING, Any

import click

from .common import arch_option, device_option, json_option, open_model, parse_size, print_json, print_table

if TYPE_CHECKING:
    from panoexport.runtime.description import Arch

_PROFILE_RUNS, _PROFILE_ROWS = 5, 25


def measure(
    model: str, device: str, arch: "Arch", size: tuple[int, int] | None, runs: int | None, profile: bool
) -> dict[str, Any]:
    from importlib.metadata import version

    from panoexport.runtime import backends
    from panoexport.runtime.evaluation import timing

    index, on_gpu = backends.gpu_index(device), device != "cpu" and backends.cuda.gpu_count() > 0
    before = backends.cuda.gpu(index).used_bytes() if on_gpu else 0
    started = time.perf_counter()
    with open_model(model, device, arch) as engine:
        load_s, card = time.perf_counter() - started, engine.card
        width, height = size or card.graph_size
        report = {
            "model": model,
            "architecture": card.architecture,
            "precision": card.precision,
            "batch": card.batch,
            "frame": f"{width}x{height}",
            "library": engine.library,
            "device": engine.device,
            "hardware": engine.backend.device_name,
            **timing.measure(engine, timing.sample_frame(engine, (width, height)), runs),
            "load_s": load_s,
            "peak_host_mb": timing.peak_host_bytes() / 1e6,
            "gpu_mb": None if engine.device == "cpu" else (backends.cuda.gpu(index).used_bytes() - before) / 1e6,
            "cuda_driver": backends.cuda.driver_version() if on_gpu else None,
            "python": platform.python_version(),
            "panoexport": version("panoexport"),
        }
        if profile:
            report["profile_ms"] = dict(sorted(engine.backend.profile(_PROFILE_RUNS), key=lambda row: -row[1]))
    return report


@click.command()
@click.argument("models", metavar="MODEL...", nargs=-1, required=True)
@click.option("--runs", type=click.IntRange(1, 10**6), metavar="N", help="Timed runs; by default about 3 s of them.")
@click.option("--frame-size", "size", metavar="WxH", callback=parse_size, help="By default the model's own.")
@click.option("--profile", is_flag=True, help="Also list where the network's time goes.")
@arch_option
@device_option
@json_option
def bench(models: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Time models side by side, each in a fresh process."""
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    from panoexport.runtime import model_files, progress
    from panoexport.runtime.inputs import pictures

    if size := options["size"]:
        pictures.check_frame((size[1], size[0], 3), "uint8")
    for model in models:
        model_files.model_path(model)
    reports = []
    for model in models:
        with progress.step(f"Timing {model}"), ProcessPoolExecutor(1, get_context("spawn")) as process:
            reports.append(process.submit(measure, model, **options).result())
    if as_json:
        print_json(reports)
        return
    names = [name for name in reports[0] if name not in ("model", "profile_ms")]
    print_table({name: [report[name] for report in reports] for name in names}, models)
    for report in reports:
        if layers := report.get("profile_ms"):
            total = sum(layers.values())
            click.echo(f"\n{report['model']}: {len(layers)} entries, {total:.3f} ms")
            rows = {name: [ms, f"{ms / total:.1%}"] for name, ms in list(layers.items())[:_PROFILE_ROWS]}
            print_table(rows, ["ms", "share"])


COMMANDS = [bench]
