"""Options and output that several commands share."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from panoexport.runtime import Engine

PATH = click.Path(path_type=Path)
arch_option = click.option("--arch", metavar="NAME", help="A checkpoint's architecture, if its keys are ambiguous.")
device_option = click.option("--device", default="auto", metavar="DEVICE", help="auto, cpu or cuda[:N].")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")
file_option = click.option("-o", "--output", type=PATH, help="The file to write.")
folder_option = click.option("-o", "--output", type=PATH, required=True, help="The folder to write to.")


def parse_size(ctx: click.Context, parameter: click.Parameter, text: str | None) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (match := re.fullmatch(r"\s*(\d{1,6})\s*[xX\u00d7]\s*(\d{1,6})\s*", text)):
        raise click.BadParameter(f"expected WxH, such as 3840x1920; got {text!r}")
    return int(match[1]), int(match[2])


def frontend_options(command: Callable[..., None]) -> Callable[..., None]:
    """The fields of `export.Frontend`."""
    options = [
        click.option(
            "--input-size", "frame_size", metavar="WxH", callback=parse_size, help="Resize such frames in the graph."
        ),
        click.option("--level", is_flag=True, help="Level tilted frames in the graph."),
        click.option("--lenses", metavar="FILE", help="Take raw frames from these fisheye lenses, and stitch them."),
        click.option("--bgr", is_flag=True, help="Take frames in OpenCV's channel order."),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def open_model(model: str, device: str = "auto", arch: str | None = None, **options: Any) -> "Engine":
    """An `Engine`, with its `options`, for any form of a model, a checkpoint included."""
    from panoexport.runtime import Engine, model_files

    if not model_files.is_checkpoint(model_files.model_path(model)):
        return Engine(model, device, **options)
    from panoexport import models

    loaded = models.load(model, arch)
    return Engine(models.TorchBackend(loaded.network, loaded.card(), models.choose_device(device)), **options)


def print_json(report: Any) -> None:
    click.echo(json.dumps(report, indent=2))


def print_table(rows: Mapping[str, Sequence[Any]], headers: Sequence[str] = ()) -> None:
    """One line for each label. Cells are shown as they are, never read as markup."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    def cell(value: Any) -> Text:
        if isinstance(value, float):
            return Text(f"{value:.4g}" if abs(value) < 1000 else f"{value:.0f}")
        return Text("-" if value is None else str(value))

    table = Table(box=None, show_header=bool(headers), pad_edge=False)
    for header in ["", *(headers or [""] * max(map(len, rows.values()), default=0))]:
        table.add_column(Text(header), overflow="fold")
    for label, values in rows.items():
        table.add_row(cell(label), *map(cell, values))
    console = Console()
    (console if console.is_terminal else Console(width=200)).print(table)
