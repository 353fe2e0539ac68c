"""What `/metrics` reports, in Prometheus's format."""

import time

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        self.requests = Counter("panoexport_requests", "Requests to /predict, by status", ["status"], registry=registry)
        self.seconds = Histogram("panoexport_request_seconds", "From a request to its result", registry=registry)
        self.admitted = Gauge("panoexport_queue", "Requests being received, waiting or worked on", registry=registry)
        self.batches = Histogram(
            "panoexport_batch_frames", "Frames in each shared batch", buckets=(1, 2, 4, 8, 16, 32), registry=registry
        )


class Counting:
    """Middleware that counts every request to `/predict`, and times those that succeed."""

    def __init__(self, app: ASGIApp, metrics: Metrics) -> None:
        self._app, self._metrics = app, metrics

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path") != "/predict":
            return await self._app(scope, receive, send)
        started = time.perf_counter()
        status = 500  # what a request that ends in an exception is answered with

        async def note_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            await self._app(scope, receive, note_status)
        finally:
            self._metrics.requests.labels(status).inc()
            if status == 200:
                self._metrics.seconds.observe(time.perf_counter() - started)
