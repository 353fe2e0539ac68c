"""Each format, read back by a library that did not write it."""

import csv
import io
import itertools
import json
import zipfile
from pathlib import Path

import cv2
import ezdxf
import numpy as np
import plyfile
import pytest
import shapely
import svgelements
import trimesh
from helpers import L_ROOM, from_xz, layout_of, perfect_scene, postprocess_cases, save_picture
from matplotlib.textpath import TextPath
from PIL import Image

from panoexport.runtime import InputError, Picture, endings, writers
from panoexport.runtime.geometry import sphere, surfaces
from panoexport.runtime.geometry.corners import fit_corners
from panoexport.runtime.writers import plan, table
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
    np.testing.assert_allclose(direction_of(colours), unit(points), atol=0.015)  # one pixel of COMPASS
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


def test_obj_is_the_same_room_as_glb(scene):
    scene.save("my room.obj", COMPASS)
    scene.save("room.glb", COMPASS)
    from_obj, from_glb = (trimesh.load(name, process=False) for name in ("my room.obj", "room.glb"))
    assert len(from_obj.geometry) == 3 and from_obj.area == pytest.approx(from_glb.area, rel=1e-4)
    for mesh in from_obj.geometry.values():
        colours = trimesh.visual.uv_to_color(mesh.visual.uv[mesh.faces].mean(axis=1), mesh.visual.material.image)
        from_camera = mesh.triangles_center[:, [2, 0, 1]] - [0, 0, 1.5]
        np.testing.assert_allclose(direction_of(colours), unit(from_camera @ scene.layout.rotation.T), atol=0.05)
    assert all(path.name.endswith(endings.ALL) for path in Path().iterdir())

    archive = zipfile.ZipFile(io.BytesIO(writers.encode("obj", writers.Prediction(scene, Picture(COMPASS)))))
    assert archive.read("room.obj").count(b"mtllib room.obj.mtl") == 1 and len(archive.namelist()) == 5
    with pytest.raises(InputError, match="rename"):
        scene.save("a\nmtllib b.obj", COMPASS)


def room_with_a_pillar():
    """A box in metres, with a pillar at 1.5 m whose edges are smeared as a network's are."""
    scene = perfect_scene(np.array([[-2.0, -2], [3, -2], [3, 2], [-2, 2]]), height=128, camera_height=1.5)
    depth = scene.depth
    depth[40:88, 120:136] = 1.5
    depth[34:94, 114:142] = np.exp(cv2.GaussianBlur(np.log(depth), (0, 0), 0.8))[34:94, 114:142]
    depth[:, 20:30] = np.nan
    return scene


def distance_to_box_or_pillar(points):
    to_box = np.abs(points[:, None] - [[-3, -3, -1.5], [4.5, 3, 1.2]]).min(axis=(1, 2))
    return np.minimum(to_box, np.abs(np.linalg.norm(points, axis=1) - 1.5))


@pytest.mark.parametrize("name", ["room.mesh.glb", "room.mesh.obj"])
def test_the_depth_mesh_is_cut_at_depth_edges(name):
    scene = room_with_a_pillar()
    scene.save(name, COMPASS)
    mesh = trimesh.load(name, process=False, force="mesh")
    centres, normals = mesh.triangles_center[:, [2, 0, 1]], mesh.face_normals[:, [2, 0, 1]]
    assert distance_to_box_or_pillar(scene.points()).max() > 1 > 0.15 > distance_to_box_or_pillar(centres).max()
    facing = -(normals * unit(centres)).sum(axis=1)
    solid_angle = (facing * mesh.area_faces / (centres**2).sum(axis=1)).sum()
    assert facing.min() >= 0 and 0.93 < solid_angle / (4 * np.pi) < 1 - 10 / 256
    material = mesh.visual.material
    texture = material.image if name.endswith("obj") else material.baseColorTexture
    colours = trimesh.visual.uv_to_color(mesh.visual.uv[mesh.faces].mean(axis=1), texture)
    np.testing.assert_allclose(direction_of(colours), unit(centres), atol=0.05)


