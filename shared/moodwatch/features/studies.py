"""A study's patients as histories and as daily measures, with recordings cleaned as the stream would."""

from datetime import date, timedelta

import numpy as np
import pandas as pd

from moodwatch.arrays import Int64s
from moodwatch.epochs import Epochs
from moodwatch.events import Assessment, DailySummary, Profile, SelfReport, ZoneChange
from moodwatch.features.chart import Chart, History
from moodwatch.features.days import wristband_table
from moodwatch.features.measures import MEASURES, RECORDED_MEASURES
from moodwatch.features.timeline import Timeline
from moodwatch.io import Study, StudySource, as_study, recorded_chunks
from moodwatch.signals import clean_chunks
from moodwatch.times import DAY_US, MAX_TIME_US, local_time_us


def daily_features(study: StudySource, timezone: str | None = None) -> pd.DataFrame:
    """Every daily measure of every patient, as scoring computes it.

    Parameters
    ----------
    study
        A study folder, its tables as data frames by name, or what `read_study` returns.
    timezone
        The IANA zone of patients who have none in a study that is still to be read. By default, UTC.

    Returns
    -------
    pandas.DataFrame
        A row for each `patient_id` and local `date` with epochs, a daily summary, a self-report or a rating.
        It has the measures of days.csv, and then those of the other three. NaN is not known.
        `attrs["units"]` holds each daily measure's unit.

    Notes
    -----
    Each day is as it finally stands, with late data and corrections. A score uses only what was known at its
    time, so judge a forecast with `replay`.

    Examples
    --------
    >>> import pandas as pd
    >>> times = ["2024-01-01 09:00", "2024-01-01 21:00"]
    >>> ema = pd.DataFrame({"patient_id": "a", "time": times, "mood": [40, 60]})
    >>> daily_features({"ema": ema}, "Europe/Oslo")[["patient_id", "date", "mood", "sleep_hours"]]
      patient_id        date  mood  sleep_hours
    0          a  2024-01-01  50.0          NaN
    """
    study = as_study(study, timezone)
    table = pd.concat([_patient_days(study, name) for name in study.patient_ids], ignore_index=True)
    table.attrs["units"] = {measure.name: measure.unit for measure in MEASURES}
    return table


def _patient_days(study: Study, patient_id: str) -> pd.DataFrame:
    chart = Chart(
        patient_id, study.records(patient_id, Profile, ZoneChange, SelfReport, DailySummary, Assessment)
    )
    versions, known_at_us = study_epochs(study, patient_id)
    timeline = Timeline(versions, known_at_us)
    chart.advance(MAX_TIME_US)
    timeline.advance(MAX_TIME_US)

    def has_epochs(day: date) -> bool:
        zone = chart.zone_on(day)
        return timeline.has_rows(local_time_us(day, zone), local_time_us(day + timedelta(1), zone))

    # A local date and the UTC date differ by a day at most.
    utc_days = np.unique(versions.start_us // DAY_US)
    near = np.unique(utc_days[:, None] + [-1, 0, 1]).astype("datetime64[D]").tolist()
    worn_days = list(filter(has_epochs, near))
    days = sorted(chart.recorded.days().union(worn_days))
    table = wristband_table(timeline.grid, [(day, chart.zone_on(day)) for day in worn_days])
    table = table.set_index("date").reindex(pd.Index(days, dtype="object", name="date")).reset_index()
    recorded = [measure.name for measure in RECORDED_MEASURES]
    table[recorded] = np.reshape([chart.measures_on(day) for day in days], (len(days), len(recorded)))
    table.insert(0, "patient_id", patient_id)
    return table


def study_history(study: Study, patient_id: str) -> History:
    return History(patient_id, study.records(patient_id), *study_epochs(study, patient_id))


def study_epochs(study: Study, patient_id: str) -> tuple[Epochs, Int64s]:
    epochs, known_at_us = study.epochs(patient_id)
    if folder := study.recordings_folder(patient_id):
        chunks = recorded_chunks(patient_id, folder, study.profile(patient_id).timezone, study.notices)
        cleaned, cleaned_known_at_us = clean_chunks(chunks)
        epochs = Epochs.joined([epochs, cleaned])
        known_at_us = np.concatenate([known_at_us, cleaned_known_at_us])
    return epochs, known_at_us
