"""How the alerts have served, whether they get through, and whether the model's inputs have drifted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np
from scipy.special import betaincinv
from sqlalchemy import Connection

from moodwatch.features import MEASURE_COLUMN, MEASURES, WEEK_US, Reference, population_stability
from moodwatch.store.care import ChannelHealth
from moodwatch.store.data import count_simulated, current_reference, programme_figures, read_week_means
from moodwatch_services.console.worklist import Teams, channels_of, pager_is_stalled

# Each bin's label, and the value below which it ends.
_LEAD_BINS_DAYS = {"<1": 1, "1-3": 3, "3-5": 5, "5-7": 7, "7-10": 10, "10-14": inf}
_WAIT_BINS_MIN = {"<15 min": 15, "<1 h": 60, "<4 h": 240, "<1 day": 1440, "longer": inf}
# Chance alone gives an index of about 9 / patients, so fewer than this would look like a shift.
MIN_DRIFT_PATIENTS = 100
_SHIFTS = {"stable": 0.1, "some shift": 0.25, "large shift": inf}
_MORE_MISSING = 0.25  # in the share of patients who lack a measure
_RECENT_US = 4 * WEEK_US  # the longest cadence


@dataclass(frozen=True)
class Spread:
    count: int
    median: float | None
    bins: dict[str, int]


@dataclass(frozen=True)
class Drift:
    patients: int
    median: float | None
    training_median: float
    missing_share: float
    training_missing_share: float
    stability_index: float | None
    verdict: str


@dataclass(frozen=True)
class Programme:
    simulated_patients: int
    onsets: int
    sensitivity: float | None
    sensitivity_interval: tuple[float, float] | None  # Jeffreys, 95%
    lead_time_days: Spread
    false_alerts: int
    well_years: float
    false_alerts_per_patient_year: float | None
    minutes_to_acknowledge: Spread
    channels: list[ChannelHealth]
    pager_is_stalled: bool  # no channel then works, however well it last did
    drift: dict[str, Drift] | None  # None if the model has no training data


def read_programme(db: Connection, teams: Teams, now_us: int) -> Programme:
    figures, reference = programme_figures(db, teams, now_us), current_reference(db)
    caught = len(figures.lead_times_days)
    low, high = betaincinv(caught + 0.5, figures.onsets - caught + 0.5, [0.025, 0.975]).tolist()
    weeks = read_week_means(db, teams, now_us - _RECENT_US) if reference else []
    return Programme(
        simulated_patients=count_simulated(db, teams),
        onsets=figures.onsets,
        sensitivity=figures.sensitivity,
        sensitivity_interval=(low if caught else 0, high if caught < figures.onsets else 1)
        if figures.onsets
        else None,
        lead_time_days=_spread(figures.lead_times_days, _LEAD_BINS_DAYS),
        false_alerts=figures.false_alerts,
        well_years=figures.well_years,
        false_alerts_per_patient_year=figures.false_alerts_per_year,
        minutes_to_acknowledge=_spread(figures.minutes_to_acknowledge, _WAIT_BINS_MIN),
        channels=channels_of(db, teams),
        pager_is_stalled=pager_is_stalled(db, now_us),
        drift={name: _drift(name, one, weeks) for name, one in reference.items() if name in MEASURE_COLUMN}
        if reference
        else None,
    )


def _spread(values: Sequence[float], bins: Mapping[str, float]) -> Spread:
    counts, _ = np.histogram(values, [-inf, *bins.values()])
    median = float(np.median(values)) if values else None
    return Spread(len(values), median, dict(zip(bins, counts.tolist(), strict=True)))


def _drift(name: str, reference: Reference, weeks: Sequence[Mapping[str, float]]) -> Drift:
    values = [week[name] for week in weeks if name in week]
    missing_share = 1 - len(values) / max(len(weeks), 1)
    index = population_stability(reference, values) if len(values) >= MIN_DRIFT_PATIENTS else None
    verdict = "too few to tell" if index is None else next(w for w, end in _SHIFTS.items() if index < end)
    is_scarce = (
        len(weeks) >= MIN_DRIFT_PATIENTS and missing_share > reference["missing_share"] + _MORE_MISSING
    )
    return Drift(
        patients=len(values),
        median=_median(name, values) if values else None,
        training_median=_median(name, reference["deciles"]),
        missing_share=missing_share,
        training_missing_share=reference["missing_share"],
        stability_index=index,
        verdict="often missing" if is_scarce and verdict != "large shift" else verdict,
    )


def _median(name: str, values: Sequence[float]) -> float:
    ordered = np.sort(values)
    if MEASURES[MEASURE_COLUMN[name]].clock_time:
        # The clock is cut at its emptiest stretch, or 23:00 and 01:00 would lie a day apart.
        ordered = np.roll(ordered, -1 - np.diff(ordered, append=ordered[0] + 24).argmax())
    return float(ordered[len(ordered) // 2])
