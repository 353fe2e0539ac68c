"""Accuracy of a model on the labelled real samples and on the fixed synthetic test set.

python benchmarks/accuracy.py SAMPLES [MODEL]
"""

import sys
from pathlib import Path

from panoexport import training
from panoexport.cli.common import open_model, print_table
from panoexport.training.data.entries import Entry
from panoexport.training.data.labels import DepthFile

SHOWN = "abs_rel", "rmse", "delta_1", "iou_2d", "iou_3d"


def main(samples: str, model: str = "panolite", rooms: str = "200") -> None:
    root, reports = Path(samples), {}
    with open_model(model) as engine:
        for name in ("matterport3d_depth", "matterportlayout", "layoutnet_dataset", "panoannotator"):
            reports[name] = training.evaluate(
                engine, training.entries_for([str(root / name)], "test", engine.card.outputs)[0]
            )
        # This label's unit is not published, so it is scored after median scaling and has no RMSE in metres.
        unscaled = Entry(
            root / "realsee3d/panoImage_synthesis.jpg", DepthFile(root / "realsee3d/depth_image_synthesis.png")
        )
        reports["realsee3d"] = training.evaluate(engine, [unscaled], align="median") | {"rmse": None}
        reports["mean of the samples"] = {
            key: sum(values) / len(values)
            for key in ("abs_rel", "iou_2d")
            if (values := [report[key] for report in reports.values() if key in report])
        }
        entries, _ = training.entries_for(["synthetic"], "test", engine.card.outputs)
        reports[f"{rooms} synthetic rooms"] = training.evaluate(engine, entries[: int(rooms)])
    print_table({name: [report.get(key) for key in SHOWN] for name, report in reports.items()}, SHOWN)


if __name__ == "__main__":
    main(*sys.argv[1:])
