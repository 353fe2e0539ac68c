"""From a checkpoint and its source to metres. The networks are in untidy_networks.py."""

import json
import sys
from pathlib import Path

import numpy as np
import onnx_ir as ir
import pytest
import torch
import untidy_networks as untidy
from helpers import refused, run, save_picture
from torch.nn import functional as F

from panoexport import export, models
from panoexport.models.foreign import on_cpu
from panoexport.runtime import Card, Engine, InputError
from panoexport.runtime.inputs.resizing import resize

TAKES = "--size", "128x64", "--normalize", "none"
METRES = *TAKES, "--depth", "metres"


def saved(name, **options):
    """The network, whose weights are in net.pt, and the start of a command line for it."""
    torch.manual_seed(0)
    with on_cpu():
        network = getattr(untidy, name)(**options).eval()
    torch.save(network.state_dict(), "net.pt")
    return network, ("net.pt", "--arch", f"{untidy.__file__}:{name}")


@pytest.fixture
def frame(room):
    return resize(room, (128, 64))


def eager(network, frame, mean=0.0, std=1.0):
    pixels = torch.tensor((frame / 255 - mean) / std, dtype=torch.float32)
    with torch.no_grad(), on_cpu():
        return network(pixels.permute(2, 0, 1)[None].contiguous())


@pytest.fixture(autouse=True)
def no_lasting_registrations():
    before = dict(models.ARCHITECTURES)
    yield
    models.ARCHITECTURES.clear()
    models.ARCHITECTURES.update(before)


def test_a_checkpoint_and_its_source_become_an_engine_and_metres(frame, room):
    network, net = saved("Plain", width=8)
    described = "--arch-options", '{"width": 8}', "--size", "128x64", "--normalize", "imagenet", "--depth", "metres"
    assert run("onnx", *net, *described).stdout == "net.onnx\n"
    assert untidy.__file__.encode() not in Path("net.onnx").read_bytes()
    expected = eager(network, frame, [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])[0, 0]
    scene = Engine("net.onnx", "cpu")(frame, up="level")
    assert scene.unit == "metres"
    np.testing.assert_allclose(scene.outputs["depth"][0], expected, rtol=1e-4)

    assert "of the multiply-adds are in FP16" in run("trt", "net.onnx", "--fp16", "--input-size", "512x256").stderr
    assert (
        Card.read(Path("net.fp16.engine")).weights
        == json.loads(run("info", *net, *described, "--json").stdout)["weights"]
    )
    assert "PASS" in run("verify", "net.onnx", "--against", *net, *described).stdout
    run("predict", *net, *described, save_picture("room.png", room), "-o", "out", "--up", "level", "--save", "npy")
    np.testing.assert_allclose(np.load("out/room.depth.npy"), expected, rtol=0.01)

    assert "other weights or options" in refused("onnx", *net, *described, "--normalize", "none")
    assert "already has its depth, metres" in refused(
        "predict", "net.onnx", "room.png", "-o", "x", "--depth", "inverse"
    )


@pytest.mark.filterwarnings("ignore:Default grid_sample")
def test_research_code_exports_as_it_is(frame):
    network, net = saved("Research")
    assert "pass --output NAME or INDEX: 0 [1, 16, 64, 128], 1.coarse" in refused("onnx", *net, *METRES)
    result = run("onnx", *net, *METRES, "--output", "1.fine", "--batch", 2, "--output", "fine.onnx")
    assert result.stdout == "fine.onnx\n" and "TorchScript" not in result.stderr
    expected = eager(network, frame)[1]
    np.testing.assert_allclose(Engine("fine.onnx", "cpu").raw(frame)["depth"][0], expected["fine"], rtol=1e-4)

    coarse = models.load("net.pt", models.Description(net[2], {}, (128, 64), None, "none", "metres", ["-2"]))
    doubled = F.interpolate(expected["coarse"], scale_factor=2, mode="bilinear")
    torch.testing.assert_close(eager(coarse.network, frame)["depth"], doubled)
    coarse.network.to("meta")  # as to a GPU
    assert coarse.bare_network.gain.is_meta and coarse.bare_network.grid.is_meta


