"""The training loop, in one process or in each of those that `torchrun` starts."""

import logging
import math
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import torch
from torch import distributed, nn
from torch.utils.tensorboard import SummaryWriter

from panoexport import models
from panoexport.runtime import PanoexportError, progress

from . import validation
from .data.feed import feed
from .data.samples import Batch
from .data.sources import ENDLESS, entries_for
from .initial_weights import IMAGENET, SCRATCH, starting_model
from .optimiser import Optimiser
from .recipes import RECIPES
from .runs import BEST, LAST, Settings, claim
from .schedule import Schedule

log = logging.getLogger("panoexport")

#: `last.pt` is never older than this, so a killed run loses little.
SAVE_SECONDS = 120
_ENDLESS_STEPS = 20_000
_TILT_DEG = 2
_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class Trainer:
    """A model, its optimiser, and the step that they have reached."""

    def __init__(self, settings: Settings, folder: Path, device: torch.device, rank: int) -> None:
        init = settings.init or (IMAGENET if models.architecture(settings.arch).imagenet else SCRATCH)
        self.settings, self.recipe, self.device, self.rank = settings, RECIPES[settings.arch], device, rank
        resume = (folder / LAST).exists()
        torch.manual_seed(settings.seed)
        if resume:
            self.model = models.load(folder / LAST)
        else:
            self.model = starting_model(settings.arch, settings.options, init, settings.convolutions_only)
        network = self.model.network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.frozen = () if init == SCRATCH else self.recipe.frozen
        for name, parameter in network.named_parameters():
            parameter.requires_grad_(not name.startswith(self.frozen))

        rate = settings.rate or self.recipe.rate
        peaks: dict[torch.Tensor, float] = {
            parameter: rate * (self.recipe.backbone_rate if self.frozen and name.startswith("encoder.") else 1)
            for name, parameter in network.named_parameters()
            if parameter.requires_grad
        }
        state = models.checkpoints.read(folder / LAST)["training"] if resume else {}
        # A run keeps the optimiser that it began with.
        self.optimiser = Optimiser(peaks, self.recipe, muon="muon" in state if resume else self.recipe.muon)
        mixed = device.type == "cuda" and ("bf16" if torch.cuda.is_bf16_supported(False) else "fp16")
        self.dtype = _DTYPES[settings.precision or mixed or "fp32"]
        self.scaler = torch.GradScaler(device.type, enabled=self.dtype == torch.float16)
        self.step, self.best = 0, math.inf
        if resume:
            for key, part in self.optimiser.parts.items():
                part.load_state_dict(state[key])
            self.scaler.load_state_dict(state["scaler"])
            self.step, self.best = state["step"], state["best"]
        self.forward = nn.parallel.DistributedDataParallel(network) if distributed.is_initialized() else network

    def train_step(self, batch: Batch, done: float) -> dict[str, torch.Tensor]:
        """Take one step, `done` of the way through the run, and return the loss's terms."""
        network = self.model.network.train()
        if self.frozen:
            network.get_submodule("encoder").eval()
        rng = np.random.default_rng([self.settings.seed, self.step, self.rank])
        torch.manual_seed(rng.integers(2**62))
        batch = self.recipe.augment(batch, rng)
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            outputs = self.forward(batch.image.contiguous(memory_format=torch.channels_last))
        terms = self.recipe.loss({name: value.float() for name, value in outputs.items()}, batch)
        self.optimiser.zero_grad()
        self.scaler.scale(torch.stack(list(terms.values())).sum()).backward()
        if self.recipe.clip:
            self.scaler.unscale_(self.optimiser)
            nn.utils.clip_grad_norm_(network.parameters(), self.recipe.clip)
        self.optimiser.set_rates(self.recipe.schedule(done))
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.step += 1
        return {name: value.detach() for name, value in terms.items()}

    def save(self, path: Path) -> None:
        if not all(parameter.isfinite().all() for parameter in self.model.network.parameters()):
            raise PanoexportError(f"training diverged by step {self.step}; start a new run with a lower --rate")
        state = {key: part.state_dict() for key, part in (self.optimiser.parts | {"scaler": self.scaler}).items()}
        models.save(self.model, path, training={**state, "step": self.step, "best": self.best})


@contextmanager
def _processes(device_name: str) -> Iterator[tuple[torch.device, int, int]]:
    """This process's device, its rank and the number of processes."""
    device = models.choose_device(device_name)
    if "RANK" not in os.environ:
        yield device, 0, 1
        return
    if device.type == "cuda":
        device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield device, distributed.get_rank(), distributed.get_world_size()
    finally:
        distributed.destroy_process_group()


def train(settings: Settings, folder: Path, device_name: str = "auto", workers: int | None = None) -> Path:
    """Train, or resume the run in `folder`, and return the path of its best checkpoint."""
    with ExitStack() as stack:
        device, rank, processes = stack.enter_context(_processes(device_name))
        outputs, recipe = models.architecture(settings.arch).outputs, RECIPES[settings.arch]
        entries, early = entries_for(settings.data, "train", outputs, recipe.first_source)
        held_out, _ = entries_for(settings.data, "val", outputs)
        if rank == 0:
            stack.enter_context(claim(folder, settings, processes))
        trainer = Trainer(settings, folder, device, rank)
        steps = settings.steps or (_ENDLESS_STEPS if ENDLESS in settings.data and not settings.epochs else None)
        batch, epochs = settings.batch or recipe.batch, settings.epochs or recipe.epochs
        schedule = Schedule.plan(len(entries), early, batch, processes, settings.seed, epochs, steps)
        every = settings.validate_every or min(max(len(entries) // (batch * processes), 100), 2000)
        if trainer.step:
            log.info("%s is at step %d of %d", folder, trainer.step, schedule.steps)
        if workers is None:
            workers = 0 if device.type == "cpu" else min(8, os.cpu_count() or 1)

        batches = feed(
            entries,
            schedule.indices(trainer.step, rank),
            trainer.model.card(),
            device,
            workers,
            _TILT_DEG,
            skip_broken=True,
        )
        board = stack.enter_context(SummaryWriter(folder, purge_step=trainer.step + 1)) if rank == 0 else None
        saved = time.monotonic()
        for samples in progress.track(batches, "Training", schedule.steps, trainer.step, show=rank == 0):
            terms = trainer.train_step(Batch.of(samples, device), schedule.progress(trainer.step))
            if board is None:
                continue
            last = trainer.step == schedule.steps
            if trainer.step % 10 == 1 or last:
                for name, value in {**terms, "total": sum(terms.values())}.items():
                    board.add_scalar(f"loss/{name}", value, trainer.step)
                board.add_scalar("rate", trainer.optimiser.rate, trainer.step)
            if due := trainer.step % every == 0 or last:
                error = validation.validate(trainer.model, held_out, device, board, trainer.step)
                if error < trainer.best:
                    trainer.best = error
                    models.save(trainer.model, folder / BEST)
            if due or time.monotonic() - saved > SAVE_SECONDS:
                trainer.save(folder / LAST)
                saved = time.monotonic()
    return folder / BEST
