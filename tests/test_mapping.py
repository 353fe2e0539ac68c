"""`--poses`: reading a trajectory, and merging many views into a cloud, a plan and an occupancy map."""

from pathlib import Path

import ezdxf
import numpy as np
import plyfile
import pytest
import shapely
import yaml
from helpers import L_ROOM, perfect_scene, refused, save_picture, save_video
from PIL import Image
from predict_helpers import identities, names, predict

from panoexport.apps.predict import placing
from panoexport.apps.predict.sources import Kind, Source
from panoexport.runtime import InputError
from panoexport.runtime.geometry import mapping, sphere
from panoexport.runtime.inputs.poses import Trajectory
from panoexport.runtime.writers import cloud, occupancy, plan

TWO_POSES = "# timestamp tx ty tz qx qy qz qw\n0.0 1.5 2 3 0 0 0 1\n0.4 2.5 2 3 0 0 0.7071 0.7071\n"


def trajectory(text):
    Path("poses.txt").write_text(text, encoding="utf-8")
    return Trajectory.read("poses.txt")


def pose_lines(poses):
    """From (time, x, y, heading), for a camera 1.5 m above z = 0."""
    return "".join(f"{time} {x} {y} 1.5 0 0 {np.sin(yaw / 2)} {np.cos(yaw / 2)}\n" for time, x, y, yaw in poses)


def load_map(path):
    """As `map_server` does: a function from world points to 0 for free, 100 for occupied and -1 for unknown."""
    about = yaml.safe_load(Path(path).read_text())
    darkness = 1 - np.array(Image.open(Path(path).parent / about["image"]))[::-1] / 255
    cells = np.select([darkness > about["occupied_thresh"], darkness < about["free_thresh"]], [100, 0], -1)

    def at(points):
        column, row = np.floor((np.array(points) - about["origin"][:2]) / about["resolution"]).astype(int).T
        return cells[row, column]

    return at


@pytest.mark.parametrize(
    "text",
    [
        TWO_POSES,
        "\ufeff" + TWO_POSES.replace("\n", "\r\n\r\n"),
        TWO_POSES.replace("# ", "").replace(" ", ", "),
        TWO_POSES.replace(" ", ";").replace(".", ","),
        "\n".join(reversed(TWO_POSES.replace(" ", "\t").splitlines())),
    ],
)
def test_poses_are_read_as_people_save_them_and_interpolated(text):
    poses = trajectory(text)
    halfway = poses.at(0.2)
    np.testing.assert_allclose(halfway.position, [2, 2, 3])
    np.testing.assert_allclose(halfway.rotation, sphere.rotation_about(sphere.UP, np.pi / 4), atol=1e-4)
    assert poses.at(-0.1) is None and poses.at(0.5) is None


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no poses"),
        ("0 1 2 3 0 0 1", "line 1: expected the eight"),
        ("#N/A,1,2,3,0,0,0,1", "line 1: expected the eight"),
        ("0 1 2 nan 0 0 0 1", "line 1: expected the eight"),
        ("time y x z qx qy qz qw\n0 1 2 3 1 0 0 0", "line 1: expected the eight"),
        ("#time x y z qw qx qy qz\n0 1 2 3 1 0 0 0", "another order"),
        ("\n0 0 0 0 1 4 5 6", "line 2: .* unit quaternion"),
        ("0 1 2 3 0 0 0 1\n0 4 5 6 0 0 0 1", "two poses"),
    ],
)
def test_bad_poses_are_refused(text, cause):
    with pytest.raises(InputError, match=cause):
        trajectory(text)


def test_pictures_find_their_poses_by_time_or_else_by_order():
    def placed(stems, times):
        poses = trajectory(pose_lines((time, n, 0, 0) for n, time in enumerate(times)))
        sources = [Source(f"{stem}.jpg", stem, Kind.PICTURE) for stem in stems]
        return {source.name: pose.position[0] for source, pose in placing.place_pictures(sources, poses, "").items()}

    assert placed(["12.5", "10.0", "11.0"], [10, 12, 12.5]) == {"10.0": 0, "12.5": 2}  # not across a gap
    assert placed(["1", "2", "3"], [0, 1, 2]) == {"1": 0, "2": 1, "3": 2}
    assert placed(["room10", "room2"], [5, 6]) == {"room2": 0, "room10": 1}
    with pytest.raises(InputError, match="3 poses for 2 pictures"):
        placed(["a", "b"], [0, 1, 2])


