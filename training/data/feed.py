"""From entries to samples: loading in worker processes, and rendering on the training device."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import shapely
import torch
from numpy.typing import NDArray
from torch.utils.data import DataLoader, Dataset

from panoexport.runtime import Card, InputError, PanoexportError

from ..rooms import Plan, draw_plan, render
from .entries import Entry
from .samples import Sample

_TRIES = 10


@dataclass
class _Loader(Dataset):
    entries: Sequence[Entry | int]
    card: Card
    skip_broken: bool
    rendered: Mapping[int, Sample]  # stays empty in a worker process, which has the time to draw plans again

    def __getitem__(self, index: int) -> list[Sample | Plan | PanoexportError]:
        """The errors of the broken entries from `index` on, followed by the first good one if there is one."""
        results: list[Sample | Plan | PanoexportError] = []
        for n in range(index, index + min(_TRIES if self.skip_broken else 1, len(self.entries))):
            entry = self.entries[n % len(self.entries)]
            if isinstance(entry, int):
                return [*results, self.rendered.get(entry) or draw_plan(entry)]
            try:
                return [*results, self._load(entry)]
            except PanoexportError as error:
                results.append(error)  # raised in a worker, it would come back wrapped in a traceback
        return results

    def _load(self, entry: Entry) -> Sample:
        sample = entry.load(self.card)
        if self.skip_broken and sample.corners is not None and not _holds_camera(sample.corners):
            raise InputError(f"the label of {entry.image} has the camera outside the room")
        return sample


def _holds_camera(corners: NDArray) -> bool:
    """A room that does not can be scored, but it has no wall in some directions to learn from."""
    return bool(shapely.contains_xy(shapely.polygons(corners), 0, 0))


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("panoexport").warning("skipping a sample: %s", message)


def _first_good(results: list[Sample | Plan | PanoexportError]) -> Sample | Plan:
    *errors, item = results
    if isinstance(item, PanoexportError):
        raise item
    for error in errors:
        _warn_once(str(error))
    return item


def feed(
    entries: Sequence[Entry | int],
    batches: Iterable[list[int]],
    card: Card,
    device: torch.device,
    workers: int = 0,
    tilt_deg: float = 0,
    skip_broken: bool = False,
    keep_rooms: int = 0,
) -> Iterator[list[Sample]]:
    """Samples at the card's size for each list of indices. An entry that is a number is a room's seed.

    Args:
        skip_broken: a broken entry is named and the next takes its place; `_TRIES` in a row are an error.
        keep_rooms: how many of the latest rendered rooms stay in the device's memory, to be used again.
    """
    width, height = card.input_size
    rendered: dict[int, Sample] = {}  # by seed, the oldest first
    loader = DataLoader(
        _Loader(entries, card, skip_broken, rendered),
        batch_sampler=batches,
        num_workers=workers,
        collate_fn=list,
        generator=torch.Generator(),
    )
    # A GPU wants many rooms at once; a CPU is quickest when one room fits its cache.
    at_once = 1 if device.type == "cpu" else max(1, 2**21 // (width * height))
    for loaded in loader:
        items = [_first_good(results) for results in loaded]
        new_plans = [item for item in items if isinstance(item, Plan) and item.seed not in rendered]
        for start in range(0, len(new_plans), at_once):
            plans = new_plans[start : start + at_once]
            for plan, sample in zip(plans, render(plans, height, device, tilt_deg)):
                rendered[plan.seed] = sample
        yield [rendered[item.seed] if isinstance(item, Plan) else item for item in items]
        while len(rendered) > keep_rooms:
            del rendered[next(iter(rendered))]
