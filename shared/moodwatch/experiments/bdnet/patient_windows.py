"""One patient's days and windows, written to files. Worker processes run this, so it loads no torch."""

from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path

import numpy as np

from moodwatch.events import Note
from moodwatch.experiments.bdnet.labels import LABEL_FIELDS, NO_ONSET, label_days
from moodwatch.features import History, WeekBuilder
from moodwatch.io import Study
from moodwatch.models import Detector
from moodwatch.models.bdnet import Architecture, encode_week, recent_notes

# It must be a module's own function, so that a worker process can be handed it.
HistoryOf = Callable[[Study, str], History]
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
    history_of: HistoryOf
    architecture: Architecture
    negative_share: float
    every_day: bool  # and not only those sampled
    seed: int
    stem: Path


def write_patient(job: PatientJob) -> list[Note]:
    """Writes `stem`.days and `stem`.windows, and returns the notes that the windows' `note_rows` count."""
    (patient_id,) = job.study.patient_ids
    history = job.history_of(job.study, patient_id)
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
