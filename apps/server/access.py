"""Who may use the server.

With a token, whoever has it. Without one, only programs on this machine. That must leave out the web pages open in
this machine's browser, which can send requests to the loopback too.
"""

import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from panoexport.runtime import InputError

TOKEN_VARIABLE = "PANOEXPORT_TOKEN"
_SHORTEST_TOKEN = 16
_MAKE_A_TOKEN = f"export {TOKEN_VARIABLE}=$(openssl rand -hex 24)"
_PROXY_HEADERS = "forwarded", "x-forwarded-for", "x-forwarded-host", "x-real-ip"


def is_loopback(host: str) -> bool:
    """By its spelling alone: what a name resolves to is up to whoever owns the name."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def check_exposure(host: str, token: str | None) -> None:
    """Refuse to listen on `host` unless that is safe."""
    if token is None:
        if not is_loopback(host):
            raise InputError(f"other machines can reach --host {host!r}, so it needs a token: {_MAKE_A_TOKEN}")
    elif len(token) < _SHORTEST_TOKEN or not all("!" <= character <= "~" for character in token):
        raise InputError(f"a token is {_SHORTEST_TOKEN} or more ASCII characters, with no spaces: {_MAKE_A_TOKEN}")


def matches(presented: str, token: str) -> bool:
    return hmac.compare_digest(presented.encode(), token.encode())


class LocalOnly:
    """Middleware for a server with no token."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        cause = _why_not_local(Headers(scope=scope)) if scope["type"] == "http" else None
        if cause is None:
            await self._app(scope, receive, send)
        else:
            detail = f"{cause}; that needs a server started with {TOKEN_VARIABLE}"
            await JSONResponse({"detail": detail}, 403)(scope, receive, send)


def _why_not_local(headers: Headers) -> str | None:
    host = headers.get("host", "")
    try:
        name = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        name = ""
    if not is_loopback(name):  # a page whose own name was made to resolve to this machine
        return "the request is not addressed to localhost"
    if headers.get("origin", f"http://{host}") != f"http://{host}":
        return "the request comes from another site's page"
    if any(header in headers for header in _PROXY_HEADERS):
        return "the request came through a proxy"
    return None
