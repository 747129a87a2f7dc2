"""Tells an outside monitor that alerts can still get through. The monitor raises the alarm when it stops."""

import logging

from sqlalchemy import Engine

from moodwatch.errors import MoodwatchError
from moodwatch.store.database import reading
from moodwatch.store.health import read_health
from moodwatch.times import MINUTE_US
from moodwatch_services.pager.http import Line, Request
from moodwatch_services.pager.settings import PagerSettings

log = logging.getLogger(__name__)
STALLED_AFTER_US = 5 * MINUTE_US


def stalled_role(store: Engine, is_deployed: bool, now_us: int) -> str | None:
    """The scorer's progress waits for the cleaners' and the recorders', so it speaks for them too."""
    with reading(store) as db:
        through_us = read_health(db).through_us
    watched = {"scorer": "clock", "alerter": "scores"} if is_deployed else {"scorer": "clock"}
    stalled = (
        role for role, topic in watched.items() if through_us.get(topic, 0) < now_us - STALLED_AFTER_US
    )
    return next(stalled, None)


def open_monitor(settings: PagerSettings) -> Line | None:
    if settings.heartbeat_url is None:
        return None
    try:
        url = settings.heartbeat_url.get_secret_value()
        return Line(url, internal=True, timeout_s=settings.page_timeout_s)
    except MoodwatchError as error:
        raise MoodwatchError(f"MOODWATCH_HEARTBEAT_URL: {error}") from None


async def beat(monitor: Line) -> None:
    try:
        error = (await monitor.send(Request("GET", {}))).error
    except MoodwatchError as refusal:
        error = str(refusal)
    if error:
        log.warning("the heartbeat did not arrive: %s", error)
