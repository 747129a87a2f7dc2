"""Sends a route's messages once each, by PagerDuty's Events API v2 or as Standard Webhooks among others."""

import asyncio
import json
import time
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

from standardwebhooks import Webhook

from moodwatch.alerts import PageEvent, Route
from moodwatch.errors import MoodwatchError
from moodwatch.steady_clock import CLOCK
from moodwatch.times import from_us, wall_clock_us
from moodwatch_services.pager.chat import ChatSender
from moodwatch_services.pager.fhir import send_to_record
from moodwatch_services.pager.http import Line, Request
from moodwatch_services.pager.messages import Message, Reply
from moodwatch_services.pager.retries import LIMITS

EVENTS_URL = "https://events.pagerduty.com/v2/enqueue"
_TYPES: dict[PageEvent, str] = {
    "trigger": "alert.opened",
    "acknowledge": "alert.acknowledged",
    "resolve": "alert.resolved",
}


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
            "severity": "error",  # the same for all, since it would tell of the patient's state
        }
        event["links"] = [{"href": message.link, "text": "Open in moodwatch"}]
    return Request("POST", {"content-type": "application/json"}, json.dumps(event).encode())


def webhook_request(route: Route, message: Message, now_us: int) -> Request:
    data = {"id": message.page_id, "pseudonym": message.pseudonym, "link": message.link}
    body = json.dumps({"type": _TYPES[message.event], "timestamp": message.time.isoformat(), "data": data})
    message_id, now = f"{message.page_id}-{message.event}", from_us(now_us)
    headers = {
        "content-type": "application/json",
        "webhook-id": message_id,
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(route.secret_text).sign(message_id, now, body),
    }
    return Request("POST", headers, body.encode())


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
            if (step_us := CLOCK.step_us()) and answer.status and answer.reply.outcome != "sent":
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