@pytest.mark.parametrize("seed", range(3))
def test_views_of_an_l_shaped_room_add_up_to_it(seed):
    rng = np.random.default_rng(seed)
    offset = rng.uniform(-50, 50, 2)
    true, cameras = 1.5 * L_ROOM + offset, np.array([[0.5, -1.2], [3.8, 1]]) + offset
    grid, outlines = mapping.Occupancy(cameras, 10), []
    for camera in cameras:
        heading = rng.uniform(0, 7)
        scene = perfect_scene(plan.turned(true - camera, -heading) / 1.5, camera_height=1.5)
        grid.add(scene.laser_scan(720, range_max=10), camera, heading)
        in_sight = sphere.wall_distances(true - camera, 1024)[:, None] * sphere.headings(sphere.longitudes(1024))
        outlines.append(camera + in_sight[::-1])

    (merged,), room = mapping.merge_rooms(outlines, cameras), shapely.Polygon(true)
    assert max(shapely.Polygon(outline).area for outline in outlines) < 0.93 * room.area
    assert len(merged) == 6 and shapely.hausdorff_distance(shapely.Polygon(merged), room) < 0.1

    Path("map.pgm").write_bytes(occupancy.pgm(grid.grid()))
    Path("map.yaml").write_bytes(occupancy.description(grid.grid(), "map.pgm"))
    at, points = load_map("map.yaml"), rng.uniform(true.min(axis=0), true.max(axis=0), (2000, 2))
    assert set(at(points[shapely.contains_xy(room.buffer(-0.15), *points.T)])) == {0}
    assert set(at(points[~shapely.contains_xy(room.buffer(0.15), *points.T)])) == {-1}
    on_walls = shapely.get_coordinates(room.exterior.segmentize(0.2))
    nearby = [at(on_walls + shift) for shift in 0.05 * (np.indices((3, 3)).reshape(2, -1).T - 1)]
    assert (np.max(nearby, axis=0) == 100).mean() > 0.97


def test_what_a_camera_did_not_see_is_not_free():
    scan = perfect_scene(camera_height=1.5).laser_scan(720, range_max=10)
    scan.ranges[scan.angles > 0] = np.nan
    grid = mapping.Occupancy(np.zeros((1, 2)), 10)
    grid.add(scan, np.zeros(2), 0)
    cells, origin = grid.grid()
    assert origin[1] + mapping.CELL_M * np.nonzero(cells == mapping.FREE)[0].max() < 0.01


def test_neighbouring_rooms_stay_apart_and_do_not_overlap():
    box = np.array([[-2.0, -2], [2, -2], [2, 2], [-2, 2]])
    rooms = mapping.merge_rooms([box, np.add(box, (3.8, 0.5)), 1.03 * box], np.array([[0, 0], [3.8, 0.6], [1, 1]]))
    first, second = map(shapely.Polygon, rooms)
    assert first.area == pytest.approx(16) and second.area > 15 and first.intersection(second).area < 1e-6


def test_a_voxel_keeps_its_nearest_view():
    merged = mapping.VoxelCloud()
    for grey, distance in ((1, 3), (2, 1), (3, 2)):
        vertices = np.zeros(2, cloud.WITH_NORMALS)
        vertices["xyz"], vertices["rgb"] = [[-5.005, 0.001 * grey, 0], [grey, 0, 0]], grey
        merged.add(vertices, np.full(2, distance))
    assert sorted(merged.vertices()["rgb"][:, 0]) == [1, 2, 2, 3]


@pytest.mark.parametrize("as_video", [False, True])
def test_predict_merges_pictures_or_a_video_in_the_frame_of_the_poses(as_video, room, lite):
    """One room, photographed as two rooms 20 m apart. For the second the camera has turned left."""
    views = [room, np.roll(room, 256, axis=1)]
    Path("poses.txt").write_text(pose_lines([(0, 0, 0, 0), (0.1, 20, 5, np.pi / 2)]))
    inputs = [save_video("walk.mp4", views)] if as_video else map(save_picture, ("a.png", "b.png"), views)
    arguments = *inputs, "-o", "out", "--camera-height", 1.5, "--poses", "poses.txt", "--save", "json"
    assert predict(*arguments).stdout.endswith("out/merged.svg\n")

    one = shapely.Polygon(lite(room, 1.5).layout.corners)
    walls = ezdxf.readfile("out/merged.dxf").modelspace().query("LWPOLYLINE[layer=='WALLS']")
    rooms = sorted((shapely.Polygon(each.get_points("xy")) for each in walls), key=lambda each: each.bounds)
    for found, expected in zip(rooms, (one, shapely.transform(one, lambda xy: np.add(xy, (20, 5)))), strict=True):
        assert found.intersection(expected).area / found.union(expected).area > 0.9
    assert load_map("out/merged.yaml")([[0, 0], [20, 5], [10, 2]]).tolist() == [0, 0, -1]
    points = plyfile.PlyData.read("out/merged.ply")["vertex"]
    inside = shapely.contains_xy(shapely.union_all(rooms).buffer(0.5), points["x"], points["y"])
    assert inside.mean() > 0.85 and abs(np.percentile(points["z"], 3)) < 0.15

    before = identities("out")
    predict(*arguments)
    assert identities("out") == before


def test_poses_in_other_axes_or_units_are_refused(room):
    save_picture("room.jpg", room)
    command = "room.jpg", "-o", "out", "--camera-height", 1.5, "--poses", "poses.txt", "--save", "json"
    trajectory("0 0 0 1500 0 0 0 1\n1 4000 0 1500 0 0 0 1")
    assert "must be in metres" in refused("predict", "panolite", *command)
    trajectory("0 0 0 1.5 -0.5 0.5 -0.5 0.5")  # an optical frame: z forward and y down
    assert "which way is up" in predict(*command, code=1).stderr and names("out") == {"room.json"}
