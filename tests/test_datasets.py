"""One known room, written in each dataset's own arrangement and conventions, must read back the same."""

import json
from pathlib import Path

import cv2
import numpy as np
import OpenEXR
import pytest
from helpers import L_ROOM, layout_of, refused, run, save_picture

from panoexport.runtime import Card, InputError
from panoexport.runtime.card import DepthKind
from panoexport.runtime.evaluation import metrics
from panoexport.runtime.geometry import sphere
from panoexport.training import entries_for
from panoexport.training.data import labels, sources

DEPTH = 1.5 * layout_of(L_ROOM).depth(128)
CARD = Card("", (256, 128), "area", {"depth": DepthKind.CAMERA_HEIGHTS.value, "horizon": ""}, "")
RIGHT, FORWARD = -L_ROOM[:, 1], L_ROOM[:, 0]


def write(path, contents):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(contents, str | dict):
        path.write_text(contents if isinstance(contents, str) else json.dumps(contents))
    elif path.suffix == ".exr":
        OpenEXR.File({}, {"RGB": np.dstack([contents] * 3)}).write(str(path))
    else:
        cv2.imwrite(str(path), contents.round().astype(np.uint16))
    return path


def picture(path):
    save_picture(path, np.full((128, 256, 3), 99, np.uint8))


def corner_lines():
    x = (np.arctan2(RIGHT, FORWARD) / (2 * np.pi) + 0.5) * 1024 - 0.5
    ceiling, floor = ((np.arctan(z / np.hypot(RIGHT, FORWARD)) / np.pi + 0.5) * 512 - 0.5 for z in (-0.8, 1))
    return "".join(f"{a:.2f} {b:.2f}\n{a:.2f} {c:.2f}\n" for a, b, c in zip(x, ceiling, floor))


def structured3d():
    for scene in (0, 3000, 3250):
        folder = f"data/Structured3D/scene_{scene:05d}/2D_rendering/7/panorama"
        picture(f"{folder}/full/rgb_rawlight.png")
        write(f"{folder}/full/depth.png", 1000 * DEPTH)
        write(f"{folder}/layout.txt", corner_lines())


def pano3d():
    for split in ("train", "val", "test"):
        picture(f"data/M3D_high/{split}/0_spherical_1_emission_center_0.png")
        write(f"data/M3D_high/{split}/0_spherical_1_depth_center_0.exr", DEPTH)
        write(f"data/splits/M3D_v1_{split}.yaml", f"{split}:\n- 0_spherical_1_emission_center_0.png\n")


def stanford2d3d():
    for area in ("1", "2", "5a"):
        picture(f"data/area_{area}/pano/rgb/camera_{area}_domain_rgb.png")
        write(f"data/area_{area}/pano/depth/camera_{area}_domain_depth.png", 512 * DEPTH)


def matterportlayout():
    order = [3, 0, 5, 1, 4, 2]  # the walls, not the list of points, give the order
    points = [{"xyz": [1.6 * RIGHT[n], 0, -1.6 * FORWARD[n]]} for n in order]
    walls = [{"pointsIdx": [order.index(n), order.index((n + 1) % 6)]} for n in range(6)]
    for split in ("train", "val", "test"):
        picture(f"data/image/house_{split}.png")
        label = {
            "cameraHeight": 1.6,
            "layoutHeight": 2.88,
            "layoutPoints": {"points": points},
            "layoutWalls": {"walls": walls},
        }
        write(f"data/label/house_{split}.json", label)
        write(f"data/split/{split}.txt", f"\ufeffhouse {split}\r\n\r\n")


def panocontext():
    for split in ("train", "valid", "test"):
        picture(f"data/{split}/img/pano_a.png")
        write(f"data/{split}/label_cor/pano_a.txt", corner_lines())


def zind():
    vertices = np.stack([-RIGHT, FORWARD], axis=1)
    simple = {}
    for house in "012":
        panos = {}
        for n, shift in enumerate((0, 0, 9)):  # a simple room, a complex one, and a camera outside its room
            layout = {"vertices": (vertices + shift).tolist()}
            panos[f"pano_{n}"] = {
                "image_path": f"panos/{n}.jpg",
                "layout_raw": layout,
                "camera_height": 1,
                "ceiling_height": 1.8,
            }
            simple[f"{house}_floor_01_partial_room_01_pano_{n}"] = n != 1
            picture(f"data/{house}/panos/{n}.jpg")
        write(
            f"data/{house}/zind_data.json", {"merger": {"floor_01": {"complete_room_01": {"partial_room_01": panos}}}}
        )
    write("data/room_shape_simplicity_labels.json", simple)
    write("data/zind_partition.json", {"train": ["0"], "val": ["1"], "test": ["2"]})


