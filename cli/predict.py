"""`predict`: pictures, folders, videos and cameras to files."""

import re
from pathlib import Path
from typing import Any

import click

from .common import arch_option, device_option, folder_option, open_model


def _numbers(text: str, counts: tuple[int, ...], example: str) -> tuple[float, ...]:
    try:
        numbers = tuple(map(float, re.split(r"[,x\s]+", text.strip("()[] "))))
    except ValueError:
        numbers = ()
    if len(numbers) not in counts:
        raise click.BadParameter(f"expected {example}; got {text!r}")
    return numbers


def _parse_up(ctx: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    if text in (None, "auto"):
        return text
    return (0, 0, 1) if text == "level" else _numbers(str(text), (3,), "auto, level or X,Y,Z")


def _parse_fov(ctx: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    numbers = _numbers(text, (1, 2), "degrees across, or ACROSSxDOWN") if text else ()
    return numbers[0] if len(numbers) == 1 else numbers or None


@click.command()
@click.argument("model")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@folder_option
@click.option(
    "--camera-height", type=float, metavar="M", help="Metres above the floor. Without it, results are relative."
)
@click.option(
    "--up",
    callback=_parse_up,
    metavar="UP",
    help="auto, level or X,Y,Z. By default photographs use their pose tags or else auto, and video is level.",
)
@click.option("--fov", callback=_parse_fov, metavar="DEG", help="A cropped picture's field of view: 360, or 360x120.")
@click.option(
    "--shape", type=click.Choice(["free", "manhattan", "cuboid"]), default="free", help="How rooms are fitted."
)
@click.option(
    "--save",
    metavar="LIST",
    help="Some of npy, png, relative-png, json, panoannotator, ply, glb, svg, preview. "
    "By default all that apply to a picture, and json and preview for video.",
)
@arch_option
@device_option
def predict(
    model: str, inputs: tuple[str, ...], output: Path, save: str | None, arch: str | None, device: str, **options: Any
) -> None:
    """Depth, layout, 3D files and a preview for each INPUT: a picture, a folder, a video or camera:N."""
    from panoexport.apps.predict import Job, gather

    job = Job(output, tuple(save.replace(",", " ").split()) if save else None, **options)
    sources = gather(inputs, output)
    with open_model(model, device, arch) as engine:
        failures = job.run(engine, sources)
    raise SystemExit(1 if failures else 0)


COMMANDS = [predict]
