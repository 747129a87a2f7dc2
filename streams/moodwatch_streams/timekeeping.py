"""A serving process's own time, and how far it believes the machine's clock and the broker's."""

from collections.abc import Iterator

from sqlalchemy import Engine

from moodwatch.alerts import Fault
from moodwatch.events import SYSTEM
from moodwatch.store import oldest_due_score_us, reading
from moodwatch.store.data import (
    has_early_arrivals,
    latest_score_us,
    read_jumps,
    rewind_arrivals,
    undoes_a_jump,
)
from moodwatch.times import (
    CLOCK,
    DAY_US,
    LARGE_STEP_US,
    MINUTE_US,
    in_words,
    uptime_us,
    utc_minute,
    wall_clock_us,
)
from moodwatch_streams.stoppages import HOW_TO_RESET, STALLED_AFTER_US, ahead_or_back, role_marks_us

_REPORTED_SKEW_US = 2 * MINUTE_US  # with a little more, the workers would seem to have stopped
# A paused virtual machine wakes with a slow clock, which is then stepped to the right time.
_BELIEVED_STEP_US = DAY_US
_BELIEVED_AFTER_US = 10 * MINUTE_US
_REPORTED_JUMP_US = DAY_US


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


class Timekeeper:
    """From its making on, the process's time ignores large steps, and is never before the store's."""

    def __init__(self, store: Engine) -> None:
        self._store = store
        with reading(store) as db:
            reached_us = max(mark_us for role, mark_us in role_marks_us(db).items() if role != "pager")
            runner_will_rewind = store.name == "sqlite" and undoes_a_jump(db, reached_us, wall_clock_us())
            self._old_jumps = set(read_jumps(db))
        self._has_run_before = reached_us > 0
        CLOCK.steady(0 if runner_will_rewind else reached_us)
        self._agreed_us = uptime_us()  # when the machine's clock last agreed with the process's

    def look(self) -> list[Fault]:
        now_us = wall_clock_us()
        with reading(self._store) as db:
            scorer_us, scored_us = role_marks_us(db)["scorer"], latest_score_us(db)
            jumps, has_early = set(read_jumps(db)), has_early_arrivals(db, now_us)
            is_missed = self._has_run_before and oldest_due_score_us(db) is not None
        if has_early:
            with self._store.begin() as db:
                rewind_arrivals(db, wall_clock_us())

        reasons = list(self._weigh_step(now_us, scorer_us))
        while CLOCK.steps:
            time_us, size_us = CLOCK.steps.popleft()
            reasons.insert(0, f"a server's clock stepped {ahead_or_back(size_us)} at {utc_minute(time_us)}")
        reasons += (
            f"nothing ran from {utc_minute(jump.from_us)} to {utc_minute(jump.to_us)}."
            " Unless moodwatch was down for that long, a clock is wrong"
            for jump in jumps - self._old_jumps
            if is_missed and jump.length_us > _REPORTED_JUMP_US
        )
        self._old_jumps = jumps
        if scored_us >= max(now_us, scorer_us) + LARGE_STEP_US:
            reasons.append(
                f"a wrong clock issued scores up to {utc_minute(scored_us)},"
                f" and none comes before then: {HOW_TO_RESET}"
            )
        return [Fault(SYSTEM, "clock_step", reason) for reason in reasons]

    def _weigh_step(self, now_us: int, scorer_us: int) -> Iterator[str]:
        if not (step_us := CLOCK.step_us()):
            self._agreed_us = uptime_us()
            return
        scorer_has_taken_it = abs(scorer_us - now_us - step_us) < STALLED_AFTER_US
        has_lasted = uptime_us() >= self._agreed_us + _BELIEVED_AFTER_US
        if scorer_has_taken_it or (0 < step_us <= _BELIEVED_STEP_US and has_lasted):
            CLOCK.follow_machine()
        else:
            yield (
                f"a server's clock is {ahead_or_back(step_us)} from moodwatch's own time, which goes on."
                f" Put that clock right or, if it is right, {HOW_TO_RESET}"
            )
