import os
from functools import cache
from pathlib import Path

import pytest
from helpers import SHARED, small_model

from panoexport import export, models, training
from panoexport.runtime import Engine, backends, read_picture
from panoexport.runtime.evaluation import checks


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not backends.cuda.gpu_count():
        pytest.skip("needs a CUDA GPU")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["PANOEXPORT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def shared() -> Path:
    if not (SHARED / "reference").is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no reference outputs and samples in {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def samples(shared):
    return shared / "samples"


@pytest.fixture(scope="session")
def room():
    """A rendered room, [512, 1024, 3] RGB, seen from 1.5 m."""
    pixels = read_picture(checks.ROOMS[0]).pixels
    pixels.flags.writeable = False
    return pixels


@pytest.fixture(scope="session")
def rooms(tmp_path_factory):
    """A folder of twelve labelled rooms at 256x128."""
    folder = tmp_path_factory.mktemp("rooms")
    training.write_rooms(folder, range(100, 112), 128, device="cpu")
    return folder


@pytest.fixture(scope="session")
def lite():
    with Engine("panolite", "cpu") as engine:
        yield engine


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """(checkpoint, ONNX file) of a small network, or of the built-in model, made once per set of options."""

    @cache
    def make(name, **options):
        checkpoint = tmp_path_factory.mktemp(name) / f"{name}.pt"
        models.save(models.load(name) if name == "panolite" else small_model(name), checkpoint)
        return checkpoint, export.export_onnx(checkpoint, checkpoint.with_suffix(".onnx"), **options)[0]

    return make
