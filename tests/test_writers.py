"""Each format, read back by a library that did not write it."""

import json
from pathlib import Path

import numpy as np
import plyfile
import pytest
import svgelements
import trimesh
from helpers import L_ROOM, from_xz, perfect_scene, postprocess_cases, save_picture
from PIL import Image

from panoexport.runtime import InputError
from panoexport.runtime.geometry import sphere
from panoexport.training.data import labels

#: Each pixel's colour spells its direction.
COMPASS = (127.5 + 127 * sphere.rays(256)).astype(np.uint8)


def direction_of(colours):
    return (np.asarray(colours, float)[..., :3] - 127.5) / 127


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


@pytest.fixture
def scene():
    return perfect_scene(camera_height=1.5, up=sphere.unit_up((0.3, -0.2, 1)))


def test_ply(scene):
    scene.save("room.ply", COMPASS)
    cloud = plyfile.PlyData.read("room.ply")
    points, colours = (
        np.stack([cloud["vertex"][name] for name in names], 1) for names in ("xyz", ("red", "green", "blue"))
    )
    np.testing.assert_array_equal(points, scene.points())
    np.testing.assert_allclose(direction_of(colours), unit(points), atol=0.01)
    assert "metres" in cloud.comments[0]


def test_glb(scene):
    scene.save("room.glb", COMPASS)
    meshes = list(trimesh.load("room.glb", process=False).geometry.values())
    whole = trimesh.Trimesh(**trimesh.triangles.to_kwargs(np.concatenate([mesh.triangles for mesh in meshes])))
    assert whole.is_watertight and whole.volume == pytest.approx(-scene.layout.area * 2.7, rel=1e-4)  # faces inwards
    np.testing.assert_allclose(whole.bounds, 1.5 * np.array([[-1.2, 0, -1], [1.6, 1.8, 3]]), atol=0.03)
    for mesh in meshes:
        colours = trimesh.visual.uv_to_color(
            mesh.visual.uv[mesh.faces].mean(axis=1), mesh.visual.material.baseColorTexture
        )
        from_camera = mesh.triangles_center[:, [2, 0, 1]] - [0, 0, 1.5]
        np.testing.assert_allclose(direction_of(colours), unit(from_camera @ scene.layout.rotation.T), atol=0.05)


def test_svg(scene):
    scene.save("plan.svg")
    elements = list(svgelements.SVG.parse("plan.svg").elements())
    (outline,) = (np.array([(p.x, p.y) for p in each]) for each in elements if isinstance(each, svgelements.Polygon))
    np.testing.assert_allclose(
        outline - outline[0], -100 * (scene.layout.corners - scene.layout.corners[0])[:, ::-1], atol=0.2
    )
    texts = [each.text for each in elements if isinstance(each, svgelements.Text)]
    assert texts[:-1] == [f"{length:.2f} m" for length in scene.layout.wall_lengths]


def test_depth_files(scene):
    scene.depth[0, :2] = np.nan, 70
    scene.save("depth.png")
    scene.save("depth.npy")
    np.testing.assert_array_equal(np.load("depth.npy"), scene.depth)
    stored = np.array(Image.open("depth.png"))
    assert stored[0, :2].tolist() == [0, 0] and np.abs(stored[1:] - 1000 * scene.depth[1:]).max() <= 0.501


def test_panoannotator_matches_the_authors_file(shared):
    result = postprocess_cases("rooms")[0]["results"]["cuboid_dopnet"]
    perfect_scene(from_xz(result["corners_xz"]), 0.7, camera_height=1.6).save("room.panoannotator.json")
    ours, theirs = json.loads(Path("room.panoannotator.json").read_text()), result["json"]
    assert ours.keys() == theirs.keys() and ours["layoutHeight"] == pytest.approx(theirs["layoutHeight"])

    def walls(document):
        points = document["layoutPoints"]["points"]
        rows = [
            [*wall["planeEquation"], *points[wall["pointsIdx"][0]]["xyz"]] for wall in document["layoutWalls"]["walls"]
        ]
        return sorted(rows, key=lambda row: np.round(row[:3]).tolist())

    np.testing.assert_allclose(walls(ours), walls(theirs), atol=0.01)


@pytest.mark.parametrize("name", ["room.json", "room.panoannotator.json"])
def test_json_reads_back_as_a_label(name, scene):
    scene.save(name, shape="manhattan")
    room, _ = labels.json_file(Path(name))
    assert room.ratio == pytest.approx(0.8) and len(room.corners) == 6
    assert np.abs(room.corners[:, None] - L_ROOM).sum(axis=-1).min(axis=0).max() < 0.03


def test_the_preview_draws_the_floor_line_where_it_is(scene):
    scene.save("preview.jpg", np.zeros((256, 512, 3), np.uint8))
    green = np.array(Image.open("preview.jpg"))[..., 1]
    column, row = np.rint(sphere.to_pixels(scene.layout.vertices()[0], 512)).astype(int)
    assert green.shape == (1024, 1024) and (green[row, column % 1024] > 150).all()


@pytest.mark.parametrize("name", ["a.png", "a.glb", "a.svg", "a.panoannotator.json"])
def test_formats_that_promise_metres_refuse_without_them(name):
    with pytest.raises(InputError, match="needs metres"):
        perfect_scene().save(name, COMPASS)
    assert not list(Path().iterdir())


def test_saving_never_replaces_the_picture(scene):
    with pytest.raises(InputError, match="picture itself"):
        scene.save(save_picture("room.jpg", COMPASS), "room.jpg")
