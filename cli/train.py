"""`train`, `eval` and `render`."""

from pathlib import Path
from typing import Any

import click

from .common import arch_option, device_option, folder_option, json_option, open_model, print_json, print_table

_COUNT = click.IntRange(min=1)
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
@click.option("--batch", type=_COUNT, metavar="N", help="Pictures per step in each process; by default the paper's.")
@click.option("--rate", type=click.FloatRange(0, 1, min_open=True), help="Learning rate; by default the paper's.")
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
    if settings["epochs"] and settings["steps"]:
        raise click.UsageError("choose --epochs or --steps")
    from panoexport import training

    options = {name: value for name in ("height", "dim", "layers") if (value := settings.pop(name)) is not None}
    click.echo(training.train(training.Settings(options=options, **settings), output, device, workers))


@click.command("eval")
@click.argument("model")
@data_option
@click.option("--split", type=click.Choice(["train", "val", "test"]), default="test")
@click.option(
    "--align",
    type=click.Choice(["none", "median", "scale-shift"]),
    help="How depth is fitted to each label; by default the least that the model needs.",
)
@click.option(
    "--shape", type=click.Choice(["free", "manhattan", "cuboid"]), default="free", help="How rooms are fitted."
)
@click.option("--limit", type=_COUNT, metavar="N", help="Score only the first N pictures.")
@arch_option
@device_option
@json_option
def evaluate(
    model: str,
    data: tuple[str, ...],
    split: str,
    limit: int | None,
    arch: str | None,
    device: str,
    as_json: bool,
    **options: Any,
) -> None:
    """Score any form of a model with the papers' metrics."""
    from panoexport import training

    with open_model(model, device, arch) as engine:
        entries, _ = training.entries_for(data, split, engine.card.outputs)
        report = training.evaluate(engine, entries[:limit], **options)
    if as_json:
        print_json(report)
    else:
        print_table({name: [value] for name, value in report.items()})


@click.command()
@folder_option
@click.option("--count", type=click.IntRange(1, 10**7), default=16, metavar="N", help="How many rooms.")
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, help="The first room's seed; each next one adds 1.")
@click.option("--height", type=click.Choice([str(2**n) for n in range(6, 12)]), default="512", help="Rows.")
@click.option("--tilt", type=click.FloatRange(0, 10), default=0.0, metavar="DEG", help="The most that a camera leans.")
@device_option
def render(output: Path, count: int, seed: int, height: str, tilt: float, device: str) -> None:
    """Write synthetic rooms with exact labels, as a folder that `train` and `eval` read."""
    from panoexport import training

    training.write_rooms(output, range(seed, seed + count), int(height), tilt, device)
    click.echo(output)


COMMANDS = [train, evaluate, render]
