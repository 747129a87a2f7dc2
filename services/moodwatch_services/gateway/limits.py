"""What one request and one gateway may ask of the server."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager

from fastapi import HTTPException, Request
from starlette.requests import ClientDisconnect

MAX_BODY_BYTES = 4 * 2**20
MAX_UPLOAD_BYTES = 128 * 2**20
MAX_EVENTS_PER_REQUEST = 1000
MAX_REQUESTS_AT_ONCE = 128
MAX_UPLOADS_AT_ONCE = 2
MAX_BODY_PAUSE_S = 20
RETRY_AFTER = {"Retry-After": "5"}


class RateLimit:
    """A token bucket for each gateway, which holds two seconds' worth of requests."""

    def __init__(self, requests_per_s: float) -> None:
        self._requests_per_s = requests_per_s
        self._full_at_s: dict[str, float] = {}

    def spend(self, gateway: str) -> None:
        now_s = time.monotonic()
        full_at_s = max(self._full_at_s.get(gateway, now_s), now_s)
        if full_at_s - now_s >= 2:
            limit = f"a gateway may make {self._requests_per_s:g} requests a second; put more events in each"
            raise HTTPException(429, limit, {"Retry-After": "1"})
        self._full_at_s[gateway] = full_at_s + 1 / self._requests_per_s


class Slots:
    """Refuses rather than queues, so that memory stays bounded while the broker or the store is slow."""

    def __init__(self, count: int) -> None:
        self._free = count

    @contextmanager
    def take(self) -> Iterator[None]:
        if not self._free:
            raise HTTPException(503, "the server is busy", RETRY_AFTER)
        self._free -= 1
        try:
            yield
        finally:
            self._free += 1


def store_is_down() -> HTTPException:
    return HTTPException(503, "the store is down; send the request again", RETRY_AFTER)


async def whole_body(request: Request, limit_bytes: int) -> bytes:
    return b"".join([piece async for piece in limited_body(request, limit_bytes)])


async def limited_body(request: Request, limit_bytes: int) -> AsyncIterator[bytes]:
    size = f"{limit_bytes >> 20} MiB" if limit_bytes >> 20 else f"{limit_bytes >> 10} KiB"
    too_large = HTTPException(413, f"the body may hold at most {size}")
    if request.headers.get("content-encoding", "identity") != "identity":
        raise HTTPException(415, "send the body without a Content-Encoding")
    if int(request.headers.get("content-length", 0)) > limit_bytes:
        raise too_large
    received_bytes, pieces = 0, request.stream()
    try:
        while piece := await asyncio.wait_for(anext(pieces, b""), MAX_BODY_PAUSE_S):
            received_bytes += len(piece)
            if received_bytes > limit_bytes:
                raise too_large
            yield piece
    except (TimeoutError, ClientDisconnect):
        raise HTTPException(408, "the body stopped arriving") from None
