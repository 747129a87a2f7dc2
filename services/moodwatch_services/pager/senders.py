"""Checks a route, and sends its messages once each. PagerDuty's and webhooks' requests are made here."""

import asyncio
import base64
import json
import re
import secrets
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, Protocol

from standardwebhooks import Webhook

from moodwatch.alerts import PageEvent, Route
from moodwatch.errors import MoodwatchError
from moodwatch.times import CLOCK, from_us, wall_clock_us
from moodwatch_services.pager.chat import ChatSender, open_service
from moodwatch_services.pager.fhir import send_to_record
from moodwatch_services.pager.http import Line, Request, check_url
from moodwatch_services.pager.messages import Message, Reply
from moodwatch_services.pager.retries import LIMITS
from moodwatch_services.pager.settings import PagerSettings

EVENTS_URL = "https://events.pagerduty.com/v2/enqueue"
_TYPES: dict[PageEvent, str] = {
    "trigger": "alert.opened",
    "acknowledge": "alert.acknowledged",
    "resolve": "alert.resolved",
}
_SIGNING_PREFIX = "whsec_"


def pagerduty_request(route: Route, message: Message) -> Request:
    event: dict[str, Any] = {
        "routing_key": route.secret_text,
        "event_action": message.event,
        "dedup_key": message.page_id,
    }
    if message.event == "trigger":
        event["payload"] = {
            # The summary becomes the incident's title, which its webhooks carry back even without a key.
            "summary": f"{message.summary} [{message.page_id}]",
            "source": "moodwatch",
            "severity": "critical" if message.is_urgent else "error",
        }
        event["links"] = [{"href": message.link, "text": "Open in moodwatch"}]
    return Request("POST", {"content-type": "application/json"}, json.dumps(event).encode())


def webhook_request(route: Route, message: Message, now_us: int) -> Request:
    data: dict[str, object] = {"id": message.page_id, "pseudonym": message.pseudonym, "link": message.link}
    if message.is_urgent:
        data["urgent"] = True
    body = json.dumps({"type": _TYPES[message.event], "timestamp": message.time.isoformat(), "data": data})
    message_id, now = f"{message.page_id}-{message.event}", from_us(now_us)
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(route.secret_text).sign(message_id, now, body),
    }
    return Request("POST", headers, body.encode())


_BAD_SIGNATURE = (400, 401, 403, 412, 422)


class _Sender(Protocol):
    async def send(self, message: Message) -> Reply: ...

    async def close(self) -> None: ...


class _HttpSender:
    def __init__(self, route: Route, timeout_s: float) -> None:
        self._route = route
        self._line = Line(route.address.get_secret_value(), route.internal, timeout_s)

    async def send(self, message: Message) -> Reply:
        if self._route.channel == "fhir":
            return await send_to_record(self._line, self._route, message)
        if self._route.channel == "pagerduty":
            answer = await self._line.exchange(pagerduty_request(self._route, message))
        else:
            answer = await self._line.exchange(webhook_request(self._route, message, wall_clock_us()))
            # A receiver refuses a signature of the wrong time, and either of the two clocks may be right.
            if (step_us := CLOCK.step_us()) and answer.status in _BAD_SIGNATURE:
                request = webhook_request(self._route, message, wall_clock_us() + step_us)
                answer = await self._line.exchange(request)
                if answer.reply.outcome == "refused":
                    return Reply("failed", f"{answer.reply.error}, perhaps because a clock is wrong")
        if answer.status == 409:
            return Reply("refused", "HTTP 409: the message conflicts with what the destination holds")
        if answer.status == 404 and message.event != "trigger":
            return Reply("refused", "HTTP 404: the destination does not know the alert")
        return answer.reply

    async def close(self) -> None:
        await self._line.close()


async def send_all(
    route: Route, messages: Sequence[Message], replies: dict[int, Reply], timeout_s: float
) -> None:
    """Fills `replies` by position. Nothing more is begun after a failure, or after `timeout_s`."""
    last_start_s = time.monotonic() + timeout_s
    open_sender = ChatSender if route.channel == "apprise" else _HttpSender

    async def work_off(waiting: Iterator[tuple[int, Message]]) -> None:
        nonlocal last_start_s
        sender: _Sender | None = None
        try:
            for position, message in waiting:
                if time.monotonic() > last_start_s:
                    return
                try:
                    sender = sender or open_sender(route, timeout_s)
                    reply = await sender.send(message)
                except Exception as error:  # one route's trouble must not stop the others
                    is_ours = isinstance(error, MoodwatchError)
                    reply = Reply("failed", str(error) if is_ours else type(error).__name__)
                replies[position] = reply
                if reply.outcome in ("failed", "gone"):
                    last_start_s = 0
        finally:
            if sender:
                await sender.close()

    shared = enumerate(messages)
    await asyncio.gather(*(work_off(shared) for _ in range(LIMITS[route.channel].connections)))


def new_signing_secret() -> str:
    return _SIGNING_PREFIX + base64.b64encode(secrets.token_bytes(32)).decode()


def check_route(route: Route) -> None:
    if route.channel == "apprise":
        open_service(route)
    else:
        check_url(route.address.get_secret_value(), route.internal)
    problems = {
        "a PagerDuty routing key has 32 letters and digits": route.channel == "pagerduty"
        and not re.fullmatch(r"[A-Za-z0-9]{32}", route.secret_text),
        f"a signing secret is {_SIGNING_PREFIX} and 24 to 64 bytes in base64": route.channel == "webhook"
        and not _is_signing_secret(route.secret_text),
        "an Apprise URL holds its own credentials, so it takes no --secret": route.channel == "apprise"
        and route.secret,
        "a secret has no spaces, and only ASCII characters": not re.fullmatch(r"[!-~]*", route.secret_text),
        "--answer-secret is only for PagerDuty": route.answer_secret and route.channel != "pagerduty",
        "--identifier-system is needed for FHIR, and for nothing else": (route.channel == "fhir")
        != bool(route.identifier_system),
        "the health record takes every onset alert and no other kind: give it --all": route.channel == "fhir"
        and (route.audience, route.kinds) != ("all", ("onset",)),
    }
    if problem := next((text for text, is_found in problems.items() if is_found), None):
        raise MoodwatchError(problem)


def send_test_page(route: Route, settings: PagerSettings) -> Reply:
    """Past the outbox, once, so that the operator sees the answer."""
    link = f"{settings.console_url}/"
    message = Message(
        f"mw-test-{secrets.token_hex(8)}", "trigger", datetime.now(UTC), "TEST (no patient)", link
    )
    replies: dict[int, Reply] = {}
    asyncio.run(send_all(route, [message], replies, settings.page_timeout_s))
    return replies[0]


def _is_signing_secret(text: str) -> bool:
    with suppress(ValueError):
        key = base64.b64decode(text.removeprefix(_SIGNING_PREFIX), validate=True)
        return text.startswith(_SIGNING_PREFIX) and 24 <= len(key) <= 64
    return False
