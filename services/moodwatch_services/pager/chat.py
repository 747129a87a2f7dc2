"""Email and chat, through Apprise."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from moodwatch.alerts import Route
from moodwatch.errors import require_extra
from moodwatch_services.pager.http import AddressError, check_addresses, written_addresses
from moodwatch_services.pager.messages import Message, Reply


def open_service(route: Route) -> Any:
    """Apprise's plugin for the route. Its host is never looked up here, since that may be a token."""
    require_extra("chat")
    logging.getLogger("apprise").setLevel(logging.CRITICAL + 1)  # its complaints quote the URL
    from apprise import Apprise

    url = route.address.get_secret_value()
    service: Any = Apprise.instantiate(url)
    if service is None:
        raise AddressError("Apprise cannot use this URL; its manual lists the form for each service")
    scheme = url.partition("://")[0].lower()
    if scheme == "pagerduty":
        raise AddressError("use the pagerduty channel, which cannot page twice and can acknowledge")
    plain_schemes = [service.protocol] if isinstance(service.protocol, str) else service.protocol or []
    if scheme in plain_schemes and not (service.secure or route.internal):
        raise AddressError(
            "this URL sends without TLS; use its secure scheme, or --internal on your own network"
        )
    for host in (service.host, getattr(service, "smtp_host", None)):
        check_addresses(written_addresses(host or ""), route.internal)
    service.redirects = False
    service.retry = service.request_rate_per_sec = 0  # both are the pager's business
    return service


class ChatSender:
    """With a thread of its own, so that a service that hangs holds up nothing else."""

    def __init__(self, route: Route, timeout_s: float) -> None:
        self._route = route
        self._timeout_s = timeout_s
        self._thread = ThreadPoolExecutor(1)

    async def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    async def send(self, message: Message) -> Reply:
        try:
            async with asyncio.timeout(self._timeout_s):
                is_sent = await asyncio.get_running_loop().run_in_executor(
                    self._thread, self._notify, message
                )
        except TimeoutError:
            return Reply("failed", f"no answer within {self._timeout_s:g} s")
        return Reply("sent") if is_sent else Reply("failed", "the service did not take the message")

    def _notify(self, message: Message) -> bool:
        service = open_service(self._route)
        from apprise import NotifyType

        service.socket_connect_timeout = service.socket_read_timeout = self._timeout_s
        body = f"{message.link}\n\nReference: {message.page_id}"
        level = NotifyType.FAILURE if message.is_urgent else NotifyType.INFO
        # Unless it is told the format, Apprise takes the text for the service's own, which is often HTML.
        return bool(service.notify(title=message.summary, body=body, notify_type=level, body_format="text"))
