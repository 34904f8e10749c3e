"""Turns a request away before its body is read: without the token, or when the service is full."""

import asyncio
import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_UPLOAD_SECONDS = 30.0


def refusal(status: int, detail: str, headers: dict[str, str] | None = None) -> JSONResponse:
    return JSONResponse({"detail": detail}, status, headers)


def is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


class Door:
    """ASGI middleware. A request holds its place from its first byte to its reply, which bounds the memory in use."""

    def __init__(self, app: ASGIApp, token: str | None, max_requests: int) -> None:
        self._app, self._token, self._room = app, token, max_requests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] == "/health":
            await self._app(scope, receive, send)
        elif refused := self._refusal(Headers(scope=scope)):
            await refused(scope, receive, send)
        else:
            self._room -= 1
            try:
                await self._app(scope, _in_time(receive), send)
            finally:
                self._room += 1

    def _refusal(self, headers: Headers) -> JSONResponse | None:
        if self._token:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            if scheme.lower() != "bearer" or not hmac.compare_digest(given.encode("latin-1"), self._token.encode()):
                return refusal(401, "Send the token as Authorization: Bearer TOKEN.", {"WWW-Authenticate": "Bearer"})
        elif not is_loopback(_host(headers)):
            # A web page can point its own name at 127.0.0.1, and a proxy can pass on the whole network.
            return refusal(403, "Without a token, the service answers only requests that are addressed to loopback.")
        return None if self._room else refusal(429, "The service is full. Try again shortly.", {"Retry-After": "1"})


def _host(headers: Headers) -> str:
    try:
        return urlsplit(f"//{headers.get('host', '')}").hostname or ""
    except ValueError:
        return ""


def _in_time(receive: Receive) -> Receive:
    """A client that stalls halfway through its body must not keep its place."""
    deadline = asyncio.get_running_loop().time() + _UPLOAD_SECONDS

    async def next_part() -> Message:
        try:
            async with asyncio.timeout_at(deadline):
                return await receive()
        except TimeoutError:
            raise HTTPException(408, "The body did not arrive in time.") from None

    return next_part
