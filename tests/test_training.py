import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import L_ROOM, SMALL, from_xz, layout_of, postprocess_cases, refused, run, small_model
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from panoexport import models, training
from panoexport.runtime import PanoexportError
from panoexport.runtime.geometry import sphere
from panoexport.training import loop, losses
from panoexport.training.data.samples import Batch, Sample
from panoexport.training.initial_weights import starting_model
from panoexport.training.recipes import RECIPES
from panoexport.training.rooms import draw_plan, render
from panoexport.training.schedule import Schedule

CPU = torch.device("cpu")
TINY = training.Settings("panolite", ("synthetic:4",), {"height": 128}, "scratch", steps=6, batch=2, validate_every=3)
TINY_COMMAND = (
    "train",
    "panolite",
    "--data",
    "synthetic:4",
    "--height",
    128,
    "--init",
    "scratch",
    "--batch",
    2,
    "--steps",
    3,
)


def weights(path):
    return models.load(path).network.state_dict()


def room_batch():
    depth = torch.from_numpy(layout_of(L_ROOM).depth(64))[None]
    depth[:, :5] = torch.nan
    return Batch.of([Sample("", torch.zeros(3, 64, 128), depth, L_ROOM, 0.8, 1)], CPU)


@pytest.mark.parametrize("name", models.ARCHITECTURES)
def test_each_architecture_learns(name):
    rate = max(2e-4, RECIPES[name].rate)
    trainer = loop.Trainer(training.Settings(name, (), SMALL[name], "scratch", rate=rate), Path("run"), CPU, 0)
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
        return learn(self, batch, done)

    training.train(TINY, Path("whole"), "cpu")
    learn = loop.Trainer.learn
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(loop.Trainer, "train_step", dying)
        training.train(TINY, Path("killed"), "cpu")
    assert models.checkpoints.read("killed/last.pt")["training"]["step"] == 3
    training.train(TINY, Path("killed"), "cpu", workers=1)
    for name in ("last.pt", "best.pt"):
        torch.testing.assert_close(weights(f"killed/{name}"), weights(f"whole/{name}"), rtol=0, atol=0)


def test_a_run_saved_with_adamw_alone_resumes_with_it(monkeypatch):
    batch = Batch.of(render([draw_plan(1)], 128, CPU), CPU)
    with monkeypatch.context() as patch:
        patch.setitem(RECIPES, "panolite", replace(RECIPES["panolite"], muon=False, rate=6e-4))
        unbroken = loop.Trainer(TINY, Path(), CPU, 0)
    unbroken.train_step(batch, 0.1)
    unbroken.save(Path("last.pt"))
    assert set(models.checkpoints.read("last.pt")["training"]) == {"optimiser", "scaler", "step", "best"}
    resumed = loop.Trainer(TINY, Path(), CPU, 0)
    for trainer in (unbroken, resumed):
        trainer.train_step(batch, 0.2)
    torch.testing.assert_close(resumed.model.network.state_dict(), unbroken.model.network.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("overflow", [False, True])
def test_a_step_moves_every_weight_or_on_overflow_none(overflow):
    trainer = loop.Trainer(replace(TINY, init="panolite"), Path("run"), CPU, 0)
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


def test_a_broken_sample_is_named_and_training_goes_on(rooms):
    shutil.copytree(rooms, "data", ignore=shutil.ignore_patterns("room-10[4-9]*"))
    broken = training.entries_for(["data"], "train", ["depth"])[0][0].depth.path
    broken.write_text("junk")
    result = run(*TINY_COMMAND[:2], *TINY_COMMAND[4:], "--data", "data", "-o", "run")
    assert result.stderr.count(broken.name) == 1 and Path("run/best.pt").exists()


def test_divergence_never_replaces_a_good_checkpoint():
    trainer = loop.Trainer(TINY, Path("run"), CPU, 0)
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


def test_two_stages_and_processes_share_out_each_epoch():
    schedule = Schedule.plan(count=12, early=4, batch=1, processes=2, seed=0, epochs=70, steps=None)
    assert (schedule.switch, schedule.steps) == (50 * 2, 50 * 2 + 20 * 6)
    seen = np.hstack([list(schedule.indices(0, rank)) for rank in (0, 1)])
    assert sorted(seen[:2].ravel()) == [0, 1, 2, 3] and seen[:100].max() == 3 and seen[100:].max() == 11
    rates = [RECIPES["egformer"].schedule(schedule.progress(step)) for step in (0, 99, 107, 219)]
    assert rates == pytest.approx([1, 1, 0.95, 0.95**19])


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
