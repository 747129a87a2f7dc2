"""A serving process's own time: where it starts, when it gives way to the machine's, and what to report."""

import asyncio
from collections.abc import Iterator

from sqlalchemy import Engine

from moodwatch.alerts import Fault
from moodwatch.errors import MoodwatchError
from moodwatch.events import SYSTEM
from moodwatch.pipeline import TICK_S, has_early_arrivals, rewind_arrivals
from moodwatch.steady_clock import CLOCK, LARGE_STEP_US, uptime_us
from moodwatch.store import oldest_due_score_us, reading
from moodwatch.store.data import latest_score_us, read_jumps, undoes_a_jump
from moodwatch.times import DAY_US, MINUTE_US, in_words, utc_minute, wall_clock_us
from moodwatch_streams.stoppages import HOW_TO_RESET, STALLED_AFTER_US, role_marks_us

# A paused virtual machine wakes with a slow clock, which is then stepped to the right time.
_BELIEVED_STEP_US = DAY_US
_BELIEVED_AFTER_US = 10 * MINUTE_US
_REPORTED_JUMP_US = DAY_US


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
            reasons.insert(0, f"a server's clock stepped {_ahead_or_back(size_us)} at {utc_minute(time_us)}")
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
                f"a server's clock is {_ahead_or_back(step_us)} from moodwatch's own time, which goes on."
                f" Put that clock right or, if it is right, {HOW_TO_RESET}"
            )


def is_running(store: Engine) -> bool:
    """Whether any role leaves a mark within a few ticks."""
    before_us = _marks_us(store)
    for _ in range(4):
        asyncio.run(asyncio.sleep(TICK_S / 2))  # `time.sleep` fails under libfaketime
        if _marks_us(store) != before_us:
            return True
    return False


def require_agreed_clock(store: Engine) -> None:
    """For a command that dates a change by this machine's clock. A wrong one would misplace it."""

    def ahead_us() -> int:
        reached_us = max(_marks_us(store))
        return reached_us and wall_clock_us() - reached_us

    # The clock is rightly ahead of a system that has been stopped.
    if ahead_us() >= LARGE_STEP_US and not is_running(store):
        return
    if abs(step_us := ahead_us()) < LARGE_STEP_US:
        return
    raise MoodwatchError(
        f"this machine's clock is {_ahead_or_back(step_us)} from moodwatch's own time, so nothing"
        f" was changed. Put this clock right or, if it is right, {HOW_TO_RESET}"
    )


def _marks_us(store: Engine) -> list[int]:
    with reading(store) as db:
        return list(role_marks_us(db).values())


def _ahead_or_back(step_us: int) -> str:
    return f"{in_words(abs(step_us))} {'ahead' if step_us > 0 else 'back'}"
