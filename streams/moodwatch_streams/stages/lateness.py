"""When data that comes late is reason enough for a fresh score."""

from collections.abc import Iterable
from datetime import timedelta
from zoneinfo import ZoneInfo

import numpy as np

from moodwatch.events import Chunk, DailySummary, EpochBlock, Input, Known, Record, SelfReport
from moodwatch.features.chart import WEEK_DAYS
from moodwatch.features.history import History
from moodwatch.times import DAY_US, EPOCH_US, HOUR_US, MINUTE_US, ceil_to, local_time_us, to_us

_LATE_AFTER_US = 30 * MINUTE_US
# An upload is given time to finish and be cleaned, and brings one look rather than one for each chunk.
_SETTLE_US = 5 * MINUTE_US
_RECHECK_STEP_US = 15 * MINUTE_US
_MATERIAL_EPOCHS = 2 * HOUR_US // EPOCH_US
_MATERIAL_SELF_REPORTS = 2


def recheck_times_us(known: Known[Input]) -> set[int]:
    """When to look whether this event has changed a week that was scored without it."""
    event, delay_limit_us = known.event, known.known_at_us - _LATE_AFTER_US
    arrivals_us: Iterable[int] = ()
    if isinstance(event, EpochBlock):
        versions, known_at_us = event.unpack()
        arrivals_us = known_at_us[known_at_us - _LATE_AFTER_US > versions.start_us + HOUR_US].tolist()
    elif (
        isinstance(event, DailySummary)
        or (isinstance(event, Chunk) and event.start_us + HOUR_US < delay_limit_us)
        or (isinstance(event, SelfReport) and to_us(event.time) < delay_limit_us)
    ):
        arrivals_us = [known.known_at_us]
    return {ceil_to(arrival_us + _SETTLE_US, _RECHECK_STEP_US) for arrival_us in arrivals_us}


def week_has_changed(history: History, scored_us: int, now_us: int, zone: ZoneInfo) -> bool:
    """Whether the score at `scored_us` lacked much that belongs to the current week and is known now."""

    def was_missed(time_us: int) -> bool:
        return now_us - WEEK_DAYS * DAY_US < time_us <= scored_us

    known_at_us, start_us = history.epochs_known_at_us, history.epochs.start_us
    arrived_us = np.unique(start_us[(scored_us < known_at_us) & (known_at_us <= now_us)])
    if sum(map(was_missed, (arrived_us + EPOCH_US).tolist())) >= _MATERIAL_EPOCHS:
        return True

    late: set[Record] = set()
    for known in history.records:
        if scored_us < known.known_at_us <= now_us:
            record = known.event
            if (isinstance(record, SelfReport) and was_missed(to_us(record.time))) or (
                isinstance(record, DailySummary)
                and was_missed(local_time_us(record.date + timedelta(1), zone))
            ):
                late.add(record)
    if late:  # a record sent twice is no news
        late -= {known.event for known in history.records if known.known_at_us <= scored_us}
    return len(late) >= _MATERIAL_SELF_REPORTS or any(isinstance(record, DailySummary) for record in late)
