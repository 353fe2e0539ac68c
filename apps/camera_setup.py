"""The work behind `lenses` and `mask`: each reads a camera's own frames, and writes one file and its preview."""

import itertools
import math
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from panoexport.runtime import Engine, InputError, Picture, files
from panoexport.runtime.inputs import camchains, circles, projections
from panoexport.runtime.inputs.fitting.footage import sample_frames
from panoexport.runtime.inputs.fitting.lens_fit import LensFit, fit_lenses
from panoexport.runtime.inputs.fitting.pair import stand_upright
from panoexport.runtime.inputs.fitting.rig import find_rig
from panoexport.runtime.inputs.lenses import BACK_TO_BACK, Lenses
from panoexport.runtime.inputs.resizing import resize

_FRAMES_FOR_LENSES, _FRAMES_FOR_MASK = 8, 60
_PREVIEW_WIDTH = 1536
_RED = 255, 40, 40


def write_lenses(sources: Sequence[Path], output: Path, turn: int | None = None) -> dict[str, Any]:
    """Fit a dual-fisheye camera, write its camchain and a preview, and return a report.

    Args:
        turn: the degrees clockwise by which the left circle is turned. By default the room tells.
    """
    preview = _check_outputs(output, (".yaml", ".yml"))
    frames = list(sample_frames(sources, _FRAMES_FOR_LENSES))
    fit = fit_lenses(frames, str(sources[0]))
    shown = frames[len(frames) // 2]
    lenses = stand_upright(fit.lenses, _find_turn(frames, fit.lenses) if turn is None else turn)

    _write_signed(preview, _encode(".jpg", _draw_lenses(shown, fit, lenses)))
    _write_signed(output, camchains.to_yaml(lenses).encode())
    return {
        "file": str(output),
        "preview": str(preview),
        "frames": len(frames),
        "lenses": [
            {
                "centre": [round(circle.column, 1), round(circle.row, 1)],
                "radius": round(circle.radius, 1),
                "fov": lens.fov,
                "turn": lens.turn,
            }
            for circle, lens in zip(fit.circles, lenses.lenses)
        ],
        "misalignment": _degrees_of(np.array(lenses.lenses[1].rotation) @ BACK_TO_BACK),
        "k1": lenses.lenses[0].optics.distortion_coeffs[0],
        "k1_measured": fit.measured_distortion,
        "seam_error": round(float(np.median(fit.seam_errors)), 2),
        "seam_error_max": round(float(fit.seam_errors.max()), 2),
        "seam_sectors": len(fit.seam_errors),
    }


def write_mask(sources: Sequence[Path], output: Path) -> dict[str, Any]:
    """Find a moving camera's rig, write its mask and a preview, and return a report."""
    preview = _check_outputs(output, (".png",))
    name = str(sources[0])
    seen, mean = find_rig(_as_measured(sample_frames(sources, _FRAMES_FOR_MASK), name), name)
    tinted = np.where(seen[..., None], mean, mean // 2 + np.array(_RED, np.uint8) // 2)
    _write_signed(preview, _encode(".jpg", tinted))
    _write_signed(output, _encode(".png", seen.astype(np.uint8) * 255))
    return {"file": str(output), "preview": str(preview), "hidden": round(1 - float(seen.mean()), 4)}


def _as_measured(frames: Iterator[NDArray], name: str) -> Iterator[NDArray]:
    """What a mask lies over: a raw frame as it is, but one eye of a stereo pair, and a cubemap's panorama."""
    projection = None
    for frame in frames:
        small = projections.thumbnail(frame)
        if small.std() < projections.CLEAR_CONTRAST:  # a fade, or a dark spell
            continue
        if projection is None:
            is_raw = circles.is_dual_fisheye(frame, small)
            projection = projections.Projection() if is_raw else projections.recognise(frame, name, fov=(360, 180))
        yield projection.unpack(frame)


def _find_turn(frames: Sequence[NDArray], lenses: Lenses) -> int:
    """The quarter turn that brings the first lens nearest to upright.

    The seam is the same for all four, so each is stitched and votes for where it finds up. The engine leans
    towards taking a frame as it comes, and asking all four ways cancels that.
    """
    votes = np.zeros(4)
    with Engine("panolite", "cpu") as engine:
        for frame, quarters in itertools.product(frames[::3], range(4)):
            scene = engine(Picture(frame, lenses=stand_upright(lenses, 90 * quarters)))
            _, left, top = scene.up
            if math.hypot(left, top) > 0.5:  # otherwise the lenses look up and down, and any turn will do
                further = round(math.atan2(-left, top) / (math.pi / 2))
                votes[(quarters + further) % 4] += 1 if scene.usable else 0.3
    return 90 * int(votes.argmax())


def _degrees_of(rotation: NDArray) -> float:
    return round(math.degrees(np.linalg.norm(cv2.Rodrigues(rotation)[0])), 2)


def _draw_lenses(frame: NDArray, fit: LensFit, lenses: Lenses) -> NDArray:
    """The raw frame with its circles, above the panorama with a tick at each end of each seam."""
    scale = _PREVIEW_WIDTH / frame.shape[1]
    raw = resize(frame, (_PREVIEW_WIDTH, round(len(frame) * scale))).copy()
    for circle in fit.circles:
        centre = round(circle.column * scale), round(circle.row * scale)
        cv2.circle(raw, centre, round(circle.radius * scale), _RED, 1, cv2.LINE_AA)
        cv2.drawMarker(raw, centre, _RED)
    panorama = lenses.stitch(frame, (_PREVIEW_WIDTH, _PREVIEW_WIDTH // 2))
    for column in (_PREVIEW_WIDTH // 4, _PREVIEW_WIDTH * 3 // 4):
        panorama[:20, column - 1 : column + 1] = panorama[-20:, column - 1 : column + 1] = _RED
    return np.vstack([raw, panorama])


def _encode(suffix: str, pixels: NDArray) -> bytes:
    return cv2.imencode(suffix, pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR))[1].tobytes()


def _check_outputs(output: Path, suffixes: Sequence[str]) -> Path:
    """The preview's path. Either file may be replaced only if it is ours, and nobody has edited it since."""
    if output.suffix.lower() not in suffixes:
        raise InputError(f"{output} must end in {suffixes[0]}")
    preview = output.with_suffix(".preview.jpg")
    for path in (output, preview):
        if path.exists():
            data = files.existing(path).read_bytes()
            if data != _signed(data[: -len(_signed(b""))]):
                raise InputError(f"{path} was written or edited by someone else: move it, or choose another -o")
    return preview


def _signed(data: bytes) -> bytes:
    """With a last line that YAML takes for a comment, and that readers of JPEG and PNG never reach."""
    return data + b"# Written by panoexport, checksum %08x\n" % zlib.crc32(data)


def _write_signed(path: Path, data: bytes) -> None:
    files.write_bytes(path, _signed(data))
