"""The training loop, in one process or in each of those that `torchrun` starts."""

import logging
import math
import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor, distributed
from torch.utils.tensorboard import SummaryWriter

from panoexport import models
from panoexport.runtime import progress

from . import validation
from .data.entries import Entry
from .data.feed import feed
from .data.samples import Batch
from .data.sources import ENDLESS, TrainingData
from .initial_weights import IMAGENET, SCRATCH, starting_model
from .recipes import Recipe, recipe_for
from .runs import BEST, LAST, Settings, claim
from .schedule import POOL_SIZE, Schedule
from .trainer import Trainer

log = logging.getLogger("panoexport")

#: `last.pt` is never older than this, so a killed run loses little.
SAVE_SECONDS = 120
_ENDLESS_STEPS = 20_000
_TILT_DEG = 2
#: A fixed set of rendered rooms smaller than this is kept in memory. A pixel takes 3 bytes of colour and 4 of depth.
_CACHE_BYTES, _BYTES_PER_PIXEL = 6 * 2**30, 7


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


def _plan(settings: Settings, recipe: Recipe, data: TrainingData, processes: int) -> Schedule:
    endless = ENDLESS in settings.data
    batch = settings.batch or recipe.batch
    schedule = Schedule(len(data.entries), data.first_stage_count, batch, processes, settings.seed, pooled=endless)
    if settings.minutes:
        return schedule
    steps = settings.steps or (_ENDLESS_STEPS if endless and not settings.epochs else None)
    return schedule.lasting(settings.epochs or recipe.epochs, steps)


def _rooms_to_keep(entries: Sequence[Entry | int], schedule: Schedule, size: tuple[int, int]) -> int:
    if schedule.pooled:
        return POOL_SIZE
    rooms = sum(isinstance(entry, int) for entry in entries)
    return rooms if rooms * size[0] * size[1] * _BYTES_PER_PIXEL < _CACHE_BYTES else 0


def _share_done(trainer: Trainer, schedule: Schedule) -> float:
    """From 0 to 1. By the clock, every process follows the first one's, so that all stop at the same step."""
    if not trainer.settings.minutes:
        return schedule.progress(trainer.step)
    seconds = trainer.seconds
    if distributed.is_initialized():
        shared = torch.tensor(seconds, dtype=torch.float64, device=trainer.device)
        distributed.broadcast(shared, src=0)
        seconds = shared.item()
    return min(seconds / (60 * trainer.settings.minutes), 1)


class _Recorder:
    """What only the first process does: curves, validation and checkpoints."""

    def __init__(self, trainer: Trainer, folder: Path, held_out: Sequence[Entry | int], board: SummaryWriter) -> None:
        self.trainer, self.folder, self.held_out, self.board = trainer, folder, held_out, board
        self.saved_at = time.monotonic()

    def validate(self, model: models.Model) -> None:
        """Score a model, and make it `best.pt` if it is the best so far."""
        trainer = self.trainer
        error = validation.validate(model, self.held_out, trainer.device, self.board, trainer.step)
        if error < trainer.best:
            trainer.best = error
            models.save(model, self.folder / BEST)

    def after_step(self, terms: dict[str, Tensor], validate_every: int, last: bool) -> None:
        trainer = self.trainer
        if trainer.step % 10 == 1 or last:
            for name, value in {**terms, "total": sum(terms.values())}.items():
                self.board.add_scalar(f"loss/{name}", value, trainer.step)
            self.board.add_scalar("learning_rate", trainer.optimiser.learning_rate, trainer.step)
        due = trainer.step % validate_every == 0 or last
        if due:
            self.validate(trainer.model)
        if due or time.monotonic() - self.saved_at > SAVE_SECONDS:
            trainer.save(self.folder / LAST)
            self.saved_at = time.monotonic()


def _validate_initial_weights(recorder: _Recorder, settings: Settings) -> None:
    """Let a trained `--init` compete for `best.pt` as it is, without any head that this run adds."""
    if settings.init not in (None, SCRATCH, IMAGENET) and not settings.convolutions_only:
        recorder.validate(starting_model(settings.arch, settings.options, settings.init, convolutions_only=False))


def train(settings: Settings, folder: Path, device_name: str = "auto", workers: int | None = None) -> Path:
    """Train, or resume the run in `folder`, and return the path of its best checkpoint."""
    with ExitStack() as stack:
        device, rank, processes = stack.enter_context(_processes(device_name))
        recipe = recipe_for(settings.arch)
        data = TrainingData(settings.data, models.architecture(settings.arch).outputs, recipe.first_source)
        if rank == 0:
            stack.enter_context(claim(folder, settings, processes, data.digest()))
        trainer = Trainer(settings, folder, device, rank)
        schedule = _plan(settings, recipe, data, processes)
        steps_per_epoch = schedule.count // (schedule.batch * processes)
        validate_every = settings.validate_every or min(max(steps_per_epoch, 100), 2000)

        recorder = None
        if rank == 0:
            trainer.model = replace(trainer.model, trained_on=data.marks(earlier=trainer.model.trained_on))
            board = stack.enter_context(SummaryWriter(folder, purge_step=trainer.step + 1))
            recorder = _Recorder(trainer, folder, data.held_out, board)
            if trainer.step:
                log.info("%s is at step %d%s", folder, trainer.step, f" of {schedule.steps}" if schedule.steps else "")
            else:
                _validate_initial_weights(recorder, settings)

        done = _share_done(trainer, schedule)
        if done == 1:
            return folder / BEST
        if workers is None:
            workers = 0 if device.type == "cpu" else min(8, os.cpu_count() or 1)
        card = trainer.model.card()
        keep = _rooms_to_keep(data.entries, schedule, card.input_size)
        indices = schedule.indices(trainer.step, rank)
        batches = feed(data.entries, indices, card, device, workers, _TILT_DEG, skip_broken=True, keep_rooms=keep)

        display = stack.enter_context(progress.bars(show=rank == 0))
        unit, length = ("steps", schedule.steps) if schedule.steps else ("seconds", 60 * (settings.minutes or 0))
        bar = display.add_task(f"Training ({unit})", total=math.ceil(length))
        began = time.monotonic() - trainer.seconds
        for samples in batches:
            terms = trainer.train_step(Batch.of(samples, device), done)
            trainer.seconds = time.monotonic() - began
            done = _share_done(trainer, schedule)
            display.update(bar, completed=trainer.step if schedule.steps else trainer.seconds)
            if recorder:
                recorder.after_step(terms, validate_every, last=done == 1)
            if done == 1:
                break
    return folder / BEST
