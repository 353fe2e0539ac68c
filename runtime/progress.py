"""What reaches the terminal: names made safe to print, and progress bars, which a pipe never gets."""

import logging
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

log = logging.getLogger("panoexport")
T = TypeVar("T")

#: Control characters, line separators, the marks that reverse text, and the bytes of a name that is not UTF-8.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    r"""One line that a terminal shows and never obeys: an escape becomes `\x1b`, and a newline `\n`."""

    def escape(match: re.Match[str]) -> str:
        code = ord(match[0])
        if 0xDC80 <= code <= 0xDCFF:  # how Python holds a byte of a file's name that it could not decode
            return f"\\x{code - 0xDC00:02x}"
        return match[0].encode("unicode_escape").decode()

    return _UNPRINTABLE.sub(escape, str(text))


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
        yield from display.track(items, total, completed=done, description=printable(label))


@contextmanager
def step(label: str) -> Iterator[None]:
    """Announce work of unknown length."""
    log.info(label)
    with bars() as display:
        display.add_task("", total=None)
        yield
