"""A model, its optimiser, and how far they have come."""

import math
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, distributed, nn

from panoexport import models
from panoexport.runtime import InputError, PanoexportError

from .data.samples import Batch
from .initial_weights import IMAGENET, SCRATCH, starting_model
from .optimiser import Optimiser
from .recipes import recipe_for
from .runs import LAST, Settings

_DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def _working_dtype(precision: str | None, device: torch.device) -> torch.dtype:
    if precision:
        return _DTYPES[precision]
    if device.type != "cuda":
        return torch.float32
    return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16


class Trainer:
    """Starts a run, or takes it up from the `last.pt` in its folder.

    Attributes:
        step: how many steps have been taken.
        seconds: how long the run has been going, over all its starts.
        best: the lowest validation error so far.
    """

    def __init__(self, settings: Settings, folder: Path, device: torch.device, rank: int) -> None:
        self.settings, self.recipe, self.device, self.rank = settings, recipe_for(settings.arch), device, rank
        self.step, self.seconds, self.best = 0, 0.0, math.inf
        init = settings.init or (IMAGENET if models.architecture(settings.arch).imagenet else SCRATCH)
        resuming = (folder / LAST).exists()
        torch.manual_seed(settings.seed)
        if resuming:
            self.model = models.load(folder / LAST, settings.arch)
        else:
            options = {**self.recipe.options, **settings.options}
            self.model = starting_model(settings.arch, options, init, settings.convolutions_only)

        self.memory_format = torch.channels_last if self.recipe.channels_last else torch.contiguous_format
        network = self.model.network.to(device)
        if self.recipe.channels_last:
            network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.fine_tuning_encoder = init != SCRATCH and bool(self.recipe.frozen)
        self.optimiser = Optimiser(self._peak_learning_rates(), self.recipe)
        self.dtype = _working_dtype(settings.precision, device)
        self.scaler = torch.GradScaler(device.type, enabled=self.dtype == torch.float16)
        if resuming:
            self._restore(folder / LAST)
        self.forward = nn.parallel.DistributedDataParallel(network) if distributed.is_initialized() else network

    def _peak_learning_rates(self) -> dict[Tensor, float]:
        """The rate of each parameter that learns. The others are frozen here."""
        full_rate = self.settings.learning_rate or self.recipe.learning_rate
        peaks: dict[Tensor, float] = {}
        for name, parameter in self.model.network.named_parameters():
            pretrained = self.fine_tuning_encoder and name.startswith("encoder.")
            if pretrained and name.startswith(self.recipe.frozen):
                parameter.requires_grad_(False)
            if parameter.requires_grad:
                peaks[parameter] = full_rate * (self.recipe.encoder_share if pretrained else 1)
        return peaks

    def _restore(self, path: Path) -> None:
        state = models.checkpoints.read(path).get("training", {})
        if not self.optimiser.parts.keys() <= state.keys():
            raise InputError(
                f"{path} lacks the state of this release's optimiser: go on in a new folder, with --init {path}"
            )
        for key, part in self.optimiser.parts.items():
            part.load_state_dict(state[key])
        self.scaler.load_state_dict(state["scaler"])
        self.step, self.seconds, self.best = state["step"], state.get("seconds", 0.0), state["best"]

    def train_step(self, batch: Batch, done: float) -> dict[str, Tensor]:
        """Take one step, `done` of the way through the run, and return the loss's terms."""
        network = self.model.network.train()
        if self.fine_tuning_encoder:
            self._hold_batch_statistics(network.get_submodule("encoder"))
        rng = np.random.default_rng([self.settings.seed, self.step, self.rank])
        torch.manual_seed(rng.integers(2**62))
        batch = self.recipe.augment(batch, rng)
        with torch.autocast(self.device.type, self.dtype, enabled=self.dtype != torch.float32):
            outputs = self.forward(batch.image.contiguous(memory_format=self.memory_format))
        terms = self.recipe.loss({name: value.float() for name, value in outputs.items()}, batch)
        loss = torch.stack(list(terms.values())).sum()

        self.optimiser.zero_grad()
        self.scaler.scale(loss).backward()
        if self.recipe.clip:
            self.scaler.unscale_(self.optimiser)
            nn.utils.clip_grad_norm_(network.parameters(), self.recipe.clip)
        self.optimiser.scale_learning_rates(self.recipe.schedule(done))
        self.scaler.step(self.optimiser)
        self.scaler.update()
        self.step += 1
        return {name: value.detach() for name, value in terms.items()}

    @staticmethod
    def _hold_batch_statistics(encoder: nn.Module) -> None:
        if any(isinstance(module, nn.BatchNorm2d) for module in encoder.modules()):
            encoder.eval()

    def save(self, path: Path) -> None:
        """Write a checkpoint that the run can be resumed from."""
        if not all(parameter.isfinite().all() for parameter in self.model.network.parameters()):
            raise PanoexportError(
                f"training diverged by step {self.step}; start a new run with a lower --learning-rate"
            )
        state = {key: part.state_dict() for key, part in self.optimiser.parts.items()}
        progress = {"step": self.step, "seconds": self.seconds, "best": self.best}
        models.save(self.model, path, training={**state, "scaler": self.scaler.state_dict(), **progress})
