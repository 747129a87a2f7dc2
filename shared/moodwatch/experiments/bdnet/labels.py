"""What came of each day, judged with hindsight. None of it is ever an input."""

from datetime import time, timedelta

import numpy as np
from numpy.typing import NDArray

from moodwatch.events import Assessment, DailySummary, Episode, Profile, SelfReport
from moodwatch.features import WEEK_US, Chart, History
from moodwatch.horizon import HORIZON_US
from moodwatch.metrics import NEVER_US, STATES, course_of_episodes
from moodwatch.times import MAX_TIME_US, local_date, local_time_us, to_us

NO_ONSET, DEPRESSIVE_ONSET, MANIC_ONSET = range(3)
LABEL_FIELDS = [
    ("time_us", np.int64),
    ("at_risk", np.bool_),  # no episode touches the past week
    ("onset", np.int64),  # which of the three above comes within the horizon, at risk or not
    ("next_onset_us", np.int64),
    ("state", np.int64),  # the index in STATES of the state at the horizon
    ("rating", np.float32, (2,)),  # the next HAMD and YMRS within the horizon, or NaN
]
Labels = NDArray[np.void]


def label_days(history: History) -> Labels:
    """A row for each local noon from the first measurement on, whose whole horizon was followed up."""
    measured_us = [k.known_at_us for k in history.records if isinstance(k.event, SelfReport | DailySummary)]
    if len(history.epochs):
        measured_us += [int(history.epochs.start_us.min()), int(history.epochs.start_us.max())]
    if not measured_us:
        return np.zeros(0, LABEL_FIELDS)
    profiles = (known.event for known in history.records if isinstance(known.event, Profile))
    zone = next(profiles, Profile(patient_id=history.patient_id)).zone
    first, last = local_date(min(measured_us), zone), local_date(max(measured_us), zone)
    days = (first + timedelta(day) for day in range((last - first).days + 1))
    noons_us = np.array([local_time_us(day, zone, time(12)) for day in days])
    followed_until_us = max(*measured_us, *(known.known_at_us for known in history.records), 0)
    chart = Chart(
        history.patient_id, (k for k in history.records if isinstance(k.event, Episode | Assessment))
    )
    chart.advance(MAX_TIME_US)
    course = course_of_episodes(chart.episode_spans_in_hindsight(), followed_until_us)
    noons_us = noons_us[course.is_followed(noons_us, noons_us + HORIZON_US)]

    labels = np.zeros(len(noons_us), LABEL_FIELDS)
    horizons_us = noons_us + HORIZON_US
    labels["time_us"], labels["next_onset_us"] = noons_us, NEVER_US
    labels["at_risk"] = ~course.is_unwell(noons_us - WEEK_US, noons_us)
    labels["state"] = course.state_at(horizons_us)
    for onset_us, _, state in reversed(course.onsets):
        before = noons_us < onset_us
        labels["next_onset_us"][before] = onset_us
        pole = DEPRESSIVE_ONSET if STATES[state] == "depressive" else MANIC_ONSET
        labels["onset"][before & (onset_us <= horizons_us)] = pole
    labels["rating"] = np.nan
    for assessment in sorted(chart.all_of(Assessment), key=lambda assessment: assessment.time, reverse=True):
        rated_us = to_us(assessment.time)
        points = np.array([assessment.hamd, assessment.ymrs], np.float32)
        is_next = (noons_us < rated_us) & (rated_us <= horizons_us)
        labels["rating"][is_next] = np.where(np.isfinite(points), points, labels["rating"][is_next])
    return labels
