"""From entries to samples: loading in worker processes, and rendering on the training device."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import torch
from torch.utils.data import DataLoader, Dataset

from panoexport.runtime import Card, PanoexportError

from .entries import Entry
from .rooms import Plan, draw_plan, render
from .samples import Sample

#: A set of rendered rooms smaller than this is kept in memory after its first use.
_CACHE_BYTES = 6 * 2**30


@dataclass
class _Loader(Dataset):
    entries: Sequence[Entry | int]
    card: Card

    def __getitem__(self, index: int) -> Sample | Plan | PanoexportError:
        entry = self.entries[index]
        try:
            return draw_plan(entry) if isinstance(entry, int) else entry.load(self.card)
        except PanoexportError as error:
            return error  # raised in a worker, it would come back wrapped in a traceback


def feed(
    entries: Sequence[Entry | int],
    batches: Iterable[list[int]],
    card: Card,
    device: torch.device,
    workers: int = 0,
    tilt_deg: float = 0,
) -> Iterator[list[Sample]]:
    """Samples at the card's size for each list of indices. An entry that is a number is a room's seed."""
    width, height = card.input_size
    keep = sum(isinstance(entry, int) for entry in entries) * width * height * 7 < _CACHE_BYTES
    rendered: dict[int, Sample] = {}
    loader = DataLoader(
        _Loader(entries, card), batch_sampler=batches, num_workers=workers, collate_fn=list, generator=torch.Generator()
    )
    # A GPU wants many rooms at once; a CPU is quickest when one room fits its cache.
    group = 1 if device.type == "cpu" else max(1, 2**22 // (width * height))
    for items in loader:
        for item in items:
            if isinstance(item, PanoexportError):
                raise item
        plans = [item for item in items if isinstance(item, Plan) and item.seed not in rendered]
        for start in range(0, len(plans), group):
            some = plans[start : start + group]
            rendered.update(zip((plan.seed for plan in some), render(some, height, device, tilt_deg)))
        yield [rendered[item.seed] if isinstance(item, Plan) else item for item in items]
        if not keep:
            rendered.clear()
