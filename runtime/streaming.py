"""Keeping a back end busy: one thread feeds it, one collects from it, and the caller consumes."""

import queue
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")
_END = object()


def prefetch(items: Iterable[T], depth: int, drop: bool = False) -> Generator[T, None, None]:
    """Draw `items` on another thread, at most `depth` ahead. With `drop`, new items push out old ones."""
    waiting: queue.Queue[Any] = queue.Queue(depth)
    stopped, failures = threading.Event(), []

    def draw() -> None:
        try:
            for item in items:
                if drop and waiting.full():
                    with suppress(queue.Empty):
                        waiting.get_nowait()
                waiting.put(item)
                if stopped.is_set():
                    return
        except BaseException as error:
            failures.append(error)
        if not stopped.is_set():
            waiting.put(_END)

    thread = threading.Thread(target=draw, name="panoexport-reader", daemon=True)
    thread.start()
    try:
        while (item := waiting.get()) is not _END:
            yield item
    finally:
        stopped.set()
        with suppress(queue.Empty):
            waiting.get_nowait()  # frees a reader that is waiting for room
        thread.join(timeout=2)  # a source that blocks for ever must not hang the caller
    if failures:
        raise failures[0]


def overlapped(started: Iterable[Callable[[], T]]) -> Iterator[T]:
    """The results, in order, of work that is begun by drawing it and finished by calling it."""
    with ThreadPoolExecutor(1, "panoexport-collector") as collector:

        def collect(finish: Callable[[], T]) -> Future[T]:
            try:
                return collector.submit(finish)
            except RuntimeError:  # the caller has left, but begun work holds buffers until it is finished
                finish()
                raise

        for future in prefetch(map(collect, started), depth=2):
            yield future.result()