def test_the_dense_cloud_has_normals_and_no_smear():
    room_with_a_pillar().save("room.cloud.ply", COMPASS)
    cloud = plyfile.PlyData.read("room.cloud.ply")["vertex"]
    points, normals, colours = (
        np.stack([cloud[name] for name in names], 1) for names in ("xyz", ("nx", "ny", "nz"), ("red", "green", "blue"))
    )
    assert 0.93 < len(points) / (256 * 512) < 1 - 10 / 256
    assert distance_to_box_or_pillar(points).max() < 0.15 and np.median(distance_to_box_or_pillar(points)) < 0.001
    np.testing.assert_allclose(direction_of(colours), unit(points), atol=0.01)
    open_floor = (points[:, 2] < -1.49) & (np.abs(points[:, :2]).max(axis=1) < 1.8)
    assert normals[open_floor, 2].min() > 0.999 and ((normals * points).sum(axis=1) < 0).all()


def test_a_floor_seen_at_a_grazing_angle_stays_whole():
    hall = layout_of(np.array([[-12.0, -12], [12, -12], [12, 12], [-12, 12]]), ratio=6).depth(128)
    assert surfaces.whole_cells(hall)[70:].all()  # out to six times the camera's height


def test_scan(scene):
    scene.save("room.scan.json")
    stored, scan = json.loads(Path("room.scan.json").read_text()), scene.laser_scan()
    np.testing.assert_allclose(stored["ranges"], scan.ranges, atol=1e-4)
    assert (stored["angle_min"], stored["angle_increment"]) == (scan.angle_min, scan.angle_increment)
    perfect_scene(40 * L_ROOM, camera_height=1.5).save("hall.scan.json")
    strictly = json.loads(Path("hall.scan.json").read_text(), parse_constant=pytest.fail)
    assert np.isposinf(np.array(strictly["ranges"], float)).all()


def test_svg(scene):
    scene.save("plan.svg")
    elements = list(svgelements.SVG.parse("plan.svg").elements())
    (outline,) = (np.array([(p.x, p.y) for p in each]) for each in elements if isinstance(each, svgelements.Polygon))
    np.testing.assert_allclose(
        outline - outline[0], -100 * (scene.layout.corners - scene.layout.corners[0])[:, ::-1], atol=0.3
    )
    texts = [each.text for each in elements if isinstance(each, svgelements.Text)]
    assert {f"{length:.2f} m" for length in scene.layout.wall_lengths} | {"19' 8\""} < set(texts)
    assert texts[-1] == "Floor 20.9 m² (225 ft²), ceiling 2.70 m (8' 10\")"
    (bar,) = (each for each in elements if each.id == "scale")
    assert {"2 m", "5 ft"} < set(texts) and bar.bbox()[2] - bar.bbox()[0] == pytest.approx(200, abs=0.1)


def test_dxf(scene):
    scene.save("plan.dxf")
    document = ezdxf.readfile("plan.dxf")
    (walls,) = document.modelspace().query("LWPOLYLINE[layer=='WALLS']")
    assert not document.audit().has_errors and document.units == ezdxf.units.M and walls.closed
    np.testing.assert_allclose(walls.get_points("xy"), scene.layout.corners[:, ::-1] * (-1, 1), atol=0.003)
    assert "20.9 m²" in document.modelspace().query("MTEXT")[-1].plain_text()


@pytest.mark.parametrize("seed", range(20))
def test_a_plan_is_square_to_the_page_and_its_labels_touch_nothing(seed):
    rng = np.random.default_rng(seed)
    steps = np.cumsum(rng.uniform(0.3, 0.9, (4, 2)), axis=0) * (-1, 1) + (4, 1)
    stairs = np.column_stack([np.repeat(steps[:, 0], 2)[:-1], np.repeat(steps[:, 1], 2)[1:]])
    corners = np.concatenate([[[-1, -1], [steps[0, 0], -1]], stairs, [[-1, steps[-1, 1]]]])
    drawing = plan.lay_out([plan.turned(corners, rng.uniform(0, 7))], 2.5, np.zeros((1, 3)), squared=True)
    assert np.abs(np.diff(drawing.outlines[0], axis=0)).min(axis=1).max() < 1e-6

    def ink(label):
        low, high = TextPath((0, 0), label.lines[0], drawing.font_size).get_extents().get_points()
        half = np.array([(high - low)[0] / 2, 1.1 * drawing.font_size])
        box = shapely.get_coordinates(shapely.box(*-half, *half))
        return shapely.Polygon(label.centre + plan.turned(box, np.radians(label.angle_deg)))

    things = [shapely.LinearRing(drawing.outlines[0]), *map(ink, drawing.labels)]
    assert len(drawing.labels) >= len(corners) - 1
    assert not any(a.intersects(b) for a, b in itertools.combinations(things, 2))


