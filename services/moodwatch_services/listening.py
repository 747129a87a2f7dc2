"""The HTTP port, which the gateway and the console may share."""

import asyncio
import logging
import os
import socket
import ssl
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from ipaddress import ip_address
from typing import Any

import uvicorn
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from moodwatch.errors import MoodwatchError
from moodwatch_services.settings import HttpSettings

log = logging.getLogger(__name__)


def by_path(apps: Mapping[str, ASGIApp]) -> ASGIApp:
    """The first app whose key begins the path answers, or else the last. Paths reach it unchanged."""
    *_, last = apps.values()

    async def chosen_app(scope: Scope, receive: Receive, send: Send) -> None:
        app = next((app for prefix, app in apps.items() if scope["path"].startswith(prefix)), last)
        await app(scope, receive, send)

    return chosen_app


def before_answering(app: ASGIApp, hook: Callable[[Scope, Message], object]) -> ASGIApp:
    """`hook` sees the start of every answer, a 500 included, which the app's own middleware would miss."""

    async def hooked_app(scope: Scope, receive: Receive, send: Send) -> None:
        async def hooked_send(message: Message) -> None:
            if message["type"] == "http.response.start":
                hook(scope, message)
            await send(message)

        await app(scope, receive, hooked_send)

    return hooked_app


def own_address(settings: HttpSettings) -> tuple[socket.AddressFamily, tuple[Any, ...]]:
    try:
        family, *_, address = socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM)[0]
    except (OSError, UnicodeError):
        raise MoodwatchError(
            f"cannot listen on {settings.host}: give one of this machine's addresses, without a port"
        ) from None
    if not (ip_address(address[0]).is_loopback or settings.is_https):
        raise MoodwatchError(
            f"{settings.host} can be reached from outside, where tokens and health data need TLS:"
            " set MOODWATCH_TLS_CERT_FILE and MOODWATCH_TLS_KEY_FILE, or MOODWATCH_BEHIND_TLS_PROXY"
        )
    return family, address


def listen(settings: HttpSettings) -> socket.socket:
    family, address = own_address(settings)
    try:
        listener = socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        cause = f"{os.strerror(error.errno or 0)}; choose another with --port"
        raise MoodwatchError(f"cannot listen on {settings.host}:{settings.port}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def tls_context(settings: HttpSettings) -> ssl.SSLContext | None:
    if settings.tls_cert_file is None:
        return None
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        # Without the empty password, OpenSSL would wait for one at the terminal.
        context.load_cert_chain(settings.tls_cert_file, settings.tls_key_file, password="")
    except OSError as error:
        raise MoodwatchError(
            f"{settings.tls_cert_file}: cannot be read as a PEM certificate with its own, unencrypted key"
            f" ({error.strerror}); check MOODWATCH_TLS_CERT_FILE and MOODWATCH_TLS_KEY_FILE"
        ) from None
    return context


async def serve_http(settings: HttpSettings, app: ASGIApp, listener: socket.socket) -> None:
    """Runs until cancelled."""
    config = uvicorn.Config(
        app,
        access_log=False,  # a query may name a patient
        log_config=None,
        lifespan="off",
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=5,
    )
    config.load()
    config.ssl = tls_context(settings)
    server = uvicorn.Server(config)
    server.capture_signals = nullcontext  # type: ignore[method-assign, assignment]
    with listener:
        log.info("listening on %s", settings.own_url)
        serving = asyncio.create_task(server.serve([listener]))
        with suppress(asyncio.CancelledError):
            await asyncio.shield(serving)
        server.should_exit = True  # requests under way may finish
        await serving
