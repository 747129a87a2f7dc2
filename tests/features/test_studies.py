from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

import moodwatch
from moodwatch.features import MEASURES, WeekBuilder, study_history
from moodwatch.times import local_time_us

STUDY = Path(__file__).parents[1] / "frozen/v1/bundles/inputs"
NAMES = [measure.name for measure in MEASURES]


def test_daily_features_are_what_scoring_measures():
    study = moodwatch.read_study(STUDY)
    table = moodwatch.daily_features(study)
    assert table.columns[:2].tolist() == ["patient_id", "date"]
    assert table.attrs["units"]["resting_hr_bpm"] == "bpm"
    pd.testing.assert_frame_equal(table, moodwatch.daily_features(STUDY))
    assert table["sleep_hours"].notna().any()
    for patient_id, own in table.groupby("patient_id"):
        time_us = local_time_us(own["date"].max(), study.profile(patient_id).zone)
        week = WeekBuilder(study_history(study, patient_id)).week_at(time_us)
        settled = own.set_index("date").reindex(week.days[:3])
        np.testing.assert_array_equal(settled[NAMES].to_numpy(float), week.daily[:3])


def test_a_day_is_local_and_as_it_was_last_corrected():
    frames = {
        "patients": pd.DataFrame({"patient_id": ["a", "silent"], "timezone": "Asia/Tokyo"}),
        "ema": pd.DataFrame({"patient_id": ["a"], "time": "2024-01-01T20:00Z", "mood": 30}),
        "daily": pd.DataFrame(
            {"patient_id": "a", "date": "2024-03-01", "steps": [9, 900], "known_at": [None, "2024-04-01"]}
        ),
        "epochs": pd.DataFrame({"patient_id": ["a"], "start": pd.Timestamp("2024-02-01T15:00Z"), "worn": 1}),
    }
    table = moodwatch.daily_features(frames)
    assert table["date"].tolist() == [date(2024, 1, 2), date(2024, 2, 2), date(2024, 3, 1)]
    found = table[["mood", "worn_hours", "summary_steps"]].fillna(-1)
    np.testing.assert_allclose(found, [[30, -1, -1], [-1, 1 / 12, -1], [-1, -1, 900]])


def test_a_study_without_days_still_gives_the_columns():
    table = moodwatch.daily_features({"patients": pd.DataFrame({"patient_id": ["a"]})})
    assert table.empty
    assert {"patient_id", "date", *NAMES} <= {*table.columns}
