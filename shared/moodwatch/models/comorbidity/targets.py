"""What the model is to tell of an admission: its mood state, an onset soon after, or the user's own label."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np
import pandas as pd

from moodwatch.arrays import Int64s
from moodwatch.errors import InputError
from moodwatch.events import Admission, Assessment, Episode, MoodState
from moodwatch.features import Chart, state_from_ratings, state_of
from moodwatch.horizon import HORIZON_US
from moodwatch.io import Study, read_labels
from moodwatch.models.comorbidity.cohort import Cohort
from moodwatch.models.comorbidity.settings import Kind
from moodwatch.times import DAY_US, MAX_TIME_US, to_us

UNLABELLED = -1
MAX_CLASSES = 20
_FOLLOW_UP_US = 21 * DAY_US  # a later rating says too little about the week after discharge


@dataclass(frozen=True)
class Target:
    kind: Kind
    name: str
    classes: list[str]  # of two, the second is the event
    labels: Int64s  # for each admission, its place in `classes` or UNLABELLED

    def rarest_of_patients(self, cohort: Cohort) -> "pd.Series[int]":
        """For each patient, how rare their rarest class is: 0 for none, and 1 for the commonest."""
        counts = np.bincount(self.labels[self.labels != UNLABELLED])
        rarity = np.append(np.argsort(np.argsort(-counts, kind="stable")) + 1, 0)
        return pd.Series(rarity[self.labels]).groupby(cohort.patient).max()


def state_target(cohort: Cohort) -> Target:
    return _target("state", "mood state", _states(cohort), list(get_args(MoodState)))


def onset_target(cohort: Cohort, study: Study) -> Target:
    """Only for a patient who was euthymic, and was seen again. Silence does not count as staying well."""
    outcomes: list[str | None] = [None] * len(cohort)
    is_at_risk = (pd.Series(_states(cohort)) == "euthymic") & cohort.table["discharged"].notna()
    discharges_us = cohort.table["discharged"].to_numpy("datetime64[us]").view(np.int64)
    patient_ids = cohort.table["patient_id"][is_at_risk]
    charts = {patient_id: Chart(patient_id, study.records(patient_id)) for patient_id in set(patient_ids)}
    for chart in charts.values():
        chart.advance(MAX_TIME_US)
    records_episodes = any(chart.all_of(Episode) for chart in charts.values())
    for row, patient_id in zip(patient_ids.index, patient_ids, strict=True):
        outcomes[row] = _onset_after(int(discharges_us[row]), charts[patient_id], records_episodes)
    return _target("onset", "onset within 7 days of discharge", outcomes, ["false", "true"])


def label_target(cohort: Cohort, study: Study, column: str) -> Target:
    assert study.admissions
    labels = read_labels(study.admissions.path, column).reindex(cohort.table["admission_id"])
    counts = labels.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    if len(counts) > MAX_CLASSES:
        cause = f"{column} has {len(counts):,} different values, and a label may have {MAX_CLASSES}"
        raise InputError(study.admissions.path, cause)
    classes = ["false", "true"] if set(counts.index) == {"false", "true"} else counts.index.tolist()
    return _target("label", column, labels.tolist(), classes)


def _target(kind: Kind, name: str, labels: Sequence[str | None], classes: list[str]) -> Target:
    found = set(labels)
    present = [label for label in classes if label in found]
    places = {label: place for place, label in enumerate(present)}
    return Target(
        kind, name, present, np.array([places.get(label or "", UNLABELLED) for label in labels], np.int64)
    )


def _states(cohort: Cohort) -> list[str | None]:
    ratings = cohort.table[["state", "ymrs", "hamd"]].itertuples(index=False, name=None)
    return [state if pd.notna(state) else state_from_ratings(ymrs, hamd) for state, ymrs, hamd in ratings]


def _onset_after(discharged_us: int, chart: Chart, records_episodes: bool) -> str | None:
    spans = chart.episode_spans_in_hindsight()
    if spans.latest_touching(discharged_us, discharged_us):
        return None
    onsets_us: list[int] = spans.start_us.tolist()
    ill_us, well_us = onsets_us.copy(), list[int]()
    rated: list[Assessment | Admission] = [*chart.all_of(Assessment), *chart.all_of(Admission)]
    for rating in rated:
        time = rating.time if isinstance(rating, Assessment) else rating.consulted or rating.admitted
        if time and (state := state_of(rating)):
            (well_us if state == "euthymic" else ill_us).append(to_us(time))
    if any(0 < time_us - discharged_us <= HORIZON_US for time_us in ill_us):
        return "true"
    first_us = min((t for t in (*ill_us, *well_us) if t >= discharged_us + HORIZON_US), default=None)
    if first_us is None:
        return None
    if first_us - discharged_us > _FOLLOW_UP_US:
        return "false" if records_episodes else None
    # Whoever is ill at the first look after the week may have fallen ill within it. A dated onset tells.
    return "false" if first_us in (*well_us, *onsets_us) else None
