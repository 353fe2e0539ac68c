"""`eval --per-picture`: a table of every picture's scores, and a sheet that shows the worst of them."""

import heapq
from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from panoexport.runtime import InputError, Picture, Scene, endings, files, progress
from panoexport.runtime.evaluation import metrics
from panoexport.runtime.writers import preview
from panoexport.runtime.writers.prediction import Prediction, jpeg_bytes
from panoexport.runtime.writers.table import write_csv

from .data.samples import Sample

_FIRST_COLUMNS = "picture", "overall_error"
_WORST, _ACROSS = 8, 4
_TILE_WIDTH, _CAPTION_HEIGHT, _CAPTION_LETTERS = 512, 26, 48


def _tile(sample: Sample, scene: Scene, error: float, shape: str) -> NDArray:
    """[H, _TILE_WIDTH, 3] RGB: a caption over the picture's preview."""
    drawn = preview.draw(Prediction(scene, Picture(sample.pixels()), shape))
    scale = _TILE_WIDTH / drawn.shape[1]
    drawn = cv2.resize(drawn, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    caption = np.zeros((_CAPTION_HEIGHT, _TILE_WIDTH, 3), np.uint8)
    text = f"{error:.3f}  {progress.printable(sample.name)[-_CAPTION_LETTERS:]}"
    cv2.putText(caption, text, (6, 18), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255), 1, cv2.LINE_AA)
    return np.concatenate([caption, drawn])


class PerPicture:
    """Collects scores, and holds on to only the worst pictures. It refuses at once to replace a stranger's file."""

    def __init__(self, table: Path) -> None:
        if table.suffix.lower() != ".csv":
            raise InputError(f"--per-picture takes the name of a .csv file, not {table}")
        self.table = table
        self.sheet = table.with_name(f"{table.stem}.worst{endings.RESULTS['preview']}")
        taken = next((path for path in (self.table, self.sheet) if path.exists()), None)
        if taken and not self._wrote_table():
            raise InputError(f"{taken} exists, and `eval` did not write it; choose another name")
        self.rows: list[tuple[str, float, Mapping[str, float]]] = []
        self.worst: list[tuple[float, int, Sample, Scene]] = []  # a heap, with the least bad first

    def _wrote_table(self) -> bool:
        if not self.table.is_file():
            return False
        with self.table.open(encoding="utf-8-sig", errors="replace") as file:
            return file.readline(100).startswith(",".join(f'"{name}"' for name in _FIRST_COLUMNS))

    def add(self, sample: Sample, scene: Scene, scores: Mapping[str, float]) -> None:
        error = metrics.overall_error(scores)
        self.rows.append((sample.name, error, scores))
        heapq.heappush(self.worst, (error, len(self.rows), sample, scene))
        if len(self.worst) > _WORST:
            heapq.heappop(self.worst)

    def write(self, shape: str) -> None:
        """Both files, with the worst picture first."""
        names = list(dict.fromkeys(name for _, _, scores in self.rows for name in scores))
        worst_first = sorted(self.rows, key=lambda row: -row[1])
        cells = ([picture, error, *map(scores.get, names)] for picture, error, scores in worst_first)
        write_csv(self.table, [*_FIRST_COLUMNS, *names], cells)

        tiles = [_tile(sample, scene, error, shape) for error, _, sample, scene in sorted(self.worst, reverse=True)]
        across = min(_ACROSS, len(tiles))
        tiles += [np.zeros_like(tiles[0])] * (-len(tiles) % across)
        rows = [np.hstack(tiles[start : start + across]) for start in range(0, len(tiles), across)]
        files.write_bytes(self.sheet, jpeg_bytes(np.vstack(rows)))
        progress.log.info("Wrote %s and %s", self.table, self.sheet)
