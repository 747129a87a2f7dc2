"""Runs in every serving process, so that whichever is left alive can tell people what has stopped."""

import asyncio
import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from moodwatch.alerts import Fault
from moodwatch.events import SYSTEM, FaultCause
from moodwatch.pipeline import TICK_S, clear_faults, report_faults, system_state
from moodwatch.store import oldest_due_score_us, reading
from moodwatch.times import MINUTE_US, SECOND_US, uptime_us, wall_clock_us
from moodwatch_streams.stoppages import LONG_WAIT_US, role_marks_us, stalled_worker

log = logging.getLogger(__name__)

Probe = Callable[[], Iterable[Fault]]  # for what only this process can know

_START_UP_US = 30 * SECOND_US  # the other roles may still be starting, or waking, too
_SLEEP_US = MINUTE_US  # between two looks, it shows that the machine slept or the store was down
_PASSED_AFTER_US = 10 * SECOND_US  # without a report from any process
_PAGE_AFTER_US = 5 * MINUTE_US  # the console says it sooner; a page can wait out a restart


class Watchdog:
    """Reports the system's faults for as long as they hold, and ends those that no process reports."""

    def __init__(self, store: Engine, probes: Sequence[Probe] = ()) -> None:
        self._store, self._probes = store, probes
        self._started_us = self._awake_us = self._looked_us = self._on_time_us = uptime_us()
        self._unreported: dict[Fault, None] = {}  # in order, and kept while the store is down
        self._logged: set[Fault] = set()
        self._last_reports: dict[FaultCause, tuple[int, int]] = {}  # its time, and the uptime when first seen

    async def run(self) -> None:
        """Runs until cancelled."""
        while True:
            # The other roles log an outage, and the console and the doctor show it.
            with suppress(DBAPIError):
                await asyncio.to_thread(self.look)
            await asyncio.sleep(TICK_S)

    def look(self) -> None:
        faults = self._unreported
        for probe in self._probes:
            faults |= dict.fromkeys(probe())
        passed: set[FaultCause] = set()
        if uptime_us() > self._looked_us + _SLEEP_US:
            self._awake_us = uptime_us()
        if uptime_us() >= self._awake_us + _START_UP_US:
            with reading(self._store) as db:
                faults |= dict.fromkeys(self._late_scores(db, wall_clock_us()))
                passed = self._not_renewed(db) - {fault.cause for fault in faults}
        for fault in faults:
            if fault not in self._logged:
                log.error("%s", fault.reason)
        self._logged = set(faults)

        if faults or passed:
            with self._store.begin() as db:
                report_faults(db, list(faults), now_us := wall_clock_us())
                for cause in passed:
                    clear_faults(db, [SYSTEM], cause, now_us)
        faults.clear()
        self._looked_us = uptime_us()

    def _late_scores(self, db: Connection, now_us: int) -> Iterator[Fault]:
        due_us = oldest_due_score_us(db)  # None if nobody is being monitored
        if due_us is None or due_us > now_us - LONG_WAIT_US:
            self._on_time_us = uptime_us()
        role = stalled_worker(db, now_us, _PAGE_AFTER_US)
        is_awaited = role and not role_marks_us(db)[role] and uptime_us() < self._started_us + _PAGE_AFTER_US
        if due_us is not None and role and not is_awaited:
            reason = f"no alert can be raised: the {role} has stopped or is far behind"
            yield Fault(SYSTEM, "late_scores", reason)
        # An import leaves old scores due, which the scorer soon makes up.
        elif uptime_us() >= self._on_time_us + _PAGE_AFTER_US:
            yield Fault(SYSTEM, "late_scores", "scores are over an hour late")

    def _not_renewed(self, db: Connection) -> set[FaultCause]:
        """Judged by whether a report changes, not by its time, since the processes' clocks may differ."""
        now_us, reports = uptime_us(), {}
        for queue in system_state(db).queues.values():
            if (cause := queue.alert.fault) and queue.reported_us is not None:
                last = self._last_reports.get(cause)
                reports[cause] = (
                    last if last and last[0] == queue.reported_us else (queue.reported_us, now_us)
                )
        self._last_reports = reports
        return {cause for cause, (_, seen_us) in reports.items() if now_us >= seen_us + _PASSED_AFTER_US}
