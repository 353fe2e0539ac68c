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

#: The start of the parameters' names that `network_options` collects.
_NETWORK = "network_"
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


def _network_option(field: str, *flags: str, metavar: str, text: str, **settings: Any) -> Callable[..., Any]:
    return click.option(*flags, f"{_NETWORK}{field}", metavar=metavar, help=text, **settings)


def network_options(*output_flags: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """The fields of a `Description`, which the command gets as one `arch`; that is None if none was given."""
    options = [
        _network_option("arch", "--arch", metavar="NAME", text="FILE.py:NAME, package.module:NAME or a built-in name."),
        _network_option(
            "options", "--arch-options", metavar="JSON", text="The arguments of --arch.", callback=_parse_json_object
        ),
        _network_option("key", "--key", metavar="NAME", text="Which weights, if the checkpoint has several sets."),
        _network_option("size", "--size", metavar="WxH", text="Your network's input size.", callback=parse_size),
        _network_option("resize", "--resize", metavar="FILTER", text="Your network's filter; area unless given."),
        _network_option(
            "normalize", "--normalize", metavar="HOW", text="Your network's: none, imagenet, or M,M,M,SD,SD,SD."
        ),
        _network_option(
            "depth", "--depth", metavar="KIND", text="Your network's: metres, camera-heights, relative or inverse."
        ),
        _network_option(
            "outputs",
            *output_flags,
            "--network-output",
            metavar="NAME",
            text="Which of your network's outputs: NAME, INDEX or MEANING=NAME.",
            multiple=True,
        ),
    ]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @functools.wraps(command)
        def with_description(*arguments: Any, **values: Any) -> None:
            from panoexport.runtime.description import Description

            fields = {key.removeprefix(_NETWORK): values.pop(key) for key in list(values) if key.startswith(_NETWORK)}
            stated = {field: value for field, value in fields.items() if value}
            command(*arguments, arch=Description(**stated) if stated else None, **values)

        for option in reversed(options):
            option(with_description)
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
