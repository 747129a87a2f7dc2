"""Where a page may be sent, one HTTP request to there, and what its answer means."""

import asyncio
import logging
import socket
import ssl
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple

import httpx

from moodwatch.errors import MoodwatchError
from moodwatch_services.pager.messages import Reply

Address = IPv4Address | IPv6Address
# Where clouds hand out credentials, besides the link-local addresses.
_METADATA = ip_network("fd00:ec2::/32"), ip_network("100.100.100.200/32")


class AddressError(MoodwatchError):
    """Its text never repeats the address, which may hold a token."""


def check_url(text: str, internal: bool) -> httpx.URL:
    """All that can be told without a name server."""
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or not 0 < (url.port or 1) < 2**16:
        raise AddressError("the URL must look like https://host/path")
    addresses = written_addresses(url.host)
    check_addresses(addresses, internal)
    if url.scheme == "http" and not (addresses and addresses[0].is_loopback):
        raise AddressError("plain http is only for this machine's own loopback address; use https")
    return url


async def check_host(url: httpx.URL, internal: bool) -> None:
    """A name may change its address after this check. TLS then fails before anything is sent."""
    if written_addresses(url.host):
        return
    with suppress(socket.gaierror):  # behind a proxy, only the proxy knows outside names
        found = await asyncio.get_running_loop().getaddrinfo(url.host, None, type=socket.SOCK_STREAM)
        check_addresses((ip_address(entry[4][0]) for entry in found), internal)


def written_addresses(host: str) -> list[Address]:
    with suppress(ValueError):
        return [ip_address("127.0.0.1" if host == "localhost" else host.strip("[]"))]
    return []


def check_addresses(addresses: Iterable[Address], internal: bool) -> None:
    for given in addresses:
        address = (given.ipv4_mapped if isinstance(given, IPv6Address) else None) or given
        is_metadata = any(address in network for network in _METADATA)
        if is_metadata or address.is_link_local or address.is_multicast or address.is_unspecified:
            raise AddressError("the address is link-local or reserved, and is never paged")
        if not (address.is_global or internal):
            raise AddressError("the address is on an internal network; if that is meant, add --internal")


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
