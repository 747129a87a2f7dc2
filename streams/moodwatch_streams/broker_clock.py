"""The broker's clock says when things became known. This is how far a worker believes it."""

from collections.abc import Iterator

from moodwatch.alerts import Fault
from moodwatch.events import SYSTEM
from moodwatch.steady_clock import LARGE_STEP_US
from moodwatch.times import MINUTE_US, in_words, wall_clock_us

_REPORTED_SKEW_US = 2 * MINUTE_US  # with a little more, the workers would seem to have stopped


def known_at_us(appended_us: int, through_us: int, now_us: int) -> int:
    """For a record on a partition that has been worked off through `through_us`.

    A stamp from the future, or from long before that, is false. The record is then known from now.
    """
    is_credible = through_us - LARGE_STEP_US < appended_us < now_us + LARGE_STEP_US
    return max(appended_us if is_credible else now_us, through_us + 1)


class BrokerClock:
    """Read off the broker's answers to this process's ticks."""

    def __init__(self) -> None:
        self._ahead_us = 0

    def note_answer(self, sent_us: int, appended_us: int) -> None:
        answered_us = wall_clock_us()
        ahead_us = max(appended_us - answered_us, 0) + min(appended_us - sent_us, 0)
        self._ahead_us = ahead_us if abs(ahead_us) >= _REPORTED_SKEW_US else 0

    def now_us(self) -> int:
        """The earlier of the two clocks. Judged by a fast one, every score would seem too old to page."""
        return wall_clock_us() + min(self._ahead_us, 0)

    def faults(self) -> Iterator[Fault]:
        if ahead_us := self._ahead_us:
            side = "ahead of" if ahead_us > 0 else "behind"
            yield Fault(
                SYSTEM, "clock_step", f"Kafka's clock is {in_words(abs(ahead_us))} {side} a worker's time"
            )
