"""The published datasets in their native folders. Each reader gives None for a folder that is not its own."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from panoexport.runtime.inputs.folders import find_pictures

from . import labels
from .entries import Entry, naming_errors
from .labels import DepthFile
from .splits import UNSPLIT, Splits, grouped, split_of

#: The scenes that Structured3D's `metadata/errata.txt` calls invalid.
_INVALID_SCENES = {"scene_01155", "scene_01192", "scene_01714", "scene_01816", "scene_01852", "scene_03398"}


def _structured3d_errata(root: Path) -> set[str]:
    """Names such as `scene_01155`, or `scene_00010_room_846619` for a room whose layout is wrong.

    The list is in the dataset's repository and not in its archives, so a folder may lack it.
    """
    listed = set(_INVALID_SCENES)
    for folder in (root, root / "metadata", root.parent, root.parent / "metadata"):
        if (path := folder / "errata.txt").is_file():
            with naming_errors(path):
                listed.update(re.findall(r"^[^#\w]*(scene_\d+(?:_room_\d+)?)", labels.text(path), re.MULTILINE))
    return listed


def structured3d(root: Path) -> Splits | None:
    if not (images := sorted(root.glob("scene_[0-9]*/2D_rendering/*/panorama/full/rgb_rawlight.png"))):
        return None
    errata, listed = _structured3d_errata(root), []
    for image in images:
        scene, room = image.parents[4].name, image.parents[2].name
        if scene in errata:
            continue
        depth, layout = image.with_name("depth.png"), image.parents[1] / "layout.txt"
        has_layout = layout.exists() and f"{scene}_room_{room}" not in errata
        number = int(scene.removeprefix("scene_"))
        split = "train" if number < 3000 else "val" if number < 3250 else "test"
        entry = Entry(image, DepthFile(depth) if depth.exists() else None, layout if has_layout else None)
        listed.append((split, entry))
    return grouped(listed)


def pano3d(root: Path) -> Splits | None:
    def entry(image: Path) -> Entry:
        depth = image.with_name(image.name.replace("emission", "depth")).with_suffix(".exr")
        return Entry(image, DepthFile(depth, farthest=8))

    folder = root / "M3D_high" if (root / "M3D_high").is_dir() else root
    if not (images := sorted(folder.glob("*/*_emission_center_0.png"))):
        return None
    listed = []
    for path in sorted([*root.glob("*.y*ml"), *root.glob("splits/*.y*ml")]):
        if split := re.search("train|val|test", path.stem.lower()):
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


def _listed_panoramas(path: Path) -> list[str]:
    """`SCAN_PANORAMA` for each line of `SCAN PANORAMA`."""
    names = []
    with naming_errors(path):
        for number, line in enumerate(labels.text(path).splitlines(), start=1):
            words = re.findall(r'[^\s,;"]+', line)
            if len(words) > 2 or not all(re.fullmatch(r"\w+", word, re.ASCII) for word in words):
                raise ValueError(f"line {number} should be `SCAN PANORAMA`, not {line[:60]!r}")
            if words:
                names.append("_".join(words))
        if not names:
            raise ValueError("it lists no panoramas")
    return list(dict.fromkeys(names))


def matterport_layout(root: Path) -> Splits | None:
    """As published, with the panoramas anywhere in the folder; or as LGT-Net's authors rearranged it."""
    published = (root / "data_list").is_dir()
    if not (published or all((root / name).is_dir() for name in ("image", "label", "split"))):
        return None
    list_name = "data_list/mp3d_{}.txt" if published else "split/{}.txt"
    lists = {split: path for split in ("train", "val", "test") if (path := root / list_name.format(split)).exists()}
    if not lists:
        return None
    rooms = {path.stem.removesuffix("_label"): path for path in root.rglob("*.json")}
    images = {path.stem: path for path in find_pictures(root)}
    listed = []
    for split, path in lists.items():
        for name in _listed_panoramas(path):
            # A missing file gets the name that it should have, for the error that loading it will give.
            image = images.get(name, root / "image" / f"{name}.png")
            room = rooms.get(name, root / (f"label_data/{name}_label.json" if published else f"label/{name}.json"))
            listed.append((split, Entry(image, room=room)))
    return grouped(listed)


def panocontext(root: Path) -> Splits | None:
    """Also the layout half of Stanford2D3D, and other sets in HorizonNet's arrangement."""
    label_folders = sorted([*root.glob("label_cor/"), *root.glob("*/label_cor/")])
    return grouped(
        (split_of(image, root), Entry(image, room=folder / f"{image.stem}.txt"))
        for folder in label_folders
        for image in find_pictures(folder.with_name("img"))
    )


def _zind_panoramas(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """The number and the description of each panorama of one house."""
    for floor in json.loads(labels.text(path))["merger"].values():
        for complete_room in floor.values():
            for partial_room in complete_room.values():
                for name, panorama in partial_room.items():
                    yield name.split("_")[-1], panorama


def zind(root: Path) -> Splits | None:
    """Simple rooms with a valid plan and the camera inside, as the layout papers use."""
    partition, shapes = root / "zind_partition.json", root / "room_shape_simplicity_labels.json"
    if not partition.exists():
        return None
    with naming_errors(shapes):
        keys = [key.split("_") for key, is_simple in json.loads(labels.text(shapes)).items() if is_simple]
        simple = {(words[0], words[-1]) for words in keys}  # a house, and a panorama's number
    with naming_errors(partition):
        houses = [(split, house) for split, names in json.loads(labels.text(partition)).items() for house in names]
    listed = []
    for split, house in houses:
        if not (path := root / house / "zind_data.json").exists():
            continue
        with naming_errors(path):
            for number, panorama in _zind_panoramas(path):
                if (house, number) in simple and "layout_raw" in panorama:
                    with suppress(ValueError):
                        room = labels.zind_room(panorama)
                        listed.append((split, Entry(root / house / panorama["image_path"], room=room)))
    return grouped(listed)


READERS: dict[str, Callable[[Path], Splits | None]] = {
    "Structured3D": structured3d,
    "Pano3D": pano3d,
    "Stanford2D3D": stanford2d3d,
    "MatterportLayout": matterport_layout,
    "PanoContext": panocontext,
    "ZInD": zind,
}
