"""Progress on stderr: a bar in a terminal, and nothing in a pipe."""

import logging
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

log = logging.getLogger("panoexport")
T = TypeVar("T")


def bars(show: bool = True) -> "Progress":
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True, soft_wrap=True)
    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeElapsedColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=sys.stdout.isatty(),  # results print above the bar, and stay on stdout in a pipe
        disable=not (show and console.is_terminal),
    )


def track(items: Iterable[T], label: str, total: int | None = None, done: int = 0, show: bool = True) -> Iterator[T]:
    with bars(show) as display:
        yield from display.track(items, total, completed=done, description=label)


@contextmanager
def step(label: str) -> Iterator[None]:
    """Announce work of unknown length."""
    log.info(label)
    with bars() as display:
        display.add_task("", total=None)
        yield
