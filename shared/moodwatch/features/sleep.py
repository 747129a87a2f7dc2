"""Rest in five-minute epochs, one day's main sleep and naps, and whether the band saw enough to tell.

Too little sleep is the best-known sign of mania, and a band on the bedside table must never be taken for it.
So every measure is NaN unless unseen time could not have changed it much.
"""

from dataclasses import dataclass
from math import nan
from typing import NamedTuple

import numpy as np

from moodwatch.arrays import Bools, Float32s, Float64s
from moodwatch.epochs import Epochs
from moodwatch.features.clock import EPOCHS_PER_HOUR
from moodwatch.signals import compiled, runs

MIN_WORN_SHARE = 0.5
# An epoch that is stiller than this counts for rest, and one that is less still counts against it.
REST_STILLNESS = 0.55
# Within rest, an epoch that is at least this still is asleep.
SLEEP_STILLNESS = 0.35
# Entering and leaving rest costs what this many wholly still epochs earn, so shorter spells are not rest.
SHORTEST_REST_EPOCHS = 5.5
# Rest carries across a gap in the data of up to this many epochs.
LONGEST_BRIDGE_EPOCHS = 18.5

# Without `still`, an epoch is half still at this share of the busy level (the 90th percentile of activity).
# The bounds hold for milli-g and for counts, and keep a span that is all sleep or all bustle in its place.
_QUIET_SHARE_OF_BUSY = 0.12
_QUIET_ACTIVITY_BOUNDS = (5.0, 80.0)
# Clock hours count from the day's midnight, so -1 is 23:00 on the evening before.
NIGHT_H = (-1, 7)
# Sleep that ends after 22:00 is the start of the next day's night.
DAY_TURNS_H = -2
# Sleep that misses the night is the main sleep only if it lasts this long.
SHORTEST_DAYTIME_SLEEP_HOURS = 3
# Spells of rest are one sleep across this much waking at any hour, and across more in the small hours.
WAKING_HOURS = 0.75
SMALL_HOURS_H, SMALL_HOURS_WAKING_HOURS = (0.5, 5.5), 4
# Early and late in the night, they are one if the waking is also shorter than the sleep on either side.
WIDER_NIGHT_H, WIDER_NIGHT_WAKING_HOURS = (-1, 9), 2

# A gap this long could hide sleep. Within ADJOINING_EPOCHS of a sleep, it could hide that sleep's edge.
GAP_EPOCHS = 7
ADJOINING_EPOCHS = 2
MIN_SEEN_SHARE = 2 / 3
# Less sleep than a full night is doubted if gaps could hide over HIDDEN_HOURS_ALLOWED more of it,
# or another main sleep within the hours at which people are in bed.
FULL_NIGHT_HOURS = 7
HIDDEN_HOURS_ALLOWED = 1
IN_BED_H = (-3, 12)
# A sleep that is under way is reported, as it stands, only once it is long by any standard.
LONG_SLEEP_HOURS = 10

Span = tuple[int, int]


@dataclass(frozen=True)
class Rest:
    """Three flags for each epoch."""

    seen: Bools  # worn, and its movement measured
    resting: Bools  # within a sustained spell of stillness, which may bridge a stir or a short gap
    asleep: Bools  # seen, resting and still


def find_rest(grid: Epochs) -> Rest:
    stillness = stillness_of(grid)
    seen = ~np.isnan(stillness)
    round_trip = SHORTEST_REST_EPOCHS * (1 - REST_STILLNESS)
    evidence = np.where(seen, stillness - REST_STILLNESS, -round_trip / LONGEST_BRIDGE_EPOCHS)
    resting = _best_spells(evidence.astype(np.float64), round_trip)
    return Rest(seen, resting, resting & (stillness >= SLEEP_STILLNESS))


def while_worn(grid: Epochs, feature: str) -> Float32s:
    """The feature, masked wherever the band was mostly off the wrist."""
    values = grid[feature]
    return np.where((grid["worn"] < MIN_WORN_SHARE) | np.isinf(values), np.float32(np.nan), values)


