"""`lenses`: fitting a dual-fisheye camera."""

import logging
from pathlib import Path

import click

from .common import PATH, json_option, print_json, print_table

log = logging.getLogger("panoexport")

#: A seam that is out by more degrees than this shows in the panorama.
_VISIBLE_SEAM_DEG = 1


@click.command()
@click.argument("frames", type=PATH, nargs=-1, required=True)
@click.option("-o", "--output", type=PATH, default="lenses.yaml", help="The camchain to write.")
@click.option(
    "--turn",
    type=click.Choice(["0", "90", "180", "270"]),
    help="Degrees clockwise by which the left circle is turned. By default the room tells.",
)
@json_option
def lenses(frames: tuple[Path, ...], output: Path, turn: str | None, as_json: bool) -> None:
    """Fit a dual-fisheye camera's lenses to its own FRAMES: raw pictures, a folder of them, or a video."""
    from panoexport.apps.camera_setup import write_lenses

    report = write_lenses(frames, output, None if turn is None else int(turn))
    if report["seam_error"] > _VISIBLE_SEAM_DEG:
        log.warning("the seam is a poor fit: give more frames, with nothing within a metre of the camera")
    if as_json:
        print_json(report)
        return
    rows = {
        side: "centre {centre[0]:g}, {centre[1]:g}; radius {radius:g}; {fov:.1f}° across; turned {turn}°".format(**lens)
        for side, lens in zip(("Left lens", "Right lens"), report["lenses"])
    }
    rows["Misalignment"] = "{misalignment:g}° from back to back".format(**report)
    origin = "from the room's edges" if report["k1_measured"] else "assumed: that of a typical lens"
    rows["Distortion"] = f"k1 = {report['k1']:.3f}, {origin}"
    rows["Seam error"] = "median {seam_error:g}°, at most {seam_error_max:g}°, in {seam_sectors} of 36 sectors".format(
        **report
    )
    rows["Lenses"], rows["Preview"] = report["file"], report["preview"]
    print_table({label: [text] for label, text in rows.items()})


COMMANDS = [lenses]
