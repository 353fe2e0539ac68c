"""Accuracy of a model on the labelled real samples and on the fixed synthetic test rooms.

python benchmarks/accuracy.py SAMPLES [MODEL] [ROOMS]
"""

import sys
from pathlib import Path
from typing import Any

from common import table

from panoexport import training
from panoexport.cli.common import open_model
from panoexport.runtime import Engine
from panoexport.training.data.entries import Entry
from panoexport.training.data.labels import DepthFile

TABLES = (
    ("abs_rel", "abs_rel_horizon", "rmse", "delta_1", "iou_2d", "iou_3d"),
    ("abs_rel_surest", "error_over_expected", "scan_error", "scan_too_far", "scan_moved"),
)


def real_reports(engine: Engine, root: Path) -> dict[str, dict[str, Any]]:
    reports = {}
    for name in ("matterport3d_depth", "matterportlayout", "layoutnet_dataset", "panoannotator"):
        entries = training.entries_for([str(root / name)], "test", engine.card.outputs)
        reports[name] = training.evaluate(engine, entries)
    # This label's unit is not published, so it is scored after median scaling and has no figure in metres.
    unscaled = Entry(
        root / "realsee3d/panoImage_synthesis.jpg", DepthFile(root / "realsee3d/depth_image_synthesis.png")
    )
    report = training.evaluate(engine, [unscaled], align="median")
    reports["realsee3d"] = {key: value for key, value in report.items() if not key.startswith(("rmse", "scan_"))}
    reports["mean of the samples"] = {
        key: sum(values) / len(values)
        for key in ("abs_rel", "abs_rel_horizon", "abs_rel_surest", "iou_2d")
        if (values := [report[key] for report in reports.values() if key in report])
    }
    return reports


def main(samples: str, model: str = "panolite", rooms: str = "200") -> None:
    with open_model(model) as engine:
        reports = real_reports(engine, Path(samples))
        if count := int(rooms):
            entries = training.entries_for(["synthetic"], "test", engine.card.outputs)
            reports[f"{count} synthetic rooms"] = training.evaluate(engine, entries[:count])
    for columns in TABLES:
        rows = [
            (name, *(f"{report[key]:.4f}" if key in report else "" for key in columns))
            for name, report in reports.items()
            if any(key in report for key in columns)
        ]
        table(["Pictures", *columns], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
