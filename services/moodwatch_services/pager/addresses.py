"""Where a page may be sent."""

import asyncio
import socket
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx

from moodwatch.errors import MoodwatchError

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
