"""Listens, and runs the application until it is told to stop."""

import socket
import ssl
from collections.abc import Callable
from contextlib import suppress

import uvicorn
from starlette.types import ASGIApp

from chartproof.service.door import is_loopback
from chartproof.service.options import TOKEN, Listening
from programs.errors import UsageError

_IDLE_SECONDS = 75  # Longer than clients and proxies keep a connection, so that none sends into a closing one.


def bound(listening: Listening, token: str | None) -> socket.socket:
    """The socket, before any model is loaded. It refuses connections until `run` starts."""
    if not token and not is_loopback(listening.host):
        raise UsageError(f"Other machines could reach {listening.host}, so it needs a token. Put one in ${TOKEN}.")
    listener = socket.socket(socket.AF_INET6 if ":" in listening.host else socket.AF_INET, proto=socket.IPPROTO_TCP)
    try:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        listener.bind((listening.host, listening.port))
    except OSError as error:
        listener.close()
        raise UsageError(
            f"Cannot listen on {listening.host}, port {listening.port}: {error.strerror}. See --host and --port."
        ) from None
    return listener


def run(app: ASGIApp, listener: socket.socket, listening: Listening, tell: Callable[[str], object]) -> None:
    """On SIGINT or SIGTERM, the requests that were admitted get their replies first."""
    config = uvicorn.Config(
        app,
        access_log=False,  # A careless client puts text in the URL.
        log_level="warning",
        ws="none",
        timeout_keep_alive=_IDLE_SECONDS,
        ssl_certfile=listening.tls_cert,
        ssl_keyfile=listening.tls_key,
    )
    try:
        config.load()
    except ssl.SSLError:
        raise UsageError("--tls-cert and --tls-key must be a certificate and its key, in PEM format.") from None
    listener.listen(config.backlog)
    host = f"[{listening.host}]" if ":" in listening.host else listening.host
    tell(f"Listening on {'https' if listening.tls_cert else 'http'}://{host}:{listener.getsockname()[1]}")
    with suppress(KeyboardInterrupt):
        uvicorn.Server(config).run([listener])
