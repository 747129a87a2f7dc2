"""The one place that decides when a route is tried: retries, back-off, Retry-After and rate limits.

Its memory is the route's row in the store, so several pagers keep to one limit.
"""

import random
from typing import NamedTuple

from moodwatch.alerts import Channel
from moodwatch.store.care import FAILURES_TO_BE_DOWN, Condition, Delivery
from moodwatch.times import HOUR_US, MAX_TIME_US, MINUTE_US, SECOND_US
from moodwatch_services.pager.messages import Reply

_FIRST_PAUSE_US = SECOND_US // 2
_LONGEST_PAUSE_US = MINUTE_US  # it never gives up, and a mended channel is soon in use again
_LONGEST_RETRY_AFTER_US = HOUR_US


class Limits(NamedTuple):
    connections: int
    burst: int
    interval_us: int  # between messages, once the burst is spent


LIMITS: dict[Channel, Limits] = {
    "pagerduty": Limits(4, 15, 600_000),  # at most 115 in any minute, of the 120 that it allows a key
    "webhook": Limits(16, 512, 0),
    "apprise": Limits(1, 5, SECOND_US),
    "fhir": Limits(2, 32, 0),
}


def allowance(channel: Channel, condition: Condition, now_us: int) -> int:
    """How many messages may go now. A route that is failing gets one at a time."""
    if now_us < condition.not_before_us:
        return 0
    _, burst, interval_us = LIMITS[channel]
    spent = -(-max(condition.paced_us - now_us, 0) // interval_us) if interval_us else 0
    return min(max(burst - spent, 0), 1 if condition.failures else burst)


def after_claim(channel: Channel, condition: Condition, count: int, now_us: int) -> Condition:
    return condition._replace(paced_us=max(condition.paced_us, now_us) + count * LIMITS[channel].interval_us)


def lease_us(timeout_s: float) -> int:
    """An attempt begins within one timeout and ends within two. After three its pager counts as dead."""
    return round(3 * timeout_s * SECOND_US)


def route_after(condition: Condition, at_claim: Condition, replies: list[Reply], now_us: int) -> Condition:
    """Attempts that fail side by side count as one failure."""
    if condition.not_before_us == MAX_TIME_US:
        return condition  # another pager has learnt that it is gone
    if any(reply.outcome == "sent" for reply in replies):
        condition = condition._replace(last_sent_us=now_us, failures=0, error=None)
    elif any(reply.outcome in ("deferred", "refused") for reply in replies):  # it is there, and it answers
        condition = condition._replace(failures=0, error=None)
    for reply in replies:
        if reply.outcome == "gone":
            return condition._replace(
                failures=FAILURES_TO_BE_DOWN, not_before_us=MAX_TIME_US, error=reply.error
            )
        if reply.outcome == "failed":
            failures = at_claim.failures + 1
            not_before_us = max(condition.not_before_us, now_us + _pause_us(failures, reply))
            condition = condition._replace(failures=failures, not_before_us=not_before_us, error=reply.error)
    return condition


def delivery_after(delivery: Delivery, reply: Reply | None, now_us: int) -> Delivery:
    """Without a reply it was claimed but never begun."""
    if reply is None:
        return delivery._replace(attempts=delivery.attempts - 1, due_us=now_us)
    if reply.outcome == "sent":
        return delivery._replace(state="sent", sent_us=now_us, error=None)
    if reply.outcome == "refused":
        return delivery._replace(state="refused", due_us=now_us, error=reply.error)
    return delivery._replace(due_us=now_us + _pause_us(delivery.attempts, reply), error=reply.error)


def _pause_us(failures: int, reply: Reply) -> int:
    backoff_us = min(_FIRST_PAUSE_US << min(failures - 1, 32), _LONGEST_PAUSE_US) * random.uniform(0.75, 1)
    return round(max(backoff_us, min(reply.retry_after_s * SECOND_US, _LONGEST_RETRY_AFTER_US)))
