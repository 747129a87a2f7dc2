"""PagerDuty's Events API v2."""

import json
from typing import Any

from moodwatch.alerts import Route
from moodwatch_services.pager.http import Request
from moodwatch_services.pager.messages import Message

EVENTS_URL = "https://events.pagerduty.com/v2/enqueue"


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
