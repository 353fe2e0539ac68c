import json
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import L_ROOM, SMALL, from_xz, layout_of, postprocess_cases, refused, run, small_model
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from panoexport import models, training
from panoexport.runtime import Engine, PanoexportError
from panoexport.runtime.card import DepthKind
from panoexport.runtime.geometry import sphere
from panoexport.training import losses
from panoexport.training.data.feed import feed
from panoexport.training.data.samples import Batch, Sample
from panoexport.training.initial_weights import starting_model
from panoexport.training.recipes import RECIPES
from panoexport.training.rooms import draw_plan, render
from panoexport.training.schedule import POOL_SIZE, POOL_USES, Schedule
from panoexport.training.trainer import Trainer

CPU = torch.device("cpu")
TINY = training.Settings("panolite", ("synthetic:4",), {"height": 128}, "scratch", steps=6, batch=2, validate_every=3)
TINY_COMMAND = shlex.split("train panolite --data synthetic:4 --height 128 --init scratch --batch 2 --steps 3")


def weights(path):
    return models.load(path).network.state_dict()


def room_batch():
    depth = torch.from_numpy(layout_of(L_ROOM).depth(64))[None]
    depth[:, :5] = torch.nan
    return Batch.of([Sample("", torch.zeros(3, 64, 128), depth, L_ROOM, 0.8, 1)], CPU)


@pytest.mark.parametrize("name", models.ARCHITECTURES)
def test_each_architecture_learns(name):
    learning_rate = max(2e-4, RECIPES[name].learning_rate)
    trainer = Trainer(
        training.Settings(name, (), SMALL[name], "scratch", learning_rate=learning_rate), Path("run"), CPU, 0
    )
    trainer.recipe = replace(trainer.recipe, augment=lambda batch, rng: batch)
    batch = Batch.of(render([draw_plan(2), draw_plan(3)], SMALL[name]["height"], CPU), CPU)
    errors = (float(next(iter(trainer.train_step(batch, 0.1).values()))) for _ in range(30))  # in the main label
    first = next(errors)
    assert any(error < 0.8 * first for error in errors)
    assert all(parameter.grad is not None for parameter in trainer.model.network.parameters())


@pytest.mark.parametrize("name", ["egformer", "dopnet", "horizonnet"])
def test_trains_in_mixed_precision_to_a_checkpoint_that_loads(name, rooms):
    options = [f"--{key}={value}" for key, value in SMALL[name].items()]
    run(
        "train",
        name,
        "--data",
        rooms,
        *options,
        "--init",
        "scratch",
        "--steps",
        2,
        "--batch",
        2,
        "--precision",
        "bf16",
        "-o",
        "run",
    )
    assert models.load("run/best.pt").options == SMALL[name]


def test_a_killed_run_resumes_to_the_very_same_result(monkeypatch):
    def dying(self, batch, done):
        if self.step == 4:
            raise KeyboardInterrupt
        return train_step(self, batch, done)

    training.train(TINY, Path("whole"), "cpu")
    train_step = Trainer.train_step
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Trainer, "train_step", dying)
        training.train(TINY, Path("killed"), "cpu")
    assert models.checkpoints.read("killed/last.pt")["training"]["step"] == 3
    training.train(TINY, Path("killed"), "cpu", workers=1)
    for name in ("last.pt", "best.pt"):
        torch.testing.assert_close(weights(f"killed/{name}"), weights(f"whole/{name}"), rtol=0, atol=0)


