"""`serve`: a model behind HTTP."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .common import PATH, arch_option, device_option, open_model

if TYPE_CHECKING:
    from panoexport.runtime.description import Arch

log = logging.getLogger("panoexport")

_POSITIVE, _COUNT = click.FloatRange(0, 1e6, min_open=True), click.IntRange(min=1)


@click.command()
@click.argument("model")
@click.option("--host", default="127.0.0.1", help="Any address but the loopback needs PANOEXPORT_TOKEN to be set.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="0 takes any free port.")
@click.option("--lenses", metavar="FILE", help="The calibration of a dual-fisheye camera whose raw frames are sent.")
@click.option("--mask", type=PATH, metavar="FILE", help="A picture that is black over what to ignore in every request.")
@click.option("--workers", type=_COUNT, help="Requests worked on at once. By default one for each core, up to 8.")
@click.option("--queue", type=_COUNT, default=64, help="Requests held at once; any more are refused.")
@click.option("--max-megabytes", type=_POSITIVE, default=64, help="The largest body.")
@click.option("--max-megapixels", type=_POSITIVE, default=80, help="The largest picture.")
@click.option("--upload-seconds", type=_POSITIVE, default=60, help="How long an upload may take, or an answer stall.")
@arch_option
@device_option
def serve(
    model: str,
    host: str,
    port: int,
    lenses: str | None,
    mask: Path | None,
    workers: int | None,
    arch: "Arch",
    device: str,
    **limits: Any,
) -> None:
    """Serve MODEL over HTTP: POST a panorama to /predict, or open the address in a browser."""
    from panoexport.apps.server import access, admission, serving

    token = os.environ.get(access.TOKEN_VARIABLE) or None
    access.check_exposure(host, token)
    workers, threads = serving.plan_threads(model, workers)
    with serving.listen(host, port) as listener, open_model(model, device, arch, threads=threads) as engine:
        log.info("Serving %s with %s on %s; Ctrl-C stops it", engine.card.architecture, engine.library, engine.device)
        serving.serve(engine, listener, admission.Limits(workers, **limits), token, lenses, mask)


COMMANDS = [serve]
