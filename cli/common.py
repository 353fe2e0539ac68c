"""Options and output that several commands share."""

import functools
import json
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from panoexport.runtime import Engine
    from panoexport.runtime.description import Arch

PATH = click.Path(path_type=Path)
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


def _parse_json_object(ctx: click.Context, parameter: click.Parameter, text: str | None) -> dict[str, Any]:
    try:
        options = json.loads(text or "{}")
    except ValueError:
        options = None
    if not isinstance(options, dict):
        raise click.BadParameter(f"""expected a JSON object, such as '{{"layers": 50}}'; got {text!r}""")
    return options


def network_options(*output_flags: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """`--arch` and the options that describe a network. The command gets them as one `arch`, or None."""
    options = {
        "arch": (["--arch"], "NAME", "A checkpoint's network: FILE.py:NAME, package.module:NAME or a built-in name."),
        "options": (["--arch-options"], "JSON", "Your network: the arguments of --arch."),
        "key": (["--key"], "NAME", "Which weights, if the checkpoint has several sets."),
        "size": (["--size"], "WxH", "Your network: the size that it takes."),
        "resize": (["--resize"], "FILTER", "Your network: the filter that it was trained with; area unless given."),
        "normalize": (["--normalize"], "HOW", "Your network: none, imagenet, or R,G,B means and R,G,B deviations."),
        "depth": (["--depth"], "KIND", "Your network: metres, camera-heights, relative or inverse."),
        "outputs": ([*output_flags, "--network-output"], "NAME", "Your network: the output's name or index."),
    }
    settings: dict[str, dict[str, Any]] = {
        "options": {"callback": _parse_json_object},
        "size": {"callback": parse_size},
        "outputs": {"multiple": True},
    }

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def with_description(*arguments: Any, **values: Any) -> None:
            from panoexport.runtime.description import Description

            stated = {name: value for name in options if (value := values.pop(f"network_{name}"))}
            command(*arguments, arch=Description(**stated) if stated else None, **values)

        for name, (flags, metavar, text) in reversed(options.items()):
            click.option(*flags, f"network_{name}", metavar=metavar, help=text, **settings.get(name, {}))(
                with_description
            )
        return with_description

    return decorate


arch_option = network_options()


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


def open_model(model: str, device: str = "auto", arch: "Arch" = None, **options: Any) -> "Engine":
    """An `Engine`, with its `options`, for any form of a model, a checkpoint and a plain ONNX file included."""
    from panoexport.runtime import Engine, model_files
    from panoexport.runtime.description import Description

    path, description = model_files.model_path(model), Description.of(arch)
    kind = model_files.kind_of(path)
    if kind is model_files.Kind.CHECKPOINT:
        from panoexport import models

        loaded = models.load(model, description)
        return Engine(models.TorchBackend(loaded.network, loaded.card(), models.choose_device(device)), **options)
    if kind is model_files.Kind.PLAIN_ONNX and arch and device in ("auto", "cpu"):
        from panoexport import export

        return Engine(export.PlainModel(path, description), **options)
    description.require_agreement(model_files.read_card(path), model)
    return Engine(model, device, **options)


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