def test_a_run_saved_with_adamw_alone_opens_whole_and_serves_as_init(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setitem(RECIPES, "panolite", replace(RECIPES["panolite"], muon=False, options={}))
        old = Trainer(TINY, Path("old"), CPU, 0)
    old.train_step(Batch.of(render([draw_plan(1)], 128, CPU), CPU), 0.1)
    old.save(Path("old/last.pt"))
    torch.testing.assert_close(weights("old/last.pt"), old.model.network.state_dict(), rtol=0, atol=0)
    assert "depth_error" not in models.load("old/last.pt").card().outputs
    with pytest.raises(PanoexportError, match=r"--init old/last\.pt"):
        Trainer(TINY, Path("old"), CPU, 0)

    new = Trainer(replace(TINY, init="old/last.pt"), Path("new"), CPU, 0).model
    kept = {key: value for key, value in new.network.state_dict().items() if not key.startswith("error.")}
    torch.testing.assert_close(kept, weights("old/last.pt"), rtol=0, atol=0)
    assert "depth_error" in new.card().outputs


def test_a_run_that_recorded_its_rate_under_the_old_name_resumes(rooms):
    command = [*TINY_COMMAND[:2], *TINY_COMMAND[4:], "--data", rooms, "-o", "run"]
    run(*command, "--rate", 0.001)
    record = json.loads(Path("run/run.json").read_text())
    record["rate"] = record.pop("learning_rate")
    del record["minutes"], record["data_digest"]
    Path("run/run.json").write_text(json.dumps(record))
    assert "learning_rate was 0.001" in refused(*command, "--rate", 0.002)
    assert "step 3 of 3" in run(*command, "--learning-rate", 0.001).stderr


def test_best_is_never_worse_than_the_initial_weights(rooms):
    run(
        "train",
        "panolite",
        "--init",
        "panolite",
        "--data",
        rooms,
        "--steps",
        2,
        "--batch",
        1,
        "--rate",
        0.1,
        "-o",
        "run",
    )
    torch.testing.assert_close(weights("run/best.pt"), weights("panolite"), rtol=0, atol=0)
    assert not torch.equal(weights("run/last.pt")["refine.weight"], weights("panolite")["refine.weight"])


def test_a_run_by_the_clock_counts_the_time_before_it_was_resumed(rooms):
    command = [*TINY_COMMAND[:2], *TINY_COMMAND[4:-2], "--data", rooms, "--minutes", 0.002, "-o", "run"]
    run(*command)
    before = Path("run/last.pt").read_bytes()
    assert models.checkpoints.read("run/last.pt")["training"]["seconds"] >= 0.12
    run(*command)
    assert Path("run/last.pt").read_bytes() == before


def test_a_model_is_not_scored_on_what_it_was_trained_on_and_changed_data_is_noticed(rooms):
    def scored(model, *options):
        return json.loads(run("eval", model, "--data", "data", "--json", *options).stdout)["pictures"]

    shutil.copytree(rooms, "data", ignore=shutil.ignore_patterns("room-10[2-9]*"))
    command = [*TINY_COMMAND[:2], *TINY_COMMAND[4:], "--data", "data", "-o", "run"]
    run(*command)
    assert (scored("run/best.pt"), scored("run/best.pt", "--split", "all"), scored("panolite")) == (1, 4, 4)
    descendant = starting_model("panolite", {}, "run/best.pt", False).card()
    (held_out,) = training.entries_for(["data"], "test", ["depth"], trained_on=descendant.trained_on)
    assert held_out.image not in [entry.image for entry in training.entries_for(["data"], "train", ["depth"])]

    label = Path("data/room-100.json")
    label.write_text(label.read_text().replace('"height": ', '"height": 1'))
    assert "have changed" in refused(*command)
    for path in rooms.glob("room-10[23]*"):
        shutil.copy(path, "data")
    assert "--split all" in refused("eval", "run/best.pt", "--data", "data")


@pytest.mark.parametrize("overflow", [False, True])
def test_a_step_moves_every_weight_or_on_overflow_none(overflow):
    trainer = Trainer(replace(TINY, init="panolite"), Path("run"), CPU, 0)
    trainer.scaler = torch.GradScaler("cpu")
    network = trainer.model.network
    if overflow:
        network.refine.bias.register_hook(lambda gradient: gradient * torch.nan)
    before = {each: each.detach().clone() for each in network.parameters() if each.requires_grad}
    trainer.train_step(Batch.of(render([draw_plan(1)], 128, CPU), CPU), 0.1)
    assert {torch.equal(each, old) for each, old in before.items()} == {overflow}


def test_a_run_logs_exports_and_is_never_overwritten():
    assert run(*TINY_COMMAND, "-o", "run").stdout.strip() == "run/best.pt"
    tags = EventAccumulator("run").Reload().Tags()
    assert {"loss/total", "validation/abs_rel", "validation/iou_3d"} < set(tags["scalars"]) and tags["images"]
    assert run("onnx", "run/last.pt").stdout.strip() == "last.onnx"
    before = Path("run/last.pt").read_bytes()
    assert "seed was 0" in refused(*TINY_COMMAND, "--seed", 1, "-o", "run")
    assert "step 3 of 3" in run(*TINY_COMMAND, "-o", "run").stderr
    assert Path("run/last.pt").read_bytes() == before


def test_two_processes_learn_as_one_with_twice_the_batch(monkeypatch):
    """Augmentation is off in both, since each process draws its own."""
    Path("plain.py").write_text(
        "from dataclasses import replace\n"
        "from panoexport.cli import main\n"
        "from panoexport.training.recipes import RECIPES\n"
        "RECIPES['panolite'] = replace(RECIPES['panolite'], augment=lambda batch, rng: batch, frozen=('-',))\n"
        "main()\n"
    )
    command = ["train", "panolite", "--data", "synthetic:4", "--init", "panolite", "--steps", "2", "--device", "cpu"]
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--rdzv-backend=c10d",
        "--rdzv-endpoint=127.0.0.1:0",
        "--local-addr=127.0.0.1",
    ]
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    subprocess.run([*launcher, "plain.py", *command, "--batch", "1", "-o", "two"], check=True, timeout=300)
    subprocess.run([sys.executable, "plain.py", *command, "--batch", "2", "-o", "one"], check=True, timeout=300)
    start, one, two = (weights(path)["refine.weight"] for path in ("panolite", "one/last.pt", "two/last.pt"))
    assert (one - two).abs().mean() < 0.02 * (one - start).abs().mean()


