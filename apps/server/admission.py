"""The limits on requests, and the queue in which they wait for a worker."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, TypeVar

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

T = TypeVar("T")

#: What nginx logs when a client leaves before its answer.
_CLIENT_LEFT = 499


@dataclass(frozen=True)
class Limits:
    """`queue` counts every request that is being received, waiting or worked on."""

    workers: int
    queue: int
    max_megabytes: float
    max_megapixels: float
    upload_seconds: float

    @property
    def max_bytes(self) -> int:
        return int(self.max_megabytes * 1e6)

    @property
    def max_pixels(self) -> int:
        return int(self.max_megapixels * 1e6)


class Queue:
    """Call it from the event loop only."""

    def __init__(self, limits: Limits) -> None:
        self.admitted = 0
        self.limits = limits
        self._pool = ThreadPoolExecutor(limits.workers, "panoexport-worker")

    async def run(self, request: Request, work: Callable[[bytes], T]) -> T:
        """Receive the request's body, and give it to `work` on a worker's thread. Refusals are `HTTPException`."""
        self._check_size(int(request.headers.get("content-length", 0)))
        if self.admitted >= self.limits.queue:
            detail = f"the server is full, with {self.admitted} requests; try again"
            raise HTTPException(503, detail, {"Retry-After": "1"})
        self.admitted += 1
        try:
            body = await self._receive_in_time(request)
            return await _unless_client_leaves(request, asyncio.wrap_future(self._pool.submit(work, body)))
        except ClientDisconnect:
            raise HTTPException(_CLIENT_LEFT, "the client left") from None
        finally:
            self.admitted -= 1

    async def _receive_in_time(self, request: Request) -> bytes:
        """A stalled upload must not keep its place for ever."""
        seconds = self.limits.upload_seconds
        try:
            return await asyncio.wait_for(self._receive(request), seconds)
        except asyncio.TimeoutError:
            raise HTTPException(408, f"the picture did not arrive in {seconds:g} s", {"Connection": "close"}) from None

    async def _receive(self, request: Request) -> bytes:
        chunks, size = [], 0
        async for chunk in request.stream():
            size += len(chunk)
            self._check_size(size)  # a chunked body does not announce its length
            chunks.append(chunk)
        return b"".join(chunks)

    def _check_size(self, size: int) -> None:
        if size > self.limits.max_bytes:
            raise HTTPException(413, f"the body is larger than the limit of {self.limits.max_megabytes:g} MB")

    def close(self) -> None:
        """Wait for the work that has begun."""
        self._pool.shutdown()


async def _unless_client_leaves(request: Request, result: asyncio.Future[T]) -> T:
    """Work that nobody waits for any more is dropped, if it has not begun."""
    # After the body, the only event left is a disconnection.
    departure: asyncio.Future[Any] = asyncio.ensure_future(request.receive())
    await asyncio.wait([result, departure], return_when=asyncio.FIRST_COMPLETED)
    departure.cancel()
    if result.cancel():
        raise ClientDisconnect
    return result.result()