def test_the_torchscript_exporter_takes_what_torch_export_cannot(frame):
    network, net = saved("OnlyTorchScript")
    log = run("onnx", *net, *METRES).stderr
    assert "TorchScript" in log and "(assert not image.isnan().any())" in log
    assert "NonZero" not in {node.op_type for node in ir.load("net.onnx").graph}
    np.testing.assert_allclose(Engine("net.onnx", "cpu").raw(frame)["depth"], eager(network, frame), rtol=1e-4)
    run("trt", "net.onnx", "--fp16")


def test_tracing_leaves_a_network_with_hooks_working(frame):
    network, (_, _, arch) = saved("Hooked")
    model = models.load("net.pt", models.Description(arch, size=(128, 64), normalize="none", depth="metres"))
    graph, _ = export.checked_graph(model, model.card())
    for depth in (graph.run().raw(frame)["depth"], eager(model.network, frame)["depth"]):
        np.testing.assert_allclose(depth, eager(network, frame), rtol=1e-4)


def test_a_trace_that_is_silently_wrong_is_never_written():
    assert "does not match PyTorch" in refused("onnx", *saved("Drifting")[1], *METRES)
    assert "TorchScript" in run("onnx", *saved("WrongWhenExported")[1], *METRES).stderr


@pytest.mark.parametrize(
    ("name", "code"), [("Selecting", "depth[far] = depth[far].sqrt()"), ("Branching", "if image.mean() < 0.2:")]
)
def test_what_depends_on_the_picture_is_named_by_its_line(name, code):
    number = [line.strip() for line in Path(untidy.__file__).read_text().splitlines()].index(code) + 1
    line = refused("onnx", *saved(name)[1], *METRES)
    assert f"untidy_networks.py:{number} ({code})" in line and "torch.where" in line


def test_an_operator_that_onnx_lacks_gets_one_line_and_nothing_else(capfd):
    assert "Untraceable could not be traced" in refused("onnx", *saved("Untraceable")[1], *METRES)
    assert not capfd.readouterr().out


def test_a_layout_network_gives_a_room(frame):
    network, net = saved("Layout")
    assert "add --output ratio=NAME" in refused("onnx", *net, *TAKES, "--output", "horizon=walls")
    run("onnx", *net, *TAKES, "--output", "horizon=walls", "--output", "ratio=1")
    scene = Engine("net.onnx", "cpu")(frame, 1.5, up="level")
    walls, ceiling = eager(network, frame)
    assert scene.outputs["horizon"].shape == (256,) and scene.depth is None
    assert scene.outputs["horizon"].mean() == pytest.approx(walls.mean().item(), rel=1e-4)
    assert scene.layout.height == pytest.approx(1.5 * (1 + ceiling.item()), rel=1e-4)

    card = json.loads(run("info", *saved("Everything")[1], *TAKES, "--depth", "camera-heights", "--json").stdout)
    assert list(card["outputs"]) == ["depth", "horizon", "ratio"]


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ((), "pass --size WxH and --normalize"),
        (TAKES, "never guessed: pass --depth metres|camera-heights|relative|inverse"),
        ((*TAKES, "--depth", "feet"), "pass --depth metres|"),
        ((*METRES, "--size", "64x128"), "2:1 with the width first"),
        ((*METRES, "--resize", "lanczos"), "one of area"),
        ((*METRES, "--normalize", "0.5,0.5"), "three means and three"),
        ((*METRES, "--normalize", "123.7 116.3 103.5 58.4 57.1 57.4"), "divide these numbers by 255"),
        ((*METRES, "--output", "3"), "pass --output with one of 0 [1, 1, 64, 128]"),
        ((*TAKES, "--output", "bon=0"), "cannot be bon, [1, 2, 1024]"),
        ((*METRES, "--arch-options", "width=8"), "expected a JSON object"),
        ((*METRES, "--arch-options", '{"depth": 8}'), "--arch-options gives its arguments"),
        ((*METRES, "--arch-options", '{"width": 8}'), "stem.0.weight is [16, 3, 3, 3], not [8, 3, 3, 3]"),
        ((*METRES, "--arch", untidy.__file__), "untidy_networks.py:NAME"),
        ((*METRES, "--arch", f"{untidy.__file__}:Plane"), "no class or function 'Plane'; it has Plain"),
        ((*METRES, "--arch", "untidy_networks:not_a_network"), "it returned a int"),
        ((*METRES, "--arch", "untidy_networks:Deformable"), "lacks tensors that Deformable needs: offsets.weight"),
        ((*METRES, "--arch", "absent.py:Net"), "absent.py: no such file"),
        ((*METRES, "--arch", "absent.module:Net"), "No module named 'absent'"),
    ],
)
def test_bad_input_gets_one_line_that_says_what_to_pass(options, advice):
    assert advice in refused("onnx", *saved("Plain")[1], *options)


