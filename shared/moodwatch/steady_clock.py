"""The time of day, which a running server keeps to even when the machine's clock is stepped."""

import time
from collections import deque
from typing import NamedTuple

# A smaller step is followed. It can bring a score forward, or hold one up, by no more than its size.
LARGE_STEP_US = 15 * 60_000_000
_NOTICED_STEP_US = 60_000_000


class ClockStep(NamedTuple):
    time_us: int  # on the steady clock
    size_us: int  # negative for a step back


class SteadyClock:
    """The machine's clock, until `steady` is called. From then on, time passes at the pace of its uptime."""

    def __init__(self) -> None:
        self.steps = deque[ClockStep](maxlen=16)  # for whoever reports them
        # When the machine started, by this clock and by its own.
        self._boot_us: int | None = None
        self._machines_boot_us = 0

    def now_us(self) -> int:
        machines_us = time.time_ns() // 1000
        if self._boot_us is None:
            return machines_us
        up_us = uptime_us()
        before_us, self._machines_boot_us = self._machines_boot_us, machines_us - up_us
        if abs(size_us := self._machines_boot_us - before_us) >= _NOTICED_STEP_US:
            self.steps.append(ClockStep(self._boot_us + up_us, size_us))
        if abs(self._machines_boot_us - self._boot_us) < LARGE_STEP_US:
            self._boot_us = self._machines_boot_us
            return machines_us
        return self._boot_us + up_us

    def step_us(self) -> int:
        """How far the machine's clock was ahead of this one at the last reading. Usually 0."""
        step_us = 0 if self._boot_us is None else self._machines_boot_us - self._boot_us
        return step_us if abs(step_us) >= LARGE_STEP_US else 0

    def steady(self, not_before_us: int = 0) -> None:
        """Starts from the machine's time, or from `not_before_us` if that is much later."""
        up_us = uptime_us()
        self._machines_boot_us = time.time_ns() // 1000 - up_us
        self._boot_us = max(self._machines_boot_us, not_before_us - up_us)

    def follow_machine(self) -> None:
        if self._boot_us is not None:
            self.steady()


def uptime_us() -> int:
    # Unlike `time.monotonic`, this runs on while the machine sleeps.
    return time.clock_gettime_ns(time.CLOCK_BOOTTIME) // 1000


CLOCK = SteadyClock()