@pytest.mark.parametrize("seed", range(10))
def test_a_manhattan_corridor_has_four_walls_however_its_far_ends_blur(seed):
    rng = np.random.default_rng(seed)
    corridor = plan.turned(np.array([[-5, -0.6], [8, -0.6], [8, 0.6], [-5, 0.6]]), rng.uniform(0, 7))
    exact = np.log(sphere.wall_distances(corridor, 256))
    blurred = np.convolve(np.pad(exact, 1, mode="wrap"), [0.25, 0.5, 0.25], "valid")
    corners = fit_corners(np.exp(blurred + rng.normal(0, 0.01, 256)), "manhattan")
    assert len(corners) == 4 and shapely.Polygon(corners).area == pytest.approx(15.6, rel=0.1)


def test_a_chimney_breast_is_no_noise():
    room = np.array([[-2, -2], [2, -2], [2, -0.5], [1.5, -0.5], [1.5, 0.5], [2, 0.5], [2, 2], [-2, 2]])
    corners = fit_corners(sphere.wall_distances(room, 256), "manhattan")
    assert len(corners) == 8 and shapely.hausdorff_distance(shapely.Polygon(corners), shapely.Polygon(room)) < 0.05


def test_csv_cells_stay_text():
    table.write_csv("a.csv", ["name", "number"], [["=1+1", -1.5], ["a;@b,\n\udce9é", None]])
    with open("a.csv", encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [["name", "number"], ["'=1+1", "-1.5"], ["a;@b,\\n\\xe9é", ""]]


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
            [*wall["planeEquation"], *points[wall["pointsIdx"][0]]["xyz"][::2]]
            for wall in document["layoutWalls"]["walls"]
        ]
        return sorted(rows, key=lambda row: np.round(row[:3]).tolist())

    np.testing.assert_allclose(walls(ours), walls(theirs), atol=0.01)


def test_panoannotator_places_corners_as_that_tool_does(samples):
    corner = json.loads((samples / "panoannotator/example.json").read_text())["layoutPoints"]["points"][0]
    right, _, backward = corner["xyz"]
    box = np.array([[-backward, 3], [-backward, -3], [3, -3], [3, 3]]) * (1, -right / 3)
    perfect_scene(box, camera_height=1).save("room.panoannotator.json")
    ours = json.loads(Path("room.panoannotator.json").read_text())["layoutPoints"]["points"]
    rows = np.array([[*each["xyz"], *each["coords"]] for each in ours])
    assert np.abs(rows - [*corner["xyz"], *corner["coords"]]).max(axis=1).min() < 0.01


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


def test_the_preview_shows_the_expected_error_beside_depth(scene):
    scene.outputs["depth_error"] = np.where(sphere.rays(256)[None, ..., 1] > 0, 0.25, 0).astype(np.float32)
    canvas = writers.preview.draw(writers.Prediction(scene, Picture(COMPASS)))
    assert canvas.shape == (768, 1024, 3)
    assert canvas[640, 640].tolist() == [253, 231, 37] and canvas[640, 896].tolist() == [68, 1, 84]  # yellow, violet


@pytest.mark.parametrize("name", ["png", "glb", "obj", "mesh.glb", "svg", "dxf", "scan.json", "panoannotator.json"])
def test_formats_that_promise_metres_refuse_without_them(name):
    with pytest.raises(InputError, match="needs metres"):
        perfect_scene().save(f"a.{name}", COMPASS)
    assert not list(Path().iterdir())


def test_saving_never_replaces_the_picture(scene):
    with pytest.raises(InputError, match="picture itself"):
        scene.save(save_picture("room.jpg", COMPASS), "room.jpg")