@pytest.mark.parametrize("ending", [".depth-mm.png", ".json"])
def test_a_broken_sample_is_named_and_training_goes_on(rooms, ending):
    shutil.copytree(rooms, "data", ignore=shutil.ignore_patterns("room-10[4-9]*"))
    broken = training.entries_for(["data"], "train", ["depth"])[0].image.with_suffix(ending)
    broken.write_bytes(broken.read_bytes()[:40])
    result = run(*TINY_COMMAND[:2], *TINY_COMMAND[4:], "--data", "data", "-o", "run")
    assert result.stderr.count(broken.name) == 1 and Path("run/best.pt").exists()


def test_divergence_never_replaces_a_good_checkpoint():
    trainer = Trainer(TINY, Path("run"), CPU, 0)
    trainer.model.network.refine.bias.data[0] = torch.nan
    with pytest.raises(PanoexportError, match="diverged"):
        trainer.save(Path("last.pt"))
    assert not Path("last.pt").exists()


def test_starts_from_a_checkpoints_convolutions_alone():
    models.save(trained := small_model("egformer", seed=1), "trained.pt")
    state, given = (
        starting_model("egformer", {}, "trained.pt", True).network.state_dict(),
        trained.network.state_dict(),
    )
    kept = {key for key in state if torch.equal(state[key], given[key])}
    assert {"patch_embed.0.weight", "tune5.conv.bias", "output_conv.4.weight"} < kept
    assert not any("qkv" in key or "dwconv" in key for key in kept)


def test_starts_from_imagenet_weights_under_torchvisions_names(monkeypatch):
    from safetensors.torch import save_file

    encoder = small_model("panolite", seed=1).network.encoder.state_dict()
    save_file(
        {
            key.replace("1.1.weight", "1.weight").replace("2.1.weight", "2.weight"): value
            for key, value in encoder.items()
        },
        "hub",
    )
    monkeypatch.setattr(training.initial_weights, "hf_hub_download", lambda *_: "hub")
    torch.testing.assert_close(starting_model("panolite", {}, "imagenet", False).network.encoder.state_dict(), encoder)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["panolite", "dopnet", "horizonnet"])
def test_fetches_the_real_imagenet_backbones(name):
    state = starting_model(name, SMALL[name], "imagenet", False).network.state_dict()
    assert next(value for key, value in state.items() if key.endswith("encoder.bn1.running_mean")).any()


@pytest.mark.slow
def test_panobases_encoder_is_dinov2():
    reference = pytest.importorskip("transformers").Dinov2Model.from_pretrained("facebook/dinov2-small").eval()
    encoder = starting_model("panobase", SMALL["panobase"], "imagenet", False).network.encoder
    image = torch.randn(1, 3, 128, 256, generator=torch.Generator().manual_seed(0))
    shrunk = torch.nn.functional.avg_pool2d(image.repeat_interleave(7, 2).repeat_interleave(7, 3), 8)
    with torch.no_grad():
        expected = reference(shrunk).last_hidden_state[:, 1:]
        for training_mode in (False, True):
            ours = encoder.train(training_mode)(image)[-1].flatten(2).mT
            torch.testing.assert_close(ours, expected, atol=2e-3, rtol=0)


def test_two_stages_and_processes_share_out_each_epoch():
    schedule = Schedule(count=12, first_stage_count=4, batch=1, processes=2, seed=0).lasting(epochs=70, steps=None)
    assert (schedule.first_stage_steps, schedule.steps) == (50 * 2, 50 * 2 + 20 * 6)
    seen = np.hstack([list(schedule.indices(0, rank)) for rank in (0, 1)])
    assert sorted(seen[:2].ravel()) == [0, 1, 2, 3] and seen[:100].max() == 3 and seen[100:].max() == 11
    rates = [RECIPES["egformer"].schedule(schedule.progress(step)) for step in (0, 99, 107, 219)]
    assert rates == pytest.approx([1, 1, 0.95, 0.95**19])


