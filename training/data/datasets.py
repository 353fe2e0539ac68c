"""The published datasets in their native folders. Each reader gives None for a folder that is not its own."""

import json
import re
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import yaml

from panoexport.runtime.inputs.folders import find_pictures

from . import labels
from .entries import Entry, naming_errors
from .labels import DepthFile

#: Entries by "train", "val" or "test"; or under `UNSPLIT` where the folder does not say.
Splits = dict[str, list[Entry]]
UNSPLIT = "all"
SPLIT_FOLDERS = {"train": "train", "val": "val", "valid": "val", "validation": "val", "test": "test"}


def grouped(pairs: Iterable[tuple[str, Entry]]) -> Splits | None:
    splits = defaultdict(list)
    for split, entry in pairs:
        splits[split].append(entry)
    return dict(splits) or None


def hold_out(entries: list[Entry]) -> tuple[list[Entry], list[Entry]]:
    """Nine tenths to train on and a tenth to validate on, chosen by name. A lone picture serves as both."""
    ranked = sorted(entries, key=lambda entry: zlib.crc32(f"{entry.image.parent.name}/{entry.image.name}".encode()))
    count = max(1, len(ranked) // 10)
    return ranked[count:] or ranked, ranked[:count]


def structured3d(root: Path) -> Splits | None:
    def describe(image: Path) -> tuple[str, Entry]:
        scene = int(image.parents[4].name.removeprefix("scene_"))
        depth, layout = image.with_name("depth.png"), image.parents[1] / "layout.txt"
        entry = Entry(image, DepthFile(depth) if depth.exists() else None, layout if layout.exists() else None)
        return "train" if scene < 3000 else "val" if scene < 3250 else "test", entry

    return grouped(map(describe, sorted(root.glob("scene_[0-9]*/2D_rendering/*/panorama/full/rgb_rawlight.png"))))


def pano3d(root: Path) -> Splits | None:
    def entry(image: Path) -> Entry:
        depth = image.with_name(image.name.replace("emission", "depth")).with_suffix(".exr")
        return Entry(image, DepthFile(depth, farthest=8))

    folder = root / "M3D_high" if (root / "M3D_high").is_dir() else root
    if not (images := sorted(folder.glob("*/*_emission_center_0.png"))):
        return None
    listed = []
    for path in sorted([*root.glob("*.y*ml"), *root.glob("splits/*.y*ml")]):
        if split := re.search("train|val|test", path.stem):
            with naming_errors(path):
                try:
                    buildings = yaml.safe_load(labels.text(path))
                except yaml.YAMLError as error:
                    raise ValueError(error) from error
                listed += [
                    (split[0], entry(folder / str(building) / name))
                    for building, names in buildings.items()
                    if (folder / str(building)).is_dir()  # it comes in parts
                    for name in names
                ]
    return grouped(listed or ((UNSPLIT, entry(image)) for image in images))


def stanford2d3d(root: Path) -> Splits | None:
    def describe(image: Path) -> tuple[str, Entry]:
        depth = image.parents[1] / "depth" / image.name.replace("_rgb.png", "_depth.png")
        entry = Entry(image, DepthFile(depth, png_unit=1 / 512, farthest=10, pole_share=76 / 512))
        return "test" if image.parents[2].name.startswith("area_5") else "train", entry

    return grouped(map(describe, sorted(root.glob("area_*/pano/rgb/*_rgb.png"))))


def matterport_layout(root: Path) -> Splits | None:
    if not all((root / name).is_dir() for name in ("image", "label", "split")):
        return None
    listed = []
    for split in ("train", "val", "test"):
        if (path := root / "split" / f"{split}.txt").exists():
            with naming_errors(path):
                names = ["_".join(line.split()) for line in labels.text(path).splitlines() if line.strip()]
            listed += [(split, Entry(root / "image" / f"{n}.png", room=root / "label" / f"{n}.json")) for n in names]
    return grouped(listed)


def panocontext(root: Path) -> Splits | None:
    """Also the layout half of Stanford2D3D, and other sets in HorizonNet's arrangement."""
    folders = {root / name: split for name, split in SPLIT_FOLDERS.items()} | {root: UNSPLIT}
    return grouped(
        (split, Entry(image, room=folder / "label_cor" / f"{image.stem}.txt"))
        for folder, split in folders.items()
        if (folder / "label_cor").is_dir()
        for image in find_pictures(folder / "img")
    )


def zind(root: Path) -> Splits | None:
    """Simple rooms with a valid plan and the camera inside, as the layout papers use."""
    partition, shapes = root / "zind_partition.json", root / "room_shape_simplicity_labels.json"
    if not partition.exists():
        return None
    with naming_errors(shapes):
        simple = {
            (key.split("_")[0], key.split("_")[-1]) for key, yes in json.loads(labels.text(shapes)).items() if yes
        }
    with naming_errors(partition):
        houses = [(split, house) for split, names in json.loads(labels.text(partition)).items() for house in names]
    listed = []
    for split, house in houses:
        if (path := root / house / "zind_data.json").exists():
            with naming_errors(path):
                nodes = list(json.loads(labels.text(path))["merger"].values())
                for _ in ("complete rooms", "partial rooms"):
                    nodes = [child for node in nodes for child in node.values()]
                for name, pano in (item for node in nodes for item in node.items()):
                    if (house, name.split("_")[-1]) in simple and "layout_raw" in pano:
                        with suppress(ValueError):
                            listed.append(
                                (split, Entry(root / house / pano["image_path"], room=labels.zind_room(pano)))
                            )
    return grouped(listed)


READERS: dict[str, Callable[[Path], Splits | None]] = {
    "Structured3D": structured3d,
    "Pano3D": pano3d,
    "Stanford2D3D": stanford2d3d,
    "MatterportLayout": matterport_layout,
    "PanoContext": panocontext,
    "ZInD": zind,
}
