"""`onnx`, `trt`, `calibrate` and `verify`: one form of a model to another."""

import logging
import shlex
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .common import (
    PATH,
    arch_option,
    device_option,
    file_option,
    frontend_options,
    json_option,
    network_options,
    open_model,
    print_json,
    print_table,
)

if TYPE_CHECKING:
    from panoexport.runtime.description import Description

log = logging.getLogger("panoexport")


@click.command()
@click.argument("checkpoint", metavar="MODEL")
@click.option("-o", "output", type=PATH, help="The file to write.")
@network_options("--output")
@click.option("--fp16", is_flag=True, help="Half precision, with the fragile steps kept in FP32.")
@click.option("--batch", default=1, metavar="N", help="Pictures per run.")
@frontend_options
def onnx(checkpoint: str, output: Path | None, arch: "Description | None", **options: Any) -> None:
    """Export a checkpoint or convert a plain ONNX file, with a check; or fit an earlier export to a camera."""
    from panoexport import export

    # In every other command --output is -o, so a file's name there means the same here.
    if arch and output is None and (files := [name for name in arch.outputs if name.lower().endswith(".onnx")]):
        output = Path(files[0])
        arch = replace(arch, outputs=[name for name in arch.outputs if name != files[0]])
    path, difference = export.export_onnx(checkpoint, output, arch=arch, **options)
    if difference:
        log.info("It matches its source: %s", difference)
    click.echo(path)


@click.command()
@click.argument("model", required=False)
@file_option
@click.option("--fp16", is_flag=True, help="Build in half precision.")
@click.option("--int8", is_flag=True, help="Build in INT8; an FP32 model needs --images.")
@click.option("--images", type=PATH, help="A folder or a video to calibrate on.")
@frontend_options
@arch_option
@device_option
def trt(
    model: str | None,
    output: Path | None,
    fp16: bool,
    int8: bool,
    images: Path | None,
    arch: "Description | None",
    device: str,
    **frontend: Any,
) -> None:
    """Build a TensorRT engine. MODEL defaults to the folder's one FP32 export."""
    if fp16 and int8:
        raise click.UsageError("choose --fp16 or --int8; an INT8 engine already uses FP16 for the rest")
    if images and not int8:
        raise click.UsageError("--images is only for --int8")
    from panoexport import export
    from panoexport.runtime import backends

    export.choose_product()
    model = model or str(export.names.only_export(Path()))
    if images:
        from panoexport import calibration

        report = calibration.calibrate(model, images, arch=arch, device=device)
        log.info("Wrote %s: %s", report.path, report)
        model = str(report.path)
    precision = "int8" if int8 else "fp16" if fp16 else None
    path, difference = export.build_engine(model, output, precision=precision, arch=arch, device=device, **frontend)
    if difference:
        log.info("It matches the ONNX model: %s", difference)
    if not backends.cuda.gpu_count():
        check = shlex.join(["panoexport", "verify", str(path), "--against", model])
        check += " (and the options that describe the network)" if arch and not images else ""
        log.warning("the engine itself has not been run, as there is no GPU here. On the target, run: %s", check)
    click.echo(path)


@click.command()
@click.argument("model")
@click.argument("images", type=PATH)
@file_option
@click.option(
    "--method", type=click.Choice(["max", "percentile", "entropy"]), default="percentile", help="How ranges are set."
)
@click.option("--max-depth-difference", type=click.FloatRange(0, 1, True), default=0.02, help="Mean relative.")
@click.option("--min-iou", type=click.FloatRange(0, 1, max_open=True), default=0.97, help="Between the layouts.")
@arch_option
@device_option
@json_option
def calibrate(
    model: str,
    images: Path,
    output: Path | None,
    max_depth_difference: float,
    min_iou: float,
    as_json: bool,
    **options: Any,
) -> None:
    """Quantise to INT8 on a folder or a video, within an accuracy budget."""
    from panoexport import calibration
    from panoexport.runtime.evaluation import differences

    budget = differences.Limits(max_depth_difference, min_iou)
    report = calibration.calibrate(model, images, output, budget=budget, **options).to_dict()
    if as_json:
        print_json(report)
    else:
        report["left_out"] = ", ".join(report["left_out"]) or "none"
        print_table({name: [value] for name, value in report.items()})


@click.command()
@click.argument("model")
@click.option("--against", required=True, metavar="MODEL", help="The form to trust.")
@click.option("--images", type=PATH, help="A folder of panoramas, instead of the built-in rooms.")
@arch_option
@device_option
@json_option
def verify(
    model: str, against: str, images: Path | None, arch: "Description | None", device: str, as_json: bool
) -> None:
    """Compare two forms of one model; exit 1 past the tolerance."""
    from panoexport.runtime.evaluation import checks
    from panoexport.runtime.inputs.folders import require_pictures

    paths = require_pictures(images) if images else []
    with open_model(model, device, arch) as tested, open_model(against, device, arch) as reference:
        difference = checks.compare(tested, reference, paths)
    if tested.card.weights != reference.card.weights:
        log.warning("these two were made from different weights")
    if as_json:
        print_json(difference.to_dict())
    else:
        click.echo(f"{'PASS' if difference.passed else 'FAIL'} on {difference.pictures} pictures: {difference}")
    raise SystemExit(0 if difference.passed else 1)


COMMANDS = [onnx, trt, calibrate, verify]
