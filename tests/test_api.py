"""What a notebook hands to the public functions, and what it shows of their results."""

import sys
from datetime import UTC
from subprocess import run
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

import moodwatch
from moodwatch.errors import MoodwatchError

EMA = pd.DataFrame({"patient_id": "7", "time": ["2024-01-01 23:30Z"], "mood": 50})
COUNTS = pd.DataFrame({"timestamp": pd.date_range("2024-01-01", periods=1440, freq="min"), "activity": 300})


def test_the_modules_that_the_manual_names_need_no_import_of_their_own():
    names = "errors.MoodwatchError", "features.MEASURES", "epochs.FEATURES", "models.Prediction"
    code = "import moodwatch; " + ", ".join(f"moodwatch.{name}" for name in names)
    assert run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: moodwatch.daily_features(EMA), r"got a DataFrame; .* \{'ema': "),
        (lambda: moodwatch.replay([EMA]), "got a list"),
        (lambda: moodwatch.clean({"watch": COUNTS}), "got a dict"),
        (lambda: moodwatch.read_study({"ema": EMA}, 1), "not an IANA time zone"),
        (lambda: moodwatch.read_study({"ema": EMA}).only(7), "has no patient 7; ids are text, such as '7'"),
        (lambda: moodwatch.read_study({"ema": EMA}).records("8"), "has no patient '8'"),
        (lambda: moodwatch.simulate(10), "out must be a folder's path; got 10"),
        (lambda: moodwatch.simulate(__file__), "is a file"),
        (lambda: moodwatch.replay({"ema": EMA}, out=__file__), "is a file"),
        (lambda: moodwatch.train({"ema": EMA}, None), "out must be a folder's path"),
    ],
)
def test_a_wrong_argument_is_an_error_that_says_what_to_give(call, cause):
    with pytest.raises(MoodwatchError, match=cause):
        call()


@pytest.mark.parametrize(("zone", "day"), [(ZoneInfo("Europe/Oslo"), 2), (UTC, 1)])
def test_a_zone_may_be_the_object_that_pandas_holds(zone, day):
    assert moodwatch.daily_features({"ema": EMA}, zone)["date"][0].day == day
    assert moodwatch.clean(COUNTS, zone).days["timezone"][0] == str(zone)


def test_a_frame_of_counts_is_cleaned_as_its_file_is(tmp_path):
    COUNTS.to_csv(file := tmp_path / "watch.csv")
    expected = moodwatch.clean(file, "Europe/Oslo").epochs
    pd.testing.assert_frame_equal(
        moodwatch.clean(COUNTS.set_index("timestamp"), "Europe/Oslo").epochs, expected
    )


def test_a_study_that_ends_a_cell_shows_none_of_its_rows():
    notes = pd.DataFrame({"patient_id": ["7"], "time": "2024-01-01", "text": "Seen with Mrs Jane Smith"})
    assert (
        repr(moodwatch.read_study({"notes": notes}, "UTC")) == "<Study of data frames: 1 patients, 0 notices>"
    )
