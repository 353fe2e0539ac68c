import json
import multiprocessing
import os
import runpy
from pathlib import Path

import cv2
import numpy as np
import torch
from click.testing import CliRunner

from panoexport import models
from panoexport.cli.app import panoexport
from panoexport.runtime import Card, Layout, Scene
from panoexport.runtime.card import DepthKind
from panoexport.runtime.geometry import sphere

ROOT = Path(__file__).resolve().parents[1]
SHARED = Path(os.environ.get("PANOEXPORT_SHARED", ROOT.parent / "shared")).resolve()

SMALL = {name: {"height": 64} for name in models.ARCHITECTURES}
SMALL |= {name: {"height": 64, "dim": 64} for name in ("dopnet", "horizonnet", "led2net")}
SMALL |= {"lgtnet": {"height": 64, "layers": 3}, "panolite": {"height": 128}, "panobase": {"height": 128}}

#: An L-shaped room that no mirror or turn maps to itself, in camera heights: it reaches far ahead on the left.
L_ROOM = np.array([[-1.0, -1.2], [1.1, -1.2], [1.1, -0.2], [3.0, -0.2], [3.0, 1.6], [-1.0, 1.6]])


def run(*arguments, code=0):
    result = CliRunner().invoke(panoexport, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def refused(*arguments):
    """The one line that a command fails with. It must leave no file behind."""
    before = set(Path().rglob("*.*"))
    result = CliRunner().invoke(panoexport, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code != 0 and not result.stdout
    assert set(Path().rglob("*.*")) == before
    *_, line = result.stderr.splitlines()
    assert line.startswith("Error: ")
    return line


def small_model(name, seed=0):
    """A small network whose sampling offsets are not all zero, as they are when it is new."""
    torch.manual_seed(seed)
    model = models.create(name, **SMALL[name])
    for parameter in model.network.parameters():
        if not parameter.any():
            torch.nn.init.normal_(parameter, std=0.03)
    return model


def stand_in(name, path):
    arrays = runpy.run_path(str(SHARED / "reference/weights.py"))["state_dict"](
        SHARED / f"reference/{name}/manifest.json"
    )
    torch.save({key: torch.from_numpy(array) for key, array in arrays.items()}, path)
    return path


def golden_errors(name, outputs):
    """Absolute differences from the authors' outputs, by our names."""
    golden = np.load(SHARED / f"reference/{name}/golden.npz")
    if "rows" in golden:
        expected = golden["output_imagenet" if name == "panoformer-original" else "output"]
        return {"depth": np.abs(outputs["depth"][0, 0][np.ix_(golden["rows"], golden["cols"])] - expected)}
    return {key: np.abs(value - golden["depth" if key == "horizon" else key]) for key, value in outputs.items()}


def assert_within_fp16_tolerance(name, outputs):
    errors = golden_errors(name, outputs)
    if "depth" in errors:
        largest, mean = (1e-1, 1e-2) if name == "panoformer-original" else (4e-2, 3e-3)
        assert errors["depth"].max() < largest and errors["depth"].mean() < mean
    elif name == "dopnet":
        assert errors["horizon"].mean() < 0.01 and errors["ratio"].max() < 0.005
    else:
        assert max(error.max() for error in errors.values()) < 0.008


def postprocess_cases(kind):
    return json.loads((SHARED / "reference/postprocess.json").read_text())[kind]


def from_xz(corners):
    """The authors' (right, forward) as our (forward, left), anticlockwise."""
    plan = np.array(corners)[:, ::-1] * [1, -1]
    return plan if sphere.cross(plan, np.roll(plan, -1, axis=0)).sum() > 0 else plan[::-1]


def layout_of(corners, ratio=0.8):
    return Layout(corners, 1 + ratio, 1, np.eye(3))


def perfect_scene(corners=L_ROOM, ratio=0.8, height=256, **options):
    """What a faultless depth and layout network would return for an empty room."""
    outputs = {
        "depth": layout_of(corners, ratio).depth(height)[None],
        "horizon": sphere.wall_distances(corners, 256).astype(np.float32),
        "ratio": np.float32([ratio]),
    }
    described = {"depth": DepthKind.CAMERA_HEIGHTS.value, "horizon": "", "ratio": ""}
    return Scene(Card("perfect", (2 * height, height), "area", described, ""), outputs, **options)


def save_picture(path, rgb):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(cv2.imencode(Path(path).suffix.lower(), np.ascontiguousarray(rgb[..., ::-1]))[1])
    return Path(path)


def save_video(path, frames):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 10, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(np.ascontiguousarray(frame[..., ::-1]))
    writer.release()
    return Path(path)


def degrees_between(a, b):
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b)), np.dot(a, b)))


def lean(rng, degrees):
    heading = rng.uniform(0, 2 * np.pi)
    return sphere.rotation_about((np.cos(heading), np.sin(heading), 0), np.radians(degrees))


def exit_code_of_fork(work):
    """Run `work` in a forked child; None if it hangs."""
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(60)
    code = child.exitcode
    child.kill()
    return code
