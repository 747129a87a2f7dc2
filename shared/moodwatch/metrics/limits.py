"""A replay's figures on safety limits, which notice an episode and do not foresee it."""

from collections import Counter
from collections.abc import Sequence
from statistics import median
from typing import Any

import numpy as np

from moodwatch.metrics.cohort import ScoredCohort
from moodwatch.metrics.outcomes import EUTHYMIC, Course, Onset, PatientOutcome
from moodwatch.times import DAY_US, YEAR_DAYS


def limit_figures(outcomes: Sequence[PatientOutcome], cohort: ScoredCohort | None) -> dict[str, Any]:
    """The rates are over all monitored time, since a limit needs no baseline and no risk."""
    alerts = [alert for outcome in outcomes for alert in outcome.limit_alerts]
    watched = (o.scores["span_days"][o.scores["monitored"] & ~o.scores["paused"]] for o in outcomes)
    years = sum(float(days.sum(dtype=np.float64)) for days in watched) / YEAR_DAYS

    def counted(count: int) -> dict[str, float | None]:
        return {"alerts": count, "alerts_per_patient_year": count / years if years else None}

    by_limit = Counter(limit for alert in alerts for limit in alert.limits)
    return {
        **counted(len(alerts)),
        "monitored_patient_years": years,
        "by_limit": {limit: counted(count) for limit, count in by_limit.most_common()},
        "onsets": _against_onsets(cohort) if cohort and cohort.source else None,
    }


def _against_onsets(cohort: ScoredCohort) -> dict[str, Any]:
    assert cohort.source
    courses = [outcome.courses[cohort.source] for outcome in cohort.outcomes]
    times_us = [[alert.time_us for alert in outcome.limit_alerts] for outcome in cohort.outcomes]
    rows = cohort.days.onsets
    onsets = zip(cohort.days.patient[rows].tolist(), cohort.labels["onset"][rows].tolist(), strict=True)
    delays = np.array([_days_after(Onset(*onset), courses[who], times_us[who]) for who, onset in onsets])
    noticed = np.isfinite(delays)
    return {
        "count": len(delays),
        "noticed": np.count_nonzero(noticed),
        "noticed_but_not_caught": np.count_nonzero(noticed & ~cohort.verdicts["model"].caught),
        "median_days_after_onset": median(delays[noticed]) if noticed.any() else None,
        "alerts_while_euthymic": sum(
            np.count_nonzero(course.state_at(np.array(own_us, np.int64)) == EUTHYMIC)
            for course, own_us in zip(courses, times_us, strict=True)
        ),
    }


def _days_after(onset: Onset, course: Course, alerts_us: Sequence[int]) -> float:
    """To the episode's first alert, or NaN. Between the two ratings that bound an onset it is negative."""
    start_us, end_us = min(onset.earliest_us + 1, onset.latest_us), course.end_us(onset.latest_us)
    return next(((us - onset.latest_us) / DAY_US for us in alerts_us if start_us <= us < end_us), np.nan)
