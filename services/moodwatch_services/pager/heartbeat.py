"""Tells an outside monitor that alerts can still get through. The monitor raises the alarm when it stops."""

import logging

from sqlalchemy import Engine

from moodwatch.errors import MoodwatchError
from moodwatch.store import reading
from moodwatch_services.pager.http import Line, Request
from moodwatch_services.pager.settings import PagerSettings
from moodwatch_streams.stoppages import stalled_worker

log = logging.getLogger(__name__)


def stalled_role(store: Engine, now_us: int) -> str | None:
    with reading(store) as db:
        return stalled_worker(db, now_us)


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