def test_a_pool_uses_each_room_a_few_times_and_processes_share_none():
    schedule = Schedule(count=10**5, first_stage_count=0, batch=64, processes=2, seed=0, pooled=True)
    steps = 2 * POOL_SIZE * POOL_USES // 64
    first, second = (np.array(list(islice(schedule.indices(0, rank), steps))) for rank in (0, 1))
    assert set(Counter(first.ravel()).values()) == {POOL_USES} and not np.intersect1d(first, second).size
    assert len(np.unique(first[: steps // 2])) == POOL_SIZE and all(len(set(batch)) == 64 for batch in first)
    assert next(schedule.indices(70, 1)) == second[70].tolist()


def test_kept_rooms_are_rendered_once():
    card = small_model("panolite").card()
    (a,), (b,), (a_again,), _, (a_evicted,) = feed([5, 6, 7], [[0], [1], [0], [2], [0]], card, CPU, keep_rooms=2)
    assert a_again is a and b is not a and a_evicted is not a and torch.equal(a_evicted.image, a.image)


def test_the_laplace_loss_is_least_at_the_mean_error_and_leaves_depth_alone():
    errors = torch.tensor([0.1, -0.3, torch.nan, -torch.inf, 0.2], requires_grad=True)
    scale = torch.tensor(0.4, requires_grad=True)  # the sky's error counts as one
    losses.laplace(scale.expand(5), errors).backward()
    assert scale.grad == pytest.approx(0, abs=1e-5) and errors.grad is None


@pytest.mark.parametrize("kind", list(DepthKind))
def test_the_default_loss_is_zero_for_perfect_outputs_of_each_kind(kind):
    batch = replace(room_batch(), camera_height=torch.full((1, 1, 1, 1), 2.0))
    batch.depth[..., 6, :] = torch.inf
    metres = batch.depth.nan_to_num(1, posinf=1)
    depths = {"metres": metres, "camera-heights": metres / 2, "relative": 3 * metres + 1, "inverse": 2 / batch.depth}
    horizon = torch.tensor(sphere.wall_distances(L_ROOM, 256)[None], dtype=torch.float32)
    outputs = {"depth": depths[kind.value].nan_to_num(), "horizon": horizon, "ratio": batch.ratio}
    assert sum(losses.by_outputs(outputs, batch, kind).values()) < 1e-4
    assert losses.by_outputs(outputs | {"depth": metres**2}, batch, kind)["depth"] > 1e-3


def test_a_registered_architecture_trains_and_resumes(rooms, monkeypatch):
    monkeypatch.setattr(models.registry, "ARCHITECTURES", dict(models.ARCHITECTURES))
    Path("mine.py").write_text(
        "from torch import nn\n"
        "from panoexport import models\n"
        "class Net(nn.Conv2d):\n"
        "    def forward(self, x):\n"
        "        return super().forward(x).view(len(x), -1).view(len(x), 4, 32, 64).mean(1)\n"
        "models.register('mine', lambda: Net(3, 4, 1), size=(64, 32), normalize='none', depth='metres')\n"
    )
    command = [
        "train",
        "mine.py:mine",
        "--data",
        rooms,
        "--steps",
        12,
        "--rate",
        0.1,
        "--validate-every",
        4,
        "-o",
        "run",
    ]
    errors = [float(value) for value in re.findall(r"abs_rel ([\d.]+)", run(*command).stderr)]
    assert len(errors) == 3 and min(errors) < 0.5  # a network that answers zero scores 1
    assert "step 12 of 12" in run(*command).stderr


def test_egformers_loss_ignores_scale_shift_and_invalid_pixels():
    batch = room_batch()
    perfect = (0.3 - 0.05 * batch.depth).nan_to_num(7).requires_grad_()
    assert sum(losses.scale_and_shift({"depth": perfect}, batch).values()) < 1e-5
    sum(losses.scale_and_shift({"depth": perfect**2}, batch).values()).backward()
    assert perfect.grad.isfinite().all() and not perfect.grad[..., :5, :].any() and perfect.grad.any()


def test_the_wall_mask_comes_from_the_layout():
    z = layout_of(L_ROOM).depth(64) * sphere.rays(64)[..., 2]
    assert np.mean(losses.wall_mask(room_batch())[0, 0].numpy() == ((z > -0.99999) & (z < 0.79999))) > 0.999


def test_wall_shape_losses_match_the_authors(shared):
    for case in postprocess_cases("rooms"):
        true = sphere.wall_distances(from_xz(case["true_corners_xz"]), 256)
        ours = losses.wall_shape(torch.tensor([case["depth"]]), torch.tensor(true[None], dtype=torch.float32))
        expected = [case["results"]["raw"][f"{name}_loss"] for name in ("normal", "gradient")]
        assert [float(value) for value in ours] == pytest.approx(expected, abs=1e-4)


def test_the_built_in_checkpoint_is_the_model_that_the_runtime_serves(lite, room):
    model = models.load("panolite")
    assert model.card().weights == lite.card.weights and "depth_error" in lite.card.outputs
    eager = Engine(models.TorchBackend(model.network, model.card(), CPU)).raw(room)
    for name, served in lite.raw(room).items():
        np.testing.assert_allclose(served, eager[name], rtol=1e-3)
