"""What a daily measure declares. It stands apart from the list of measures, which imports the added ones."""

from collections.abc import Callable
from dataclasses import dataclass
from math import isfinite
from typing import Any, Literal, NamedTuple, get_args

Source = Literal["wristband", "summary", "self_report", "assessment"]
SOURCES: tuple[Source, ...] = get_args(Source)
CLOCK_HOURS = "clock hours"  # from the day's local midnight, and averaged round the clock


class Wording(NamedTuple):
    """How a reason tells of a change. The values themselves and the usual one follow it.

    Parameters
    ----------
    template
        Holds `{amount}`, in the measure's unit or as a share if it is logarithmic, and `{way}`.
    down, up
        What stands for `{way}`.

    Examples
    --------
    >>> Wording("napped {amount:.1f} h {way} than usual", "less", "more").tell(-1.5)
    'napped 1.5 h less than usual'
    """

    template: str
    down: str
    up: str

    def tell(self, change: float) -> str:
        return self.template.format(amount=abs(change), way=self.up if change > 0 else self.down)


@dataclass(frozen=True)
class Measure:
    """One number for each of a patient's local days, which is compared with their own baseline.

    Parameters
    ----------
    name
        Its column in tables, and its name in bundles and in the store.
    title
        Its label in the console.
    unit
        Such as "hours" or "bpm". A time of day is in "clock hours".
    source
        What `compute` is given: a `WristbandDay` for "wristband", a `DailySummary` for "summary", and the
        day's list of `SelfReport` for "self_report" or of `Assessment` for "assessment". It is not called for
        a day without data of that source.
    compute
        Gives the day's value, or None or NaN where it cannot be told.
    typical_sd
        An assumed day-to-day spread, which steadies a baseline of only a few days. It is in `unit`, or in
        natural logarithms if the measure is logarithmic.
    group
        The group of inputs under which a trained model reports its influence.
    wording
        Without one, the measure is never given as a reason.
    logarithmic
        Whether its changes are judged as ratios.
    persistence
        The assumed correlation between nearby days, for which they count as fewer.
    sufficient
        Whether a week can be scored from this measure alone. Only moodwatch's own measures can be.
    plotted
        Whether a patient's page in the console shows it.

    Examples
    --------
    >>> reports = Measure("reports", "Self-reports sent", "reports", "self_report", len, 1.0, "self-reports")
    >>> reports.clock_time
    False
    """

    name: str
    title: str
    unit: str
    source: Source
    compute: Callable[[Any], float | None]
    typical_sd: float
    group: str
    wording: Wording | None = None
    logarithmic: bool = False
    persistence: float = 0.15
    sufficient: bool = False
    plotted: bool = True

    def __post_init__(self) -> None:
        if self.source not in SOURCES:
            raise ValueError(f"source must be one of {', '.join(SOURCES)}, not {self.source!r}")
        if not self.typical_sd > 0:
            raise ValueError(f"typical_sd must be above 0, not {self.typical_sd}")
        if self.wording:
            self.wording.tell(1.0)  # a wrong template fails now, and not when somebody is unwell

    @property
    def clock_time(self) -> bool:
        return self.unit == CLOCK_HOURS

    def written(self, value: float) -> str:
        """As a reason gives it, without its unit."""
        if self.clock_time:
            return "{:02}:{:02}".format(*divmod(round(value * 60) % (24 * 60), 60))
        if self.unit == "hours":
            return f"{value:.1f}"
        return f"{value:,.0f}" if abs(value) >= 10 else f"{value:.2g}"

    def value_of(self, day: Any) -> float | None:
        value = self.compute(day)
        # A ratio can be infinite, and one such day would spoil every baseline that holds it.
        return value if value is not None and isfinite(value) else None
