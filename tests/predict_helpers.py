"""What the tests of `predict` share."""

import csv
import json
from pathlib import Path

import numpy as np
from helpers import run, save_picture


def predict(*arguments, code=0):
    return run("predict", "panolite", *arguments, code=code)


def names(folder):
    """The files that a user sees."""
    inside = (path.relative_to(folder) for path in Path(folder).rglob("*") if path.is_file())
    return {str(path) for path in inside if path.parts[0] != ".panoexport"}


def contents(folder):
    return {name: Path(folder, name).read_bytes() for name in names(folder)}


def identities(folder):
    """What changes when a file is written again, even with the same contents."""
    statuses = {name: Path(folder, name).stat() for name in names(folder) - {"results.csv"}}
    return {name: (status.st_ino, status.st_mtime_ns) for name, status in statuses.items()}


def record(path):
    return json.loads(Path(path).read_text())


def table(folder):
    with open(Path(folder, "results.csv"), encoding="utf-8-sig", newline="") as file:
        return {row["source"]: row for row in csv.DictReader(file)}


def album(room, count, folder="in"):
    """Small pictures of one room, each facing another way."""
    return [save_picture(f"{folder}/{n:03d}.jpg", np.roll(room[::2, ::2], 5 * n, axis=1)) for n in range(count)]
