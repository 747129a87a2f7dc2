"""One HTTP request, and what its answer means. Whether and when to try again is not decided here."""

import asyncio
import logging
import ssl
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import NamedTuple

import httpx

from moodwatch_services.pager.addresses import check_host, check_url
from moodwatch_services.pager.messages import Reply

logging.getLogger("httpx").setLevel(logging.WARNING)  # below that it logs URLs, which may hold tokens

_REFUSALS = (400, 412, 413, 422)
_MOST_ANSWER_BYTES = 65_536


class Request(NamedTuple):
    method: str
    headers: Mapping[str, str]
    body: bytes = b""
    path: str = ""  # below the route's own


class Answer(NamedTuple):
    """The body may quote a patient or a secret. Only `reply` is fit to be stored or logged."""

    reply: Reply
    status: int | None = None
    body: bytes = b""


class Line:
    """One connection to one destination. Many in one httpx pool cost time with the square of their number."""

    def __init__(self, address: str, internal: bool, timeout_s: float) -> None:
        self._url = check_url(address, internal)
        self._internal = internal
        self._timeout_s = timeout_s
        self._is_checked = False
        self._client = httpx.AsyncClient(
            verify=_trust(),
            trust_env=not internal,  # a proxy is for what leaves the site
            follow_redirects=False,
            timeout=None,  # one deadline covers the whole exchange, however slowly the server drips
            headers={"user-agent": "moodwatch", "accept-encoding": "identity"},
        )

    async def close(self) -> None:
        await self._client.aclose()

    async def send(self, request: Request) -> Reply:
        return (await self.exchange(request)).reply

    async def exchange(self, request: Request) -> Answer:
        url, body = self._url, b""
        if request.path:
            url = url.copy_with(path=f"{url.path.rstrip('/')}/{request.path}")
        try:
            async with asyncio.timeout(self._timeout_s):
                if not self._is_checked:
                    await check_host(url, self._internal)
                    self._is_checked = True
                exchange = self._client.stream(
                    request.method, url, headers=request.headers, content=request.body
                )
                async with exchange as answer:
                    # Once it is read to its end, the connection can be used again.
                    async for piece in answer.aiter_raw():
                        body += piece
                        if answer.num_bytes_downloaded > _MOST_ANSWER_BYTES:
                            break
        except TimeoutError:
            return Answer(Reply("failed", f"no answer within {self._timeout_s:g} s"))
        except httpx.ConnectError as error:
            is_untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
            return Answer(
                Reply("failed", "its certificate is not trusted" if is_untrusted else "cannot connect")
            )
        except httpx.HTTPError as error:
            return Answer(Reply("failed", f"the connection broke ({type(error).__name__})"))
        return Answer(_reply_to(answer), answer.status_code, body)


@cache
def _trust() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _reply_to(answer: httpx.Response) -> Reply:
    status = answer.status_code
    if answer.is_success:
        return Reply("sent")
    if status in _REFUSALS:
        return Reply("refused", f"HTTP {status}")
    if status == httpx.codes.GONE:
        return Reply("gone", "HTTP 410: the destination asks for no more")
    # A wrong token or path is put right in time, and the page must then still arrive.
    error = f"HTTP {status}: redirects are not followed" if answer.is_redirect else f"HTTP {status}"
    return Reply("failed", error, _retry_after_s(answer.headers.get("retry-after", "")))


def _retry_after_s(header: str) -> float:
    if header.isdecimal():
        return float(header)
    try:
        return (parsedate_to_datetime(header) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError, OverflowError):
        return 0
