"""How often each source of a patient's data comes, and whether it is overdue."""

from datetime import date
from typing import NamedTuple

import numpy as np

from moodwatch.arrays import Int64s

DAILY_PATIENCE_DAYS = 3
_LONGEST_RHYTHM_DAYS = 16  # a longer wait is an outage, however often it comes
_LONGEST_FIRST_UPLOAD_DAYS = 8  # a longer one brings the past, and says nothing of the future
_WAITS_REMEMBERED, _WAITS_TO_FORGIVE_ONE = 6, 4
_ABOUT_A_WEEK_DAYS = 6
_HABITUAL_BREAK_DAYS = 14


class SourceRhythm(NamedTuple):
    last_day: date  # with data
    silent_days: int  # since then
    wait_days: int  # how old the newest data usually gets before more comes
    longest_wait_days: int  # of the latest ones that were no outage
    comparable_days: int  # since its first day that can be compared with today
    longest_gap_days: int  # from which it has come back

    @classmethod
    def of(cls, days: Int64s, arrived: Int64s, today: int, comparable_since: int) -> "SourceRhythm":
        """From the ordinals of the days with data, oldest first, and of the days on which each arrived."""
        order = np.argsort(arrived, kind="stable")
        arrivals, newest = arrived[order], np.maximum.accumulate(days[order])
        ends_upload = np.append(np.diff(arrivals) > 0, True)
        arrivals, newest = arrivals[ends_upload], newest[ends_upload]
        first_wait = int(arrivals[0] - days[order[0]]) + 1
        waits = [first_wait] if first_wait <= _LONGEST_FIRST_UPLOAD_DAYS and len(arrivals) == 1 else []
        waits += (arrivals[1:] - newest[:-1])[np.diff(newest) > 0][-_WAITS_REMEMBERED:].tolist()
        # One extra report does not end a rhythm, but somebody who merely misses many days has none.
        wait_days = sorted(waits)[len(waits) >= _WAITS_TO_FORGIVE_ONE] if waits else 1
        is_irregular = sum(wait >= 2 * wait_days for wait in waits) > (len(waits) >= _WAITS_TO_FORGIVE_ONE)
        if (
            is_irregular
            or wait_days > _LONGEST_RHYTHM_DAYS
            or (len(waits) == 1 and wait_days < _ABOUT_A_WEEK_DAYS)
        ):
            wait_days = 1
        longest_wait_days = max((wait for wait in waits if wait < 2 * wait_days), default=1)
        last, longest_gap_days = int(days[-1]), int(np.diff(days).max(initial=1)) - 1
        return cls(
            date.fromordinal(last),
            today - last,
            wait_days,
            longest_wait_days,
            today - comparable_since,
            longest_gap_days,
        )

    @property
    def is_slow(self) -> bool:
        return self.wait_days >= DAILY_PATIENCE_DAYS

    @property
    def is_weekly(self) -> bool:
        """Or slower."""
        return self.is_slow and self.longest_wait_days >= _ABOUT_A_WEEK_DAYS

    @property
    def patience_days(self) -> int:
        """The silence from which it is overdue."""
        if not self.is_slow:
            return DAILY_PATIENCE_DAYS
        return self.longest_wait_days + 2 + self.longest_wait_days // 7

    @property
    def is_overdue(self) -> bool:
        return self.silent_days >= self.patience_days

    @property
    def is_habitual(self) -> bool:
        """A source that has lately been overdue, and come back, is likely to come back again."""
        return self.longest_gap_days + 1 >= self.patience_days and self.silent_days < _HABITUAL_BREAK_DAYS
