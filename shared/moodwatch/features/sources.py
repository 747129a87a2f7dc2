"""How often each source of a patient's data comes, and whether it is overdue."""

from datetime import date
from statistics import median_low
from typing import NamedTuple

import numpy as np

from moodwatch.arrays import Int64s

DAILY_PATIENCE_DAYS = 3
_LONGEST_RHYTHM_DAYS = 16  # a longer wait is an outage, however often it comes
_LONGEST_FIRST_UPLOAD_DAYS = 8  # a longer one brings the past, and says nothing of the future
_WAITS_REMEMBERED = 5


class SourceRhythm(NamedTuple):
    last_day: date  # with data
    silent_days: int  # since then
    wait_days: int  # how old the newest data usually gets before more comes
    device_days: int  # since the first day of the device that is now in use

    @classmethod
    def of(cls, days: Int64s, arrived: Int64s, today: int, device_since: int) -> "SourceRhythm":
        """From the ordinals of the days with data, oldest first, and of the days on which each arrived."""
        order = np.argsort(arrived, kind="stable")
        arrivals, newest = arrived[order], np.maximum.accumulate(days[order])
        ends_upload = np.append(np.diff(arrivals) > 0, True)
        arrivals, newest = arrivals[ends_upload], newest[ends_upload]
        first_wait = int(arrivals[0] - days[order[0]]) + 1
        waits = [first_wait] if first_wait <= _LONGEST_FIRST_UPLOAD_DAYS and len(arrivals) == 1 else []
        waits += (arrivals[1:] - newest[:-1])[np.diff(newest) > 0][-_WAITS_REMEMBERED:].tolist()
        wait_days = median_low([wait if wait <= _LONGEST_RHYTHM_DAYS else 1 for wait in waits] or [1])
        return cls(date.fromordinal(int(days[-1])), today - int(days[-1]), wait_days, today - device_since)

    @property
    def is_slow(self) -> bool:
        return self.wait_days >= DAILY_PATIENCE_DAYS

    @property
    def patience_days(self) -> int:
        """The silence from which it is overdue."""
        return self.wait_days + 2 + self.wait_days // 7 if self.is_slow else DAILY_PATIENCE_DAYS

    @property
    def is_overdue(self) -> bool:
        return self.silent_days >= self.patience_days
