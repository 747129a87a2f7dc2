"""Which patients teach BD-Net, and each one's days: what came of it, and the window that it is shown."""

from dataclasses import dataclass
from datetime import time, timedelta
from hashlib import sha256
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from moodwatch.arrays import Float64s
from moodwatch.errors import InputError
from moodwatch.events import Assessment, DailySummary, Episode, Note, Profile, SelfReport
from moodwatch.features import WEEK_US, Chart, History, WeekBuilder, latest_episodes, study_history
from moodwatch.io import Study
from moodwatch.metrics import NEVER_US, STATES, course_of_episodes
from moodwatch.models import Detector, Split, split_patients
from moodwatch.models.bdnet import BdNetArchitecture, encode_week, recent_notes
from moodwatch.times import HORIZON_US, MAX_TIME_US, local_date, local_time_us, to_us

MIN_ONSETS: dict[Split, int] = {"training": 5, "validation": 1}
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


def split_study(study: Study, seed: int) -> dict[str, Split]:
    """Balanced on the number of onsets, then on subtype and site."""
    strata: dict[str, tuple[int | str, ...]] = {}
    for patient_id in study.patient_ids:
        # An episode that was once known without its end is one that the study saw begin.
        watched = {episode.episode_id for episode in _episodes(study, patient_id) if episode.end is None}
        profile = study.profile(patient_id)
        strata[patient_id] = len(watched), profile.subtype or "", profile.site or ""
    return split_patients(strata, seed)


def require_episodes(study: Study) -> None:
    """Refuses at once a study that would otherwise be refused after all its weeks were built."""
    needed, found = sum(MIN_ONSETS.values()), 0
    for patient_id in study.patient_ids:
        found += len({episode.episode_id for episode in _episodes(study, patient_id)})
        if found >= needed:
            return
    raise InputError(
        study.path, f"too few onsets to train on: episodes.csv has {found}, and {needed} are needed"
    )


def _episodes(study: Study, patient_id: str) -> list[Episode]:
    """Every version of each episode that was not withdrawn."""
    records = study.records(patient_id, Episode)
    standing = {episode.episode_id for episode in latest_episodes(patient_id, records)}
    return [k.event for k in records if isinstance(k.event, Episode) and k.event.episode_id in standing]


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


def natural_weights(days: Labels, negative_share: float) -> Float64s:
    """Sampling kept every day before an onset, and these give back the natural mix."""
    return np.where(days["onset"] == NO_ONSET, 1, negative_share)


DAY_TYPE = np.dtype(
    [
        *LABEL_FIELDS,
        ("patient", np.int32),
        ("sampled", np.bool_),  # for the loss: every day before an onset, and a share of the rest
        ("known_state", np.int8),  # the state on record, which is the persistence baseline's forecast
        ("detector_risk", np.float64),
    ]
)


@dataclass(frozen=True)
class PatientJob:
    study: Study  # of this patient alone
    architecture: BdNetArchitecture
    negative_share: float
    every_day: bool  # and not only those sampled
    seed: int
    stem: Path


def write_patient(job: PatientJob) -> list[Note]:
    """Writes `stem`.days and `stem`.windows, and returns the notes that the windows' `note_rows` count."""
    (patient_id,) = job.study.patient_ids
    history = study_history(job.study, patient_id)
    labels = label_days(history)
    days = np.zeros(len(labels), DAY_TYPE)
    days[[str(field[0]) for field in LABEL_FIELDS]] = labels
    # A stream for each patient, so that nobody sways another.
    rng = np.random.default_rng([job.seed, *sha256(patient_id.encode()).digest()])
    days["sampled"] = (days["onset"] != NO_ONSET) | (rng.random(len(days)) < job.negative_share)
    builder, detector = WeekBuilder(history), Detector()
    notes: dict[str, tuple[int, Note]] = {}
    with (
        job.stem.with_suffix(".days").open("wb") as days_file,
        job.stem.with_suffix(".windows").open("wb") as file,
    ):
        for day in days[days["sampled"] | job.every_day]:
            week = builder.week_at(int(day["time_us"]))
            if week.shortfall:
                continue
            window = encode_week(week, job.architecture)
            for slot, note in enumerate(recent_notes(week, job.architecture)):
                window["note_rows"][0, slot] = notes.setdefault(note.text, (len(notes), note))[0]
            day["known_state"] = window["known_state"][0]
            day["detector_risk"] = detector.predict([week])[0].onset_risk
            days_file.write(day.tobytes())
            file.write(window.tobytes())
    return [note for _, note in notes.values()]