def plain():
    for split in ("train", "val", "test"):
        picture(f"data/{split}/Küche.JPG")
        np.save(f"data/{split}/Küche.depth.npy", DEPTH)
        write(f"data/{split}/Küche.txt", corner_lines())


HAS = {
    structured3d: "dl",
    pano3d: "d",
    stanford2d3d: "d",
    matterportlayout: "l",
    panocontext: "l",
    zind: "l",
    plain: "dl",
}


@pytest.mark.parametrize("make", HAS)
def test_each_arrangement_reads_back(make):
    make()
    assert sources.recognise(Path("data"))[0].lower().startswith(make.__name__)
    splits = [entries_for(["data"], split, CARD.outputs)[0] for split in ("train", "val", "test")]
    assert len({entry.image for (entry,) in splits}) == 3
    sample = splits[0][0].load(CARD)
    assert (sample.depth is not None, sample.corners is not None) == ("d" in HAS[make], "l" in HAS[make])
    if sample.depth is not None:
        assert np.nanmax(np.abs(sample.depth[0].numpy() - DEPTH)) < 2e-3
        assert sample.camera_height == pytest.approx(1.5, rel=0.01)
    if sample.corners is not None:
        layout = layout_of(sample.corners, sample.ratio)
        assert layout.area > 0 and metrics.iou(layout, layout_of(L_ROOM))["iou_3d"] > 0.999


def test_several_sources_with_structured3d_first():
    pano3d()
    Path("data").rename("other")
    structured3d()
    entries, early = entries_for(["other", "synthetic:5", "data"], "train", ["depth"], "Structured3D")
    assert (len(entries), early) == (7, 1) and "scene_00000" in str(entries[0].image)
    with pytest.raises(InputError, match="no layout labels"):
        entries_for(["other"], "train", ["horizon"])


def test_corner_files_read_the_same_however_they_were_saved():
    clean = labels.corner_file(write("clean.txt", corner_lines()))
    text = "\ufeff\r\n" + corner_lines().replace("\n", "0 \r\n\r\n").replace(" ", "\t")
    saved = labels.corner_file(write("saved.txt", text.rstrip()))
    assert saved.ratio == clean.ratio and (saved.corners == clean.corners).all()


@pytest.mark.parametrize(
    ("name", "contents", "cause"),
    [
        ("a.txt", "1 2\nx y\n", "line 2"),
        ("a.txt", corner_lines() + "5 5\n", "13 points"),
        ("a.txt", corner_lines() + "1500 100\n1500 900\n", "1024x512"),
        ("a.json", "{", "Expecting"),
        ("a.json", {"layout": {"corners": [[1, 1], [2, 1], [2, 2]], "height": 2}}, "camera is outside"),
        ("a.depth-mm.png", "junk", "decoded"),
        ("a.depth-mm.png", np.zeros((8, 16)), "no valid depth"),
        ("a.depth.exr", "junk", "broken"),
    ],
)
def test_a_broken_sample_is_named(name, contents, cause):
    picture("data/a.png")
    write(f"data/{name}", contents)
    line = refused("eval", "panolite", "--data", "data")
    assert name in line and cause in line


def test_an_unrecognised_folder_says_what_is_expected():
    picture("data/a.png")
    assert "NAME.depth-mm.png" in refused("eval", "panolite", "--data", "data")
    assert "no such folder" in refused("train", "panolite", "--data", "synthetik", "-o", "run")


def test_real_corner_labels_land_on_their_own_pixels(samples):
    for path in samples.glob("*/*/label_cor/*.txt"):
        room = labels.corner_file(path)
        floor = np.stack(sphere.to_pixels(layout_of(room.corners, room.ratio).vertices()[0], 512), axis=1)
        np.testing.assert_allclose(sorted(floor.tolist()), sorted(np.loadtxt(path)[1::2].tolist()), atol=1e-6)


def test_the_built_in_model_beats_a_blind_guess_by_far_on_real_samples(samples):
    folders = "matterport3d_depth", "matterportlayout", "layoutnet_dataset", "panoannotator"
    report = json.loads(run("eval", "panolite", "--json", *(f"--data={samples / name}" for name in folders)).stdout)
    assert (report["depth_pictures"], report["layout_pictures"]) == (1, 3) and "camera height" in report["alignment"]
    assert report["abs_rel"] < 0.13 and report["iou_2d"] > 0.8 and report["corner_error"] < 3


def test_eval_scores_every_form_alike(exported, rooms):
    reports = [
        json.loads(run("eval", model, "--data", rooms, "--limit", 2, "--json").stdout) for model in exported("egformer")
    ]
    assert [report["alignment"] for report in reports] == ["scale-shift"] * 2
    for name in ("abs_rel", "sq_rel", "rmse", "delta_1"):
        assert reports[0][name] == pytest.approx(reports[1][name], rel=1e-2)
