"""`train`, `eval` and `render`."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from .common import PATH, arch_option, device_option, folder_option, json_option, open_model, print_json, print_table

if TYPE_CHECKING:
    from panoexport.runtime.description import Arch


class _Range(click.FloatRange):
    """A range that also refuses NaN, which compares as inside any."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number = super().convert(value, param, ctx)
        return number if not math.isnan(number) else self.fail("nan is not a number", param, ctx)


_COUNT = click.IntRange(min=1)
_SHARE, _MINUTES = _Range(0, 1, min_open=True), _Range(0, 10**6, min_open=True)
data_option = click.option(
    "--data",
    multiple=True,
    required=True,
    metavar="SOURCE",
    help="A dataset's folder, `synthetic`, or `synthetic:N` for a fixed set of N rooms. May be repeated.",
)


@click.command()
@click.argument("arch")
@data_option
@folder_option
@click.option("--init", metavar="START", help="scratch, imagenet or a checkpoint. By default imagenet, if it applies.")
@click.option("--convolutions-only", is_flag=True, help="Take only the convolutions from the --init checkpoint.")
@click.option("--epochs", type=_COUNT, metavar="N", help="By default the paper's.")
@click.option("--steps", type=_COUNT, metavar="N", help="Instead of --epochs.")
@click.option("--minutes", type=_MINUTES, metavar="M", help="Train by the clock, instead of --epochs or --steps.")
@click.option("--batch", type=_COUNT, metavar="N", help="Pictures per step in each process; by default the paper's.")
@click.option("--learning-rate", "--rate", "learning_rate", type=_SHARE, metavar="RATE", help="By default the paper's.")
@click.option("--height", type=int, help="Input rows, for a smaller or larger network.")
@click.option("--dim", type=int, help="Sequence width of dopnet, horizonnet and led2net.")
@click.option("--layers", type=int, help="Attention layers of lgtnet.")
@click.option("--precision", type=click.Choice(["fp32", "bf16", "fp16"]), help="By default mixed on a GPU, else fp32.")
@click.option("--seed", type=click.IntRange(0, 2**32), default=0)
@click.option("--validate-every", type=_COUNT, metavar="N", help="Steps; by default an epoch, within 100 to 2000.")
@click.option("--workers", type=click.IntRange(min=0), metavar="N", help="Loading processes.")
@device_option
def train(output: Path, device: str, workers: int | None, **settings: Any) -> None:
    """Train or fine-tune ARCH. The same command resumes a run that was stopped."""
    if sum(settings[name] is not None for name in ("epochs", "steps", "minutes")) > 1:
        raise click.UsageError("choose --epochs, --steps or --minutes")
    from panoexport import training

    options = {name: value for name in ("height", "dim", "layers") if (value := settings.pop(name)) is not None}
    click.echo(training.train(training.Settings(options=options, **settings), output, device, workers))


@click.command("eval")
@click.argument("model")
@data_option
@click.option("--split", type=click.Choice(["train", "val", "test", "all"]), default="test")
@click.option(
    "--align",
    type=click.Choice(["none", "median", "scale-shift"]),
    help="How depth is fitted to each label; by default the least that the model needs.",
)
@click.option(
    "--shape", type=click.Choice(["free", "manhattan", "cuboid"]), default="free", help="How rooms are fitted."
)
@click.option("--limit", type=_COUNT, metavar="N", help="Score only the first N pictures.")
@click.option(
    "--per-picture",
    type=PATH,
    is_flag=False,
    flag_value="scores.csv",
    metavar="[FILE.csv]",
    help="Write each picture's scores there, by default to scores.csv, and a sheet of the worst beside it.",
)
@arch_option
@device_option
@json_option
def evaluate(
    model: str,
    data: tuple[str, ...],
    split: str,
    limit: int | None,
    arch: "Arch",
    device: str,
    as_json: bool,
    **options: Any,
) -> None:
    """Score any form of a model with the papers' metrics, and score its scan."""
    from panoexport import training

    with open_model(model, device, arch) as engine:
        entries = training.entries_for(data, split, engine.card.outputs, trained_on=engine.card.trained_on)
        report = training.evaluate(engine, entries[:limit], **options)
    if as_json:
        print_json(report)
    else:
        print_table({name: [value] for name, value in report.items()})


@click.command()
@folder_option
@click.option("--count", type=click.IntRange(1, 10**7), metavar="N", help="How many rooms: 16, or 1 with --path.")
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, help="The first room's seed; each next one adds 1.")
@click.option("--height", type=click.Choice([str(2**n) for n in range(6, 12)]), default="512", help="Rows.")
@click.option("--tilt", type=_Range(0, 10), default=0.0, metavar="DEG", help="The most that a camera leans.")
@click.option("--path", is_flag=True, help="Write a video of a robot's drive through each room, with its poses.")
@click.option("--frames", type=click.IntRange(1, 10**5), metavar="N", help="With --path: 100 by default, ten a second.")
@click.option("--camera-height", type=_Range(0.15, 2), metavar="M", help="With --path: by default each room's own.")
@click.option("--figure", is_flag=True, help="With --path: turn on the spot while a person walks up.")
@device_option
def render(
    output: Path, count: int | None, seed: int, height: str, tilt: float, path: bool, device: str, **path_options: Any
) -> None:
    """Write synthetic rooms with exact labels, as a folder that `train` and `eval` read."""
    if path and tilt:
        raise click.UsageError("the camera of a --path is level; leave out --tilt")
    if not path and any(path_options.values()):
        raise click.UsageError("--frames, --camera-height and --figure need --path")
    from panoexport import training

    if path:
        path_options["frames"] = path_options["frames"] or 100
        training.write_paths(output, range(seed, seed + (count or 1)), int(height), device=device, **path_options)
    else:
        training.write_rooms(output, range(seed, seed + (count or 16)), int(height), tilt, device)
    click.echo(output)


COMMANDS = [train, evaluate, render]
