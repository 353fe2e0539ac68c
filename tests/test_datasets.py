"""One known room, written in each dataset's own arrangement and conventions, must read back the same."""

import json
import shutil
from pathlib import Path

import cv2
import numpy as np
import OpenEXR
import pytest
import torch
from helpers import L_ROOM, layout_of, refused, run, save_picture

from panoexport.runtime import Card, InputError
from panoexport.runtime.card import DepthKind
from panoexport.runtime.evaluation import metrics
from panoexport.runtime.geometry import sphere
from panoexport.training import entries_for
from panoexport.training.data import labels, sources
from panoexport.training.data.feed import feed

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


def corner_lines(rows=512):
    x = (np.arctan2(RIGHT, FORWARD) / (2 * np.pi) + 0.5) * 2 * rows - 0.5
    ceiling, floor = ((np.arctan(z / np.hypot(RIGHT, FORWARD)) / np.pi + 0.5) * rows - 0.5 for z in (-0.8, 1))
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


def panoannotator(shift=0):
    order = [3, 0, 5, 1, 4, 2]  # the walls, not the list of points, give the order
    across = np.arctan2(RIGHT + shift, FORWARD) / (2 * np.pi) + 0.5
    points = [
        {"xyz": [1.6 * (RIGHT[n] + shift), 0.1 * n, -1.6 * FORWARD[n]], "coords": [across[n], 0.5]} for n in order
    ]
    walls = [{"pointsIdx": [order.index(n), order.index((n + 1) % 6)]} for n in range(6)]
    return {
        "cameraHeight": 1.6,
        "layoutHeight": 2.88,
        "layoutPoints": {"points": points},
        "layoutWalls": {"walls": walls},
    }


def matterportlayout():
    for split in ("train", "val", "test"):
        picture(f"data/image/house_{split}.png")
        write(f"data/label/house_{split}.json", panoannotator())
        write(f"data/split/{split}.txt", f"\ufeffhouse {split}\r\n\r\n")


def matterportlayout_as_published():
    for split in ("train", "val", "test"):
        picture(f"data/panoramas/house_{split}.jpg")
        write(f"data/label_data/house_{split}_label.json", panoannotator())
        write(f"data/data_list/mp3d_{split}.txt", f"house {split}\r\n")


def own_label(scale=1, **changes):
    return {
        "camera_height": 1.5 * scale,
        "layout": {"corners": (1.5 * scale * L_ROOM).tolist(), "height": 2.7 * scale},
    } | changes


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
    matterportlayout_as_published: "l",
    panocontext: "l",
    zind: "l",
    plain: "dl",
}


@pytest.mark.parametrize("make", HAS)
def test_each_arrangement_reads_back(make):
    make()
    assert sources.recognise(Path("data"))[0].lower().startswith(make.__name__.split("_")[0])
    splits = [entries_for(["data"], split, CARD.outputs) for split in ("train", "val", "test")]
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
    data = sources.TrainingData(["other", "synthetic:5", "data"], ["depth"], first_source="Structured3D")
    assert (len(data.entries), data.first_stage_count) == (7, 1) and "scene_00000" in str(data.entries[0].image)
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
        ("a.json", "{", "not valid JSON"),
        ("a.json", own_label(layout={"corners": [[1, 1], [2, 1], [2, 2]], "height": 2}), "camera is outside"),
        ("a.json", own_label(camera_height=None), "needs a camera_height"),
        ("a.json", own_label(camera_height="1,5"), "a positive number"),
        ("a.json", own_label(100), "camera_height is 150"),
        ("a.json", own_label(100, camera_height=1.5), "farthest corner"),
        ("a.json", json.dumps(panoannotator()).replace('"coords": [0.', '"coords": [-0.'), "trusts `xyz`"),
        ("a.depth.exr", 100 * DEPTH, "over 30 m away"),
        ("a.depth.exr", 1000 * DEPTH, "over 30 m away"),
        ("a.depth-mm.png", 100 * DEPTH, "within 0.8 m"),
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


def test_depth_in_another_unit_than_the_camera_height_is_refused():
    picture("data/a.png")
    write("data/a.json", own_label())
    write("data/a.depth-mm.png", 4000 * DEPTH)
    assert "floor is 6.0" in refused("eval", "panolite", "--data", "data")


