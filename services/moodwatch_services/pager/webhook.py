"""Standard Webhooks."""

import json

from standardwebhooks import Webhook

from moodwatch.alerts import PageEvent, Route
from moodwatch.times import from_us
from moodwatch_services.pager.http import Request
from moodwatch_services.pager.messages import Message

_TYPES: dict[PageEvent, str] = {
    "trigger": "alert.opened",
    "acknowledge": "alert.acknowledged",
    "resolve": "alert.resolved",
}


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
