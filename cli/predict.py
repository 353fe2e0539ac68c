"""`predict`: pictures, folders, videos and cameras to files."""

from functools import partial
from typing import Any

import click

from .common import PATH, arch_option, device_option, folder_option, open_model


@click.command()
@click.argument("model")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@folder_option
@click.option("--camera-height", type=float, metavar="M", help="Metres from the floor to the camera's lens.")
@click.option("--ceiling-height", type=float, metavar="M", help="Or metres from the floor to the ceiling.")
@click.option(
    "--save",
    metavar="LIST",
    help="Some of npy, png, relative-png, json, panoannotator, ply, glb, svg and preview, which a picture gets by "
    "default, and of scan, cloud, obj, mesh, mesh-obj and dxf. A video gets json and preview by default.",
)
@click.option(
    "--shape", type=click.Choice(["free", "manhattan", "cuboid"]), default="free", help="How rooms are fitted."
)
@click.option(
    "--up",
    default="auto",
    metavar="UP",
    help="auto finds it in each picture. level skips that, and X,Y,Z states it in the camera's frame.",
)
@click.option("--fov", metavar="DEG", help="A cropped picture's field of view: 360, or 360x120.")
@click.option("--mask", type=PATH, metavar="FILE", help="A picture that is black or transparent over what to ignore.")
@click.option("--lenses", metavar="FILE", help="The calibration of a raw dual-fisheye camera.")
@click.option("--smooth/--no-smooth", default=True, help="Steady the scans and the room from frame to frame.")
@click.option("--poses", type=PATH, metavar="FILE", help="A TUM trajectory. Merges the inputs into one map.")
@click.option("--topic", metavar="NAME", help="A bag's image topic, if it has several.")
@click.option("--imu", metavar="NAME", help="A bag's Imu topic to level by.")
@click.option(
    "--workers", type=click.IntRange(1, 4096), metavar="N", help="Pictures at a time. By default, one for each core."
)
@click.option("--ray", metavar="ADDRESS", help="Run the pictures on the Ray cluster at HOST:PORT, or auto.")
@arch_option
@device_option
def predict(
    model: str, inputs: tuple[str, ...], save: str | None, up: str, fov: str | None, arch: Any, **options: Any
) -> None:
    """Depth, layout, 3D files and a preview for each INPUT: a picture, a folder, a video, a ROS bag or camera:N.

    Without a height, results are relative. Repeat a command to redo only what is missing or out of date.
    """
    from panoexport.apps.option_text import parse_fov, parse_up
    from panoexport.apps.predict import Job, gather

    formats = tuple(dict.fromkeys((save or "").replace(",", " ").split()))
    job = Job(formats=formats or None, up=parse_up(up), fov=parse_fov(fov), **options)
    open_engine = partial(open_model, model, job.device, arch, lenses=job.lenses)
    failures = job.run(open_engine, gather(inputs, job.output))
    raise SystemExit(1 if failures else 0)


COMMANDS = [predict]
