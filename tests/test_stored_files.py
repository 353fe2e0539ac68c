"""Files that earlier releases wrote keep opening. tests/format1/make.py says how they were made."""

import json
import lzma
from pathlib import Path

import numpy as np
import pytest
from format1.make import frame
from helpers import refused, run

from panoexport import export
from panoexport.cli.common import open_model
from panoexport.runtime import Card, model_files

STORED = Path(__file__).parent / "format1"


def unpacked(name):
    data = lzma.decompress((STORED / f"{name}.xz").read_bytes())
    assert b'{"panoexport_format": 1,' in data
    Path(name).write_bytes(data)
    return name


@pytest.mark.parametrize(
    ("name", "up", "unit"),
    [
        ("panolite.pt", "level", "camera-heights"),
        ("panolite.onnx", "level", "camera-heights"),
        ("camera.onnx", (0.2, 0, 1), "camera-heights"),
        ("egformer.onnx", "level", "relative"),
    ],
)
def test_a_format_1_file_gives_the_outputs_that_it_gave(name, up, unit, caplog):
    with open_model(unpacked(name), "cpu") as engine:
        outputs = engine.raw(frame(engine.card.graph_size[1]), up=up)
    assert engine.card.depth_kind == unit and "skipped" not in caplog.text
    outputs["depth"] = outputs["depth"][..., ::4, ::4]
    stored = np.load(STORED / "outputs.npz")
    prefix = f"{Path(name).stem}."
    assert {prefix + key for key in outputs} == {key for key in stored if key.startswith(prefix)}
    for key, value in outputs.items():
        np.testing.assert_allclose(value, stored[prefix + key], rtol=1e-4, atol=1e-5)


def test_every_form_keeps_its_whole_card():
    names = "panolite.pt", "panolite.onnx", "camera.onnx", "panolite.fp16.engine"
    cards = [json.loads(run("info", unpacked(name), "--json").stdout) for name in names]
    assert len({card["weights"] for card in cards}) == 1
    assert all(card["input_size"] == [256, 128] and card["options"]["height"] == 128 for card in cards)
    *_, camera, engine = cards
    assert (camera["frame_size"], camera["level"], camera["bgr"]) == ([512, 256], True, False)
    assert engine["precision"] == "fp16" and engine["built_with"]["panoexport"] == "0.2.0" and engine["gpu"]
    assert model_files.kind_of(Path(names[-1])) is model_files.Kind.ENGINE
    assert "already a TensorRT engine" in refused("trt", names[-1])


@pytest.mark.parametrize(
    "name",
    ["camera.onnx", *(pytest.param(f"{name}.onnx", marks=pytest.mark.slow) for name in ("panolite", "egformer"))],
)
def test_a_format_1_export_still_becomes_an_fp16_engine(name):
    path, difference = export.build_engine(unpacked(name), precision="fp16")
    assert Card.read(path).precision == "fp16" and 0 < difference.depth < 0.01
