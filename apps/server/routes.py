"""The HTTP interface. `docs/server.md` describes it."""

import logging
from collections.abc import Callable
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from panoexport.runtime import InputError, PanoexportError, writers

from . import access
from .admission import Queue
from .metrics import Counting, Metrics
from .predictions import Options, Predictor

log = logging.getLogger("panoexport")

_STATIC = Path(__file__).parent / "static"
#: The browser itself then refuses to load anything from elsewhere, or to show the page inside another.
_PAGE_POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; form-action 'none'"

_BINARY = {"schema": {"type": "string", "format": "binary"}}
_PREDICT_BODY = {"requestBody": {"required": True, "content": {"application/octet-stream": _BINARY}}}
_REFUSAL = {"application/json": {"schema": {"type": "object", "properties": {"detail": {"type": "string"}}}}}
_REFUSALS = {
    401: "The token is missing or wrong",
    403: "With no token, the request is not from this machine or is from another site's page",
    408: "The upload took too long",
    413: "The body is too large",
    415: "The body is a form, not the picture itself",
    422: "The picture or an option cannot be used",
    503: "The queue is full",
}


def create_app(predictor: Predictor, queue: Queue, metrics: Metrics, token: str | None) -> FastAPI:
    app = FastAPIOffline(title="panoexport", version=version("panoexport"), redoc_url=None)
    app.exception_handler(RequestValidationError)(_bad_option)
    app.exception_handler(PanoexportError)(_failure)
    if token is None:
        app.add_middleware(access.LocalOnly)
    app.add_middleware(Counting, metrics=metrics)
    guarded = [] if token is None else [Depends(_token_check(token))]
    responses: Any = {status: {"description": text, "content": _REFUSAL} for status, text in _REFUSALS.items()}

    @app.post("/predict", dependencies=guarded, openapi_extra=_PREDICT_BODY, responses=responses)
    async def predict(request: Request, options: Annotated[Options, Query()]) -> Response:
        """Measure the panorama that is the request's body."""
        if request.headers.get("content-type", "").startswith("multipart/"):
            raise HTTPException(415, "send the picture itself as the body, not a form: curl --data-binary @room.jpg")
        result = await queue.run(request, lambda body: predictor(body, options))
        return Response(result, media_type=writers.FORMATS[options.format].media_type)

    @app.get("/health")
    async def health() -> dict[str, Any]:
        """Answers at once while the server runs, even when its queue is full."""
        card = predictor.engine.card
        return {
            "status": "ok",
            "model": card.architecture,
            "precision": card.precision,
            "device": predictor.engine.device,
            "has_depth": card.depth_kind is not None,
            "has_layout": card.has_layout,
            "needs_token": token is not None,
            "limits": asdict(queue.limits),
        }

    @app.get("/metrics", dependencies=guarded, response_class=Response)
    async def prometheus_metrics() -> Response:
        """Counts and times, for Prometheus."""
        metrics.admitted.set(queue.admitted)
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/", include_in_schema=False)
    async def page() -> Response:
        return FileResponse(_STATIC / "index.html", headers={"Content-Security-Policy": _PAGE_POLICY})

    app.mount("/static", StaticFiles(directory=_STATIC))
    return app


def _token_check(token: str) -> Callable[..., Any]:
    bearer = HTTPBearer(auto_error=False)

    async def check(presented: Annotated[HTTPAuthorizationCredentials | None, Depends(bearer)]) -> None:
        if presented is None or not access.matches(presented.credentials, token):
            detail = "this server needs its token, as `Authorization: Bearer TOKEN`"
            raise HTTPException(401, detail, {"WWW-Authenticate": "Bearer"})

    return check


async def _bad_option(request: Request, error: RequestValidationError) -> Response:
    """Give a bad option the same shape as every other refusal."""
    first = error.errors()[0]
    name = first["loc"][-1]
    unknown = f"there is no such option; use {', '.join(Options.model_fields)}"
    return JSONResponse({"detail": f"{name}: {unknown if first['type'] == 'extra_forbidden' else first['msg']}"}, 422)


async def _failure(request: Request, error: PanoexportError) -> Response:
    if isinstance(error, InputError):
        return JSONResponse({"detail": str(error)}, 422)
    log.error("%s", error)
    return JSONResponse({"detail": str(error)}, 500)
