"""`mask`: finding the camera's rig."""

from pathlib import Path

import click

from .common import PATH, json_option, print_json, print_table


@click.command()
@click.argument("video", type=PATH, nargs=-1, required=True)
@click.option("-o", "--output", type=PATH, default="mask.png", help="The mask to write, for --mask.")
@json_option
def mask(video: tuple[Path, ...], output: Path, as_json: bool) -> None:
    """Find the camera's rig as what never moves in a VIDEO, or a folder of frames, taken while driving and turning."""
    from panoexport.apps.camera_setup import write_mask

    report = write_mask(video, output)
    if as_json:
        print_json(report)
    else:
        hidden = f"{report['hidden']:.1%} of the frame"
        print_table({"Hidden": [hidden], "Mask": [report["file"]], "Preview": [report["preview"]]})


COMMANDS = [mask]
