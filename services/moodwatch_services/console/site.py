"""What a running console is made of."""

from collections.abc import Callable
from dataclasses import dataclass, field

from sqlalchemy import Engine

from moodwatch.times import wall_clock_us
from moodwatch_services.gateway import Slots
from moodwatch_streams.inlet import Inlet

_PASSWORD_CHECKS_AT_ONCE = 8  # each takes 64 MiB


@dataclass(frozen=True)
class Site:
    store: Engine
    access_store: Engine
    inlet: Inlet
    is_https: bool = False
    is_behind_proxy: bool = False
    # The patients' time, which the demo sets back. Sessions and the audit log keep to the wall clock.
    clock_us: Callable[[], int] = wall_clock_us
    password_checks: Slots = field(default_factory=lambda: Slots(_PASSWORD_CHECKS_AT_ONCE))

    @property
    def cookie_name(self) -> str:
        # With the prefix, a browser lets no other host of the domain plant this cookie.
        return "__Host-moodwatch" if self.is_https else "moodwatch"
