"""The HTTP port, which the gateway and the console may share."""

import asyncio
import logging
import socket
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from ipaddress import ip_address
from typing import Annotated, Self

import uvicorn
from pydantic import Field, FilePath, model_validator
from starlette.types import ASGIApp, Receive, Scope, Send

from moodwatch.errors import MoodwatchError
from moodwatch_streams.settings import FromEnvironment

log = logging.getLogger(__name__)
Port = Annotated[int, Field(ge=1, le=65535)]


class HttpSettings(FromEnvironment):
    host: str = "127.0.0.1"
    port: Port = 8000
    tls_cert_file: FilePath | None = None
    tls_key_file: FilePath | None = None
    behind_tls_proxy: bool = False

    @model_validator(mode="after")
    def _key_has_a_certificate(self) -> Self:
        if self.tls_key_file and not self.tls_cert_file:
            raise ValueError("MOODWATCH_TLS_KEY_FILE needs MOODWATCH_TLS_CERT_FILE")
        return self

    @property
    def is_https(self) -> bool:
        return bool(self.tls_cert_file or self.behind_tls_proxy)

    @property
    def own_url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.tls_cert_file else 'http'}://{host}:{self.port}"


def by_path(apps: Mapping[str, ASGIApp]) -> ASGIApp:
    """The first app whose key begins the path answers, or else the last. Paths reach it unchanged."""
    *_, last = apps.values()

    async def chosen_app(scope: Scope, receive: Receive, send: Send) -> None:
        app = next((app for prefix, app in apps.items() if scope["path"].startswith(prefix)), last)
        await app(scope, receive, send)

    return chosen_app


def listen(settings: HttpSettings) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM)[0]
        if not (ip_address(address[0]).is_loopback or settings.is_https):
            raise MoodwatchError(
                f"{settings.host} can be reached from outside, where tokens and health data need TLS:"
                " set MOODWATCH_TLS_CERT_FILE and MOODWATCH_TLS_KEY_FILE, or MOODWATCH_BEHIND_TLS_PROXY"
            )
        listener = socket.create_server(address, family=family, backlog=2048)
    except OSError as error:
        raise MoodwatchError(f"cannot listen on {settings.host}:{settings.port}: {error.strerror}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def serve_http(settings: HttpSettings, app: ASGIApp, listener: socket.socket | None = None) -> None:
    """Runs until cancelled."""
    config = uvicorn.Config(
        app,
        ssl_certfile=settings.tls_cert_file,
        ssl_keyfile=settings.tls_key_file,
        access_log=False,  # a query may name a patient
        log_config=None,
        lifespan="off",
        server_header=False,
        ws="none",
        timeout_graceful_shutdown=5,
    )
    try:
        config.load()
    except OSError as error:
        raise MoodwatchError(f"{settings.tls_cert_file}: not a certificate with its key ({error})") from None
    server = uvicorn.Server(config)
    server.capture_signals = nullcontext  # type: ignore[method-assign, assignment]
    with listener or listen(settings) as listening:
        log.info("listening on %s", settings.own_url)
        serving = asyncio.create_task(server.serve([listening]))
        with suppress(asyncio.CancelledError):
            await asyncio.shield(serving)
        server.should_exit = True  # requests under way may finish
        await serving
