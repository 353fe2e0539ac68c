"""Spherical sampling keeps the form that was timed on a GPU, in the kernel lists of both TensorRT-RTX versions."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from forms import FORMS
from helpers import ROOT, small_model
from variants import half_graph

OLDER = ROOT / ".venv-rtx-1.6"


def write(variants, folder):
    for variant in variants:
        Path(folder, variant).write_bytes(half_graph(variant)[0].to_bytes())
    return [str(Path(folder, variant)) for variant in variants]


def kernel_names(version, paths):
    environment = dict(os.environ)
    if version == "1.6":
        if not OLDER.is_dir():
            (pytest.fail if os.environ.get("CI") else pytest.skip)("run .ci/setup-tensorrt-rtx for TensorRT-RTX 1.6.1")
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(OLDER), environment.get("PYTHONPATH")]))
    command = [sys.executable, ROOT / "benchmarks/list_kernels.py", "--json", *paths]
    report = json.loads(subprocess.run(command, env=environment, check=True, stdout=subprocess.PIPE).stdout)
    assert report["version"].startswith(version)
    return list(report["kernels"].values())


def samplings_in_the_timed_form(version, names):
    """How many of the kernels that add up nine taps have that form, and how many there are."""
    sums = [name for name in names if "Slic" * 8 in name]
    if version == "1.7":  # one kernel samples, rounds to FP16 and adds
        return sum("GridCast" in name and "Div" not in name for name in sums), len(sums)
    # One kernel samples and writes FP16. Another adds, with no division and no change of type.
    samplers = [name for name in names if name.endswith("GridCast")]
    return min(len(samplers), sum(not re.search("Div|Cast|Grid", name) for name in sums)), len(sums)


@pytest.fixture(scope="module")
def blocks(tmp_path_factory):
    return write(["pano32", "four-maps", "pano32+float-taps"], tmp_path_factory.mktemp("blocks"))


@pytest.mark.parametrize("version", ["1.6", "1.7"])
def test_sampling_has_the_timed_form_and_the_slow_form_is_noticed(version, blocks):
    counts = [samplings_in_the_timed_form(version, names) for names in kernel_names(version, blocks)]
    assert counts == [(2, 2), (1, 1), (0, 2)]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "samplings"), [("egformer", 8), ("panoformer", 18), ("dopnet", 2)])
def test_every_sampling_of_a_whole_network_has_the_timed_form(name, samplings):
    paths = write([name], ".")
    for version in ("1.6", "1.7"):
        assert samplings_in_the_timed_form(version, *kernel_names(version, paths)) == (samplings, samplings)


@pytest.mark.parametrize("form", FORMS)
def test_each_form_to_be_timed_computes_the_same_function(form):
    network, image = small_model("dopnet" if "stem" in form else "egformer").network, torch.rand(1, 3, 64, 128)
    with torch.no_grad():
        plain = network(image)
        with FORMS[form][1]():
            torch.testing.assert_close(network(image), plain, atol=1e-4, rtol=1e-4)
