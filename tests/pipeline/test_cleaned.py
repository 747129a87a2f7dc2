import numpy as np
import pandas as pd
import pytest

import moodwatch
from moodwatch.errors import MoodwatchError
from moodwatch.features import daily_table
from moodwatch.pipeline import write_cleaned

ZONE = "America/New_York"


@pytest.fixture
def watch(tmp_path):
    minutes = pd.date_range("2024-01-01", periods=5 * 1440, freq="min")
    counts = np.where(minutes.hour < 7, minutes.minute % 50 == 0, 3) * 100 + minutes.minute % 7
    pd.DataFrame({"timestamp": minutes, "activity": counts}).to_csv(tmp_path / "watch.csv", index=False)
    return tmp_path / "watch.csv"


def test_days_is_the_table_in_days_csv(watch, tmp_path):
    write_cleaned(recording := moodwatch.read_recording(watch, ZONE), tmp_path / "out")
    written = pd.read_csv(tmp_path / "out/days.csv")
    assert written["sleep_hours"].iloc[1:].between(6.5, 7).all()
    for cleaned in (
        moodwatch.clean(recording),
        moodwatch.clean(watch, ZONE),
        moodwatch.clean(str(watch), ZONE),
    ):
        pd.testing.assert_frame_equal(cleaned.days.astype({"date": str}), written, check_dtype=False)


def test_days_may_be_in_another_zone_than_the_files_times(watch):
    cleaned = moodwatch.clean(moodwatch.read_recording(watch), ZONE)
    assert cleaned.epochs["start"].iloc[0] == pd.Timestamp("2024-01-01T00:00Z")
    assert cleaned.days[["date", "timezone"]].iloc[0].astype(str).tolist() == ["2023-12-31", ZONE]


def test_daily_table_takes_what_clean_gives_and_writes(watch, tmp_path):
    write_cleaned(moodwatch.read_recording(watch, ZONE), tmp_path / "out")
    cleaned = moodwatch.clean(watch, ZONE)
    for epochs in (cleaned, cleaned.epochs, cleaned.epochs[::-1], pd.read_csv(tmp_path / "out/epochs.csv")):
        pd.testing.assert_frame_equal(daily_table(epochs, ZONE), cleaned.days.drop(columns="timezone"))
    with pytest.raises(MoodwatchError, match="five-minute UTC grid"):
        daily_table(cleaned.epochs.assign(start=cleaned.epochs["start"] + pd.Timedelta("1min")), ZONE)
