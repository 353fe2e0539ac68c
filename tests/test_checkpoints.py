import io
import json
import os
import pickle
import zipfile
from argparse import Namespace
from collections import OrderedDict, defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import refused, run, small_model
from safetensors.torch import save_file
from untidy_networks import Plain

from panoexport import models
from panoexport.runtime import InputError


@pytest.fixture(scope="module")
def state():
    return models.create("egformer").network.state_dict()


def as_if_from_2022(contents):
    """Written with NumPy 1, from a GPU."""
    torch.save(contents, buffer := io.BytesIO())
    with zipfile.ZipFile(buffer) as source, zipfile.ZipFile("old.pkl", "w") as target:
        for name in source.namelist():
            data = source.read(name)
            if name.endswith("data.pkl"):
                data = data.replace(b"numpy._core", b"numpy.core").replace(b"X\3\0\0\0cpu", b"X\6\0\0\0cuda:0")
                assert b"cuda:0" in data
            target.writestr(name, data)
    return "old.pkl"


def prefixed(prefix, state):
    return {prefix + key: value for key, value in state.items()}


class Settings(dict):
    """Like Lightning's AttributeDict. It counts how often it is made, which reading a file must never do."""

    made = 0

    def __new__(cls, **settings):
        Settings.made += 1
        return super().__new__(cls)


FORMS = {
    "bare": lambda state: state,
    "data parallel": lambda state: prefixed("module.", state),
    "layout trainer": lambda state: {
        "net": state,
        "epoch": 3,
        "accuracy": np.float64(0.8),
        "acc_d": {"iou": np.float32(1)},
    },
    "panoformer trainer": lambda state: {**state, "layers": 18, "net": "PanoFormer", "se_in_fusion": True},
    "model": lambda state: {"model": state, "optimizer": {"state": {0: {"exp_avg": torch.ones(2)}}}},
    "compiled": lambda state: {"model_state_dict": prefixed("module._orig_mod.", state)},
    "lightning": lambda state: {
        "state_dict": {**prefixed("model.", state), "loss.weights": torch.ones(2)},
        "callbacks": {"ModelCheckpoint{'monitor': 'loss'}": {"best_model_score": torch.tensor(0.1)}},
        "hyper_parameters": Settings(args=Namespace(data=Path("rooms")), mean=np.ones(3), seen=defaultdict(list)),
    },
    "horizonnet": lambda state: OrderedDict(args={"score": np.float64(1)}, kwargs={"use_rnn": True}, state_dict=state),
}


@pytest.mark.parametrize("form", FORMS)
def test_loads_each_published_form(form, state):
    path = as_if_from_2022(FORMS[form](state))
    made = Settings.made
    model = models.load(path)
    assert model.name == "egformer" and Settings.made == made
    torch.testing.assert_close(model.network.state_dict(), state, rtol=0, atol=0)


def test_loads_the_format_from_before_zip_archives(state):
    torch.save(state, "legacy.pth", _use_new_zipfile_serialization=False)
    assert models.load("legacy.pth").name == "egformer"


def test_loads_safetensors_whatever_the_file_is_called(state):
    save_file(prefixed("model.", state), "weights.bin")
    torch.testing.assert_close(models.load("weights.bin").network.state_dict(), state, rtol=0, atol=0)
    Path("cut.safetensors").write_bytes(Path("weights.bin").read_bytes()[:100_000])
    assert "cut short" in refused("onnx", "cut.safetensors")


@pytest.mark.parametrize("own", [False, True])
def test_several_sets_of_weights_need_a_key(own, state):
    described = models.Description("untidy_networks:Plain", size=(128, 64), normalize="none", depth="metres")
    state, described = (Plain().state_dict(), described) if own else (state, models.Description())
    average = {key: value + 1 for key, value in state.items()}
    torch.save({"model": state, "averages": {"ema": prefixed("module.", average)}}, "both.pt")
    for key, message in ((None, "pass --key with one of model; averages.ema"), ("best", "no weights under 'best'")):
        with pytest.raises(InputError, match=message):
            models.load("both.pt", replace(described, key=key))
    for key, expected in (("model", state), ("ema", average), ("averages.ema.module", average)):
        model = models.load("both.pt", replace(described, key=key))
        torch.testing.assert_close(model.bare_network.state_dict(), expected, rtol=0, atol=0)


def test_reports_and_skips_extra_tensors(state):
    torch.save({**state, "tune1.conv.weight": torch.ones(2)}, "extra.pt")
    assert "tune1.conv.weight" in run("info", "extra.pt").stderr


@pytest.mark.parametrize(
    ("value", "cause"), [(None, "lacks"), (torch.ones(3), "is [3], not [32]"), (torch.full([32], torch.nan), "NaN")]
)
def test_names_a_bad_tensor(value, cause, state):
    torch.save({**state, "tune8.norm.bias": value}, "bad.pt")
    line = refused("onnx", "bad.pt")
    assert cause in line and "tune8.norm.bias" in line


def test_never_runs_code_from_a_file():
    class Payload:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    torch.save({"net": Payload()}, "zip.pt")
    Path("plain.pkl").write_bytes(pickle.dumps(Payload(), protocol=2))
    torch.save(Plain(), "whole.pt")
    for name in ("zip.pt", "plain.pkl", "whole.pt"):
        assert "carries code" in refused("onnx", name)
    assert not Path("ran").exists()


def test_refuses_missing_truncated_and_foreign_files(state):
    torch.save(state, "whole.pt")
    Path("half.pt").write_bytes(Path("whole.pt").read_bytes()[:100_000])
    Path("empty.pt").touch()
    torch.save(torch.nn.Linear(2, 2).state_dict(), "foreign.pt")
    torch.save([1, 2], "list.pt")
    causes = {
        "absent": "no such file",
        "half": "cut short",
        "empty": "not a PyTorch",
        "foreign": "no network",
        "list": "list",
    }
    for name, cause in causes.items():
        assert cause in refused("onnx", f"{name}.pt")
    assert "not dopnet" in refused("onnx", "whole.pt", "--arch", "dopnet")
    assert "unknown architecture" in refused("onnx", "whole.pt", "--arch", "resnet")


def test_never_guesses_which_panoformer():
    torch.save(models.create("panoformer").network.state_dict(), "model.pth")
    assert "--arch panoformer-original" in refused("onnx", "model.pth")
    card = json.loads(run("info", "model.pth", "--arch", "panoformer-original", "--json").stdout)
    assert "metres" in card["outputs"]["depth"]


def test_counts_lgtnets_layers_from_its_keys():
    state = models.create("lgtnet", layers=6).network.state_dict()
    torch.save({key: value.half() for key, value in state.items()}, "six.pkl")
    assert models.load("six.pkl").options["layers"] == 6


def test_our_checkpoints_carry_their_card():
    model = small_model("panoformer-original")
    models.save(model, "ours.pt")
    assert models.load("ours.pt").card() == model.card()
    with pytest.raises(InputError, match="not panoformer"):
        models.load("ours.pt", "panoformer")
