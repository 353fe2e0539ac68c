"""What each range method costs a model, with every candidate layer in INT8 and then within the default budget.

python benchmarks/int8.py IMAGES [MODEL [METHOD ...]]
"""

import json
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

from common import command, table


def rows(images: str, model: str = "panolite", *methods: str) -> Iterator[list[Any]]:
    for method in methods or ("max", "percentile", "entropy"):
        for budget, limits in (("none", ("--max-depth-difference", 1, "--min-iou", 0)), ("default", ())):
            with tempfile.TemporaryDirectory() as folder:
                done = command(
                    "calibrate", model, images, "-o", f"{folder}/m.onnx", "--method", method, "--json", *limits
                )
            report = json.loads(done.stdout)
            shown = {"int8_share": ".1%", "depth_difference": ".2%", "layout_iou": ".4f"}
            figures = [format(report[key], style) if key in report else "" for key, style in shown.items()]
            yield [method, budget, *figures, done.seconds, done.peak_mb, report["fp16_ms"], report["int8_ms"]]


if __name__ == "__main__":
    headers = "Method", "Budget", "INT8 share", "Depth difference", "Layout IoU", "Seconds", "Peak, MB"
    table([*headers, "FP16, ms", "INT8, ms"], rows(*sys.argv[1:]))
