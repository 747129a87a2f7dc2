"""What a sender is given, and what it may say of its attempt."""

import re
from datetime import datetime
from typing import Literal, NamedTuple

from moodwatch.alerts import PageEvent
from moodwatch.events import Alert

PAGE_ID = re.compile(r"\bmw-(?P<reference>[0-9a-f]{24})-(?P<round>[0-9]{1,6})\b")


class Message(NamedTuple):
    page_id: str  # the same for every attempt and follow-up of one round
    event: PageEvent
    time: datetime
    pseudonym: str
    link: str
    # The same for a switch, a worsening and an emergency, so that it gives none of them away.
    is_urgent: bool = False
    # For the site's own health record alone. Of an erased patient's alert, only the id is left.
    alert_id: str | None = None
    alert: Alert | None = None

    @property
    def summary(self) -> str:
        return f"moodwatch{', urgent' if self.is_urgent else ''}: please look at {self.pseudonym}"


class Reply(NamedTuple):
    """`failed` and `gone` are about the destination, and `deferred` and `refused` about this message.

    The first of each pair may pass, and is tried again.
    """

    outcome: Literal["sent", "failed", "gone", "deferred", "refused"]
    error: str | None = None  # in our own words, since a server's or a library's may quote a secret
    retry_after_s: float = 0


def page_id(reference: str, paging_round: int) -> str:
    return f"mw-{reference}-{paging_round}"
