"""From entries to samples: loading in worker processes, and rendering on the training device."""

import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import torch
from torch.utils.data import DataLoader, Dataset

from panoexport.runtime import Card, PanoexportError

from ..rooms import Plan, draw_plan, render
from .entries import Entry
from .samples import Sample

#: A set of rendered rooms smaller than this is kept in memory after its first use.
_CACHE_BYTES = 6 * 2**30
_TRIES = 10


@dataclass
class _Loader(Dataset):
    entries: Sequence[Entry | int]
    card: Card
    tries: int
    rendered: Mapping[int, Sample]  # stays empty in a worker process, which has the time to draw plans again

    def __getitem__(self, index: int) -> list[Sample | Plan | PanoexportError]:
        """The errors of the broken entries from `index` on, followed by the first good one if there is one."""
        results: list[Sample | Plan | PanoexportError] = []
        for n in range(index, index + min(self.tries, len(self.entries))):
            entry = self.entries[n % len(self.entries)]
            if isinstance(entry, int):
                return [*results, self.rendered.get(entry) or draw_plan(entry)]
            try:
                return [*results, entry.load(self.card)]
            except PanoexportError as error:
                results.append(error)  # raised in a worker, it would come back wrapped in a traceback
        return results


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("panoexport").warning("skipping a sample: %s", message)


def feed(
    entries: Sequence[Entry | int],
    batches: Iterable[list[int]],
    card: Card,
    device: torch.device,
    workers: int = 0,
    tilt_deg: float = 0,
    skip_broken: bool = False,
) -> Iterator[list[Sample]]:
    """Samples at the card's size for each list of indices. An entry that is a number is a room's seed.

    With `skip_broken`, a broken entry is named and the next takes its place; `_TRIES` in a row are an error.
    """
    width, height = card.input_size
    keep = sum(isinstance(entry, int) for entry in entries) * width * height * 7 < _CACHE_BYTES
    rendered: dict[int, Sample] = {}
    loader = DataLoader(
        _Loader(entries, card, _TRIES if skip_broken else 1, rendered),
        batch_sampler=batches,
        num_workers=workers,
        collate_fn=list,
        generator=torch.Generator(),
    )
    # A GPU wants many rooms at once; a CPU is quickest when one room fits its cache.
    group = 1 if device.type == "cpu" else max(1, 2**21 // (width * height))
    for loaded in loader:
        items = []
        for *errors, item in loaded:
            if isinstance(item, PanoexportError):
                raise item
            for error in errors:
                _warn_once(str(error))
            items.append(item)
        plans = [item for item in items if isinstance(item, Plan) and item.seed not in rendered]
        for start in range(0, len(plans), group):
            some = plans[start : start + group]
            rendered.update(zip((plan.seed for plan in some), render(some, height, device, tilt_deg)))
        yield [rendered[item.seed] if isinstance(item, Plan) else item for item in items]
        if not keep:
            rendered.clear()