def test_weights_that_the_network_has_no_place_for_are_an_error():
    saved("Deformable")
    assert "no place for: offsets.weight" in refused("info", "net.pt", "--arch", "untidy_networks:Plain", *METRES)
    assert "pass --arch FILE.py:NAME" in refused("info", "net.pt")


def test_a_file_in_a_package_is_imported_and_its_failures_name_their_line(monkeypatch):
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("repo/paper").mkdir(parents=True)
    Path("repo/paper/__init__.py").touch()
    Path("repo/paper/sizes.py").write_text("ROWS = 32")
    Path("repo/paper/net.py").write_text(
        "import torch\n"
        "from .sizes import ROWS\n"
        "class Net(torch.nn.Conv2d):\n"
        "    def __init__(self):\n"
        "        super().__init__(3, 1, 1)\n"
        "    def forward(self, x):\n"
        "        self.register_buffer('table', getattr(self, 'table', torch.ones(ROWS, 1)))\n"
        "        return super().forward(x) * self.table\n"
    )
    torch.save({"weight": torch.ones(1, 3, 1, 1), "bias": torch.ones(1), "table": torch.full((32, 1), 2.0)}, "net.pt")
    line = refused("info", "net.pt", "--arch", "repo/paper/net.py:Net", *METRES)
    assert "fails on a 128x64 picture" in line and "net.py:8 (return super()" in line and "check --size" in line
    model = models.load("net.pt", models.Description("repo/paper/net.py:Net", {}, (64, 32), None, "none", "metres"))
    assert model.network(torch.zeros(1, 3, 32, 64))["depth"].unique().tolist() == [2]


def test_a_registered_network_works_by_name_and_its_files_never_choose_code(frame):
    def build(width, clone="trusted"):
        clones.append(clone)
        return untidy.Plain(width)

    clones = []
    facts = {"size": (128, 64), "normalize": [0.5] * 6, "depth": "inverse"}
    models.register("mine", build, options={"width": 16}, **facts)
    model = models.create("mine", width=4, clone="elsewhere")
    models.save(model, "mine.pt")
    untidy.Plain(4).load_state_dict(models.checkpoints.read("mine.pt")["state_dict"])
    loaded = models.load("mine.pt")
    assert loaded.card().weights == model.card().weights and loaded.card().depth_kind == "inverse"
    assert clones == ["elsewhere", "trusted"]
    torch.testing.assert_close(eager(loaded.network, frame)["depth"], eager(model.bare_network, frame, 0.5, 0.5))

    del models.ARCHITECTURES["mine"]
    assert "never brings its code: pass --arch" in refused("onnx", "mine.pt")
    with pytest.raises(InputError, match="built-in"):
        models.register("panolite", build, **facts)
    models.register("all", untidy.Everything, **facts)
    with pytest.raises(InputError, match="also returns horizon, ratio"):
        models.create("all")


def test_the_example_trains_resumes_and_exports(rooms):
    arch = f"{Path(__file__).parents[1] / 'examples/own_network/tiny.py'}:tiny"
    command = "train", arch, "--data", rooms, "--steps", 2, "--batch", 2, "--workers", 0, "-o", "run"
    run(*command)
    run(*command)
    run("onnx", "run/last.pt", "--arch", arch)
    assert Card.read(Path("last.onnx")).architecture == "tiny"
    assert "not registered" in refused("train", "untidy_networks:Plain", "--data", rooms, "-o", "other")
