"""`demo`: the whole pipeline on the built-in model."""

import importlib.util
import logging
from pathlib import Path

import click

from .bench import bench
from .common import PATH
from .convert import onnx, trt

log = logging.getLogger("panoexport")

#: The height that the first built-in room was rendered from, in metres.
_ROOM_CAMERA_HEIGHT = 1.5


@click.command()
@click.argument("image", type=PATH, required=False)
@click.option("-o", "--output", type=PATH, default="out/demo", help="The folder to write to.")
@click.option("--camera-height", type=float, metavar="M", help="For IMAGE, in metres above the floor.")
@click.pass_context
def demo(ctx: click.Context, image: Path | None, output: Path, camera_height: float | None) -> None:
    """Export, build, predict and benchmark panolite, on IMAGE or on a rendered room."""
    from panoexport.apps.predict import Job, gather
    from panoexport.runtime import Engine, backends, files, read_picture
    from panoexport.runtime.evaluation import checks

    job = Job(output, camera_height=camera_height if image else _ROOM_CAMERA_HEIGHT)
    image = image or checks.ROOMS[0]
    read_picture(image)  # a bad picture should fail before the slow steps
    models = [files.BUILTIN_NAME]
    if all(map(importlib.util.find_spec, ("torch", "onnxscript"))):
        models = [str(output / "panolite.onnx")]
        ctx.invoke(onnx, checkpoint=files.BUILTIN_NAME, output=Path(models[0]))
    else:
        log.info('Skipping the export, which needs pip install "panoexport[export]"')
    if backends.cuda.gpu_count() and backends.trt.installed() and importlib.util.find_spec("polygraphy"):
        models.insert(0, str(output / "panolite.fp16.engine"))
        ctx.invoke(trt, model=models[1], output=Path(models[0]), fp16=True)
    else:
        log.info("Skipping the engine, which needs a GPU and TensorRT")
    with Engine(models[0]) as engine:
        if job.run(engine, gather([str(image)], output)):
            raise SystemExit(1)
    ctx.invoke(bench, models=tuple(models))
    click.echo(f"\nThe pictures are in {output}: open {image.stem}.preview.jpg")


COMMANDS = [demo]