def stillness_of(grid: Epochs) -> Float32s:
    still, activity = while_worn(grid, "still"), while_worn(grid, "activity")
    measured = ~np.isnan(activity)
    lacking = np.isnan(still) & measured
    if lacking.any():
        ordered = np.sort(activity[measured])
        quiet = np.clip(_QUIET_SHARE_OF_BUSY * ordered[len(ordered) * 9 // 10], *_QUIET_ACTIVITY_BOUNDS)
        still[lacking] = 0.5 ** np.minimum(np.maximum(activity[lacking], 0) / quiet, 10) ** 2
    return still


@compiled
def _best_spells(evidence: Float64s, spell_cost: float) -> Bools:
    """The spells that hold the most evidence, less `spell_cost` for each: a two-state Viterbi path."""
    # With two states, the path follows from how far the best path into rest leads the best one out of it.
    lead = evidence.copy()
    previous = -spell_cost
    for step in range(len(evidence)):
        previous = lead[step] = evidence[step] + min(max(previous, -spell_cost), 0.0)
    resting = np.empty(len(evidence), np.bool_)
    inside = False
    for step in range(len(evidence) - 1, -1, -1):
        inside = resting[step] = lead[step] > (-spell_cost if inside else 0.0)
    return resting


class Period(NamedTuple):
    """Epochs `first` to `last`, less the last, from falling asleep to getting up."""

    first: int
    last: int
    onset_h: float
    wake_h: float
    asleep_hours: float  # unseen epochs are taken to be like the seen ones
    seen_share: float

    @property
    def hours(self) -> float:
        return (self.last - self.first) / EPOCHS_PER_HOUR


@dataclass(frozen=True)
class Sleep:
    onset_h: float = nan
    wake_h: float = nan
    hours: float = nan
    efficiency: float = nan
    nap_hours: float = nan
    main: Period | None = None


def measure_sleep(rest: Rest, clock_h: Float64s, epochs_so_far: int) -> Sleep:
    """The sleep of the day from whose midnight `clock_h` counts. Epochs past `epochs_so_far` are to come."""
    periods = _periods(rest, clock_h)
    todays = [period for period in periods if DAY_TURNS_H < period.wake_h <= DAY_TURNS_H + 24]
    main = max(filter(_could_be_main, todays), key=lambda period: period.asleep_hours, default=None)
    naps = [period for period in todays if period is not main]
    nap_hours = sum(period.asleep_hours * period.seen_share for period in naps)

    gaps = [(first, last) for first, last in _spans(~rest.seen) if last - first >= GAP_EPOCHS]
    if main is not None:
        gaps = [(first, last) for first, last in gaps if last <= main.first or first >= main.last]
    found_hours = main.asleep_hours if main else 0
    short = found_hours < FULL_NIGHT_HOURS
    longest_gap_hours = max((_hours_within(clock_h[slice(*gap)], IN_BED_H) for gap in gaps), default=0)
    main_may_be_elsewhere = short and (
        longest_gap_hours > max(found_hours, SHORTEST_DAYTIME_SLEEP_HOURS)
        or any(nap.last + ADJOINING_EPOCHS >= epochs_so_far for nap in naps)
    )
    if main_may_be_elsewhere:
        return Sleep(nap_hours=nap_hours, main=main)
    if main is None:
        return Sleep(hours=0 if _sleepless(rest, clock_h, periods, gaps) else nan, nap_hours=nap_hours)

    def hides_more(woke: int, slept_again: int, gap_epochs: int) -> bool:
        """Whether sleep in a gap would prolong the main sleep across the waking between the two."""
        if slept_again - woke <= ADJOINING_EPOCHS:
            return True
        excess_epochs = gap_epochs - HIDDEN_HOURS_ALLOWED * EPOCHS_PER_HOUR
        return short and excess_epochs > 0 and _one_sleep(woke, slept_again, excess_epochs, clock_h)

    under_way = main.last + ADJOINING_EPOCHS >= epochs_so_far
    onset_seen = main.first > 0 and not any(
        hides_more(last, main.first, last - first) for first, last in gaps if last <= main.first
    )
    wake_seen = not under_way and not any(
        hides_more(main.last, first, last - first) for first, last in gaps if first >= main.last
    )
    whole = (onset_seen and wake_seen) or (under_way and main.asleep_hours >= LONG_SLEEP_HOURS)
    whole &= main.seen_share >= MIN_SEEN_SHARE
    return Sleep(
        onset_h=main.onset_h if onset_seen else nan,
        wake_h=main.wake_h if wake_seen else nan,
        hours=main.asleep_hours if whole else nan,
        efficiency=main.asleep_hours / main.hours if whole else nan,
        nap_hours=nap_hours,
        main=main,
    )


def _sleepless(rest: Rest, clock_h: Float64s, periods: list[Period], gaps: list[Span]) -> bool:
    """Whether a day without a main sleep was watched well enough to say that there was none."""
    hidden_hours = sum(_hours_within(clock_h[first:last], NIGHT_H) for first, last in gaps)
    seen_share = _hours_within(clock_h[rest.seen], NIGHT_H) / _hours_within(clock_h, NIGHT_H)
    # After a long flight east, a whole sleep may fall just outside the day.
    slept_nearby = any(
        period.asleep_hours >= SHORTEST_DAYTIME_SLEEP_HOURS and period.wake_h > -6 and period.onset_h < 18
        for period in periods
    )
    return hidden_hours <= HIDDEN_HOURS_ALLOWED and seen_share >= MIN_SEEN_SHARE and not slept_nearby


def _hours_within(clock_h: Float64s, window_h: tuple[int, int]) -> float:
    return int(np.count_nonzero((clock_h >= window_h[0]) & (clock_h < window_h[1]))) / EPOCHS_PER_HOUR


def _spans(flags: Bools) -> list[Span]:
    return [(first, last) for first, last in np.transpose(runs(flags)).tolist() if flags[first]]


def _periods(rest: Rest, clock_h: Float64s) -> list[Period]:
    spans: list[Span] = []
    for first, last in _spans(rest.resting):
        while spans:
            slept, woke = spans[-1]
            if not _one_sleep(woke, first, min(woke - slept, last - first), clock_h):
                break
            first = spans.pop()[0]
        spans.append((first, last))

    periods = []
    for first, last in spans:
        seen_share = np.count_nonzero(rest.seen[first:last]) / (last - first)
        asleep_hours = np.count_nonzero(rest.asleep[first:last]) / seen_share / EPOCHS_PER_HOUR
        wake_h = clock_h[last - 1] + 1 / EPOCHS_PER_HOUR
        periods.append(Period(first, last, clock_h[first], round(wake_h, 6), asleep_hours, seen_share))
    return periods


def _one_sleep(woke: int, slept_again: int, shorter_side_epochs: int, clock_h: Float64s) -> bool:
    middle_h = clock_h[(woke + slept_again) // 2]
    waking_hours = (slept_again - woke) / EPOCHS_PER_HOUR
    if SMALL_HOURS_H[0] <= middle_h <= SMALL_HOURS_H[1]:
        return waking_hours <= SMALL_HOURS_WAKING_HOURS
    if WIDER_NIGHT_H[0] <= middle_h <= WIDER_NIGHT_H[1] and slept_again - woke <= shorter_side_epochs:
        return waking_hours <= WIDER_NIGHT_WAKING_HOURS
    return waking_hours <= WAKING_HOURS


def _could_be_main(period: Period) -> bool:
    touches_night = period.wake_h > NIGHT_H[0] and period.onset_h < NIGHT_H[1]
    return touches_night or period.asleep_hours >= SHORTEST_DAYTIME_SLEEP_HOURS