@pytest.mark.parametrize("picture_rows", [256, 480, 560, 640, 1024])
@pytest.mark.parametrize("own_pixels", [False, True])
def test_corners_are_read_in_the_pixels_that_they_were_measured_in(picture_rows, own_pixels):
    save_picture("data/a.png", np.full((picture_rows, 2 * picture_rows, 3), 99, np.uint8))
    rounded = np.loadtxt(corner_lines(picture_rows if own_pixels else 512).splitlines()).round()
    np.savetxt("data/a.txt", rounded, "%d")
    sample = entries_for(["data"], "test", CARD.outputs)[0].load(CARD)
    assert metrics.iou(layout_of(sample.corners, sample.ratio), layout_of(L_ROOM))["iou_3d"] > 0.96


@pytest.mark.parametrize(
    "names",
    [
        ("Train", "Val", "Test"),
        ("training", "validation", "testing"),
        ("set/a/train", "set/a/valid", "set/b/test"),
        ("train_images/rooms", "val-set/rooms", "testset/rooms"),
    ],
)
def test_split_folders_are_recognised_however_they_are_named(names):
    for name in (*names, "Training room"):
        picture(f"data/{name}/a.png")
        write(f"data/{name}/a.txt", corner_lines())
    found = [entries_for(["data"], split, CARD.outputs) for split in ("train", "val", "test")]
    folders = [[str(entry.image.parent.relative_to("data")) for entry in entries] for entries in found]
    assert folders == [[names[0], "Training room"], [names[1]], [names[2]]]


@pytest.mark.parametrize(("contents", "cause"), [("", "no panoramas"), ("The test set\nhouse test\n", "line 1")])
def test_a_broken_list_is_named(contents, cause):
    matterportlayout_as_published()
    write("data/data_list/mp3d_test.txt", contents)
    line = refused("eval", "panolite", "--data", "data")
    assert "mp3d_test.txt" in line and cause in line


def test_a_result_of_predict_is_not_taken_for_the_label():
    picture("data/a.png")
    write("data/a.txt", corner_lines())
    write("data/a.json", own_label(weights="sha256:0"))
    (entry,) = entries_for(["data"], "test", CARD.outputs)
    assert (entry.room, entry.camera_height) == (Path("data/a.txt"), None)


def test_depth_that_predict_wrote_is_not_taken_for_a_label(rooms, room):
    shutil.copytree(rooms, "data")
    save_picture("data/more/unlabelled.png", room)
    run("predict", "panolite", "data/more", "-o", "data/more", "--camera-height", 1.5, "--save", "npy,png")
    assert Path("data/more/unlabelled.depth-mm.png").exists()
    scored = {entry.image.name for entry in entries_for(["data"], "test", CARD.outputs)}
    assert len(scored) == 12 and "unlabelled.png" not in scored


def test_structured3ds_errata_are_honoured():
    structured3d()
    for scene in ("scene_00001", "scene_00002", "scene_01155"):
        shutil.copytree("data/Structured3D/scene_00000", f"data/Structured3D/{scene}")
    write("data/Structured3D/metadata/errata.txt", "# invalid scene\nscene_00001\n# layout\r\nscene_00002_room_7\r\n")
    entries = entries_for(["data"], "train", CARD.outputs)
    found = {entry.image.parents[4].name: (bool(entry.depth), bool(entry.room)) for entry in entries}
    assert found == {"scene_00000": (True, True), "scene_00002": (True, False)}


def test_a_matterportlayout_room_with_the_camera_outside_is_scored_but_not_learned_from():
    matterportlayout_as_published()
    write("data/label_data/house_test_label.json", panoannotator(shift=2))
    report = json.loads(run("eval", "panolite", "--data", "data", "--json").stdout)
    assert report["layout_pictures"] == 1 and 0 < report["iou_2d"] < 1 and np.isfinite(report["pixel_error"])
    entries = entries_for(["data"], "all", CARD.outputs)
    ((sample,),) = feed(entries, [[2]], CARD, torch.device("cpu"), skip_broken=True)
    assert sample.name.endswith("house_train.jpg")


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
