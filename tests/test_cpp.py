"""`examples/cpp`, built against a real ONNX Runtime and compared with Python."""

import subprocess
from pathlib import Path

import cv2
import numpy as np
import pytest
from helpers import ROOT, save_picture
from tools_for_ci import require

from panoexport.runtime import Engine, files

LIBRARIES = ROOT / ".venv-cpp"


@pytest.fixture(scope="module")
def panoscan(tmp_path_factory):
    require((LIBRARIES / ".ready").exists(), "setup-cpp")
    build = tmp_path_factory.mktemp("cpp")
    # conda-forge's libraries need its own libstdc++, which is newer than the system's.
    linking = f"-DCMAKE_EXE_LINKER_FLAGS=-L{LIBRARIES}/lib -Wl,-rpath,{LIBRARIES}/lib"
    options = f"-DCMAKE_PREFIX_PATH={LIBRARIES}", "-DCMAKE_CXX_FLAGS=-Wall -Wextra -Werror", linking
    subprocess.run(["cmake", "-S", ROOT / "examples/cpp", "-B", build, *options], check=True)
    subprocess.run(["cmake", "--build", build, "--parallel", "2"], check=True)
    return lambda *arguments: subprocess.run([build / "panoscan", *map(str, arguments)], capture_output=True, text=True)


def assert_same_scan(panoscan, model, pixels, height):
    result = panoscan(model, save_picture("room.png", pixels), height)
    assert result.returncode == 0, result.stderr
    degrees, ranges = np.loadtxt(result.stdout.splitlines()).T
    with Engine(model, "cpu") as engine:
        scan = engine(pixels, height, up="level").laser_scan()
    np.testing.assert_allclose(degrees, np.degrees(scan.angles), atol=0.01)
    np.testing.assert_allclose(ranges, scan.ranges, atol=0.001)


@pytest.mark.parametrize("height", [0.15, 1.5])
def test_its_ranges_are_pythons(panoscan, room, height):
    assert_same_scan(panoscan, files.BUILTIN_ONNX, cv2.resize(room, (640, 320)), height)


def test_it_follows_the_card(panoscan, exported, room):
    _, model = exported("panolite", batch=2, level=True, bgr=True, frame_size=(1024, 512))
    assert_same_scan(panoscan, model, room, 1.2)


def test_mistakes_get_one_line(panoscan, room):
    whole, cropped = save_picture("room.png", room), save_picture("cropped.png", room[:300])
    Path("newer.onnx").write_text('{"panoexport_format": 99}')
    for arguments, cause in [
        ((files.BUILTIN_ONNX, whole), "usage"),
        ((files.BUILTIN_ONNX, whole, "1,5"), "height must be"),
        ((files.BUILTIN_ONNX, cropped, 1.5), "twice as wide"),
        ((files.BUILTIN_ONNX, "absent.png", 1.5), "absent.png cannot be read"),
        ((whole, whole, 1.5), "no panoexport card"),
        (("newer.onnx", whole, 1.5), "newer than this program"),
    ]:
        result = panoscan(*arguments)
        assert (result.returncode, result.stdout) == (1, "")
        (line,) = result.stderr.splitlines()
        assert cause in line
