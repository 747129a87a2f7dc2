import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

import moodwatch
from moodwatch.errors import InputError


def write(folder, times, counts=None):
    counts = 100 + np.arange(len(times)) if counts is None else counts
    pd.DataFrame({"timestamp": times, "activity": counts}).to_csv(folder / "watch.csv", index=False)
    return folder / "watch.csv"


def epochs(path, timezone=None):
    return moodwatch.clean(moodwatch.read_recording(path, timezone)).epochs


@pytest.mark.parametrize("day", ["2003-03-30", "2003-10-26"])
def test_local_times_run_on_through_a_clock_change(tmp_path, day):
    times = pd.date_range(day, periods=300, freq="min", tz="Europe/Oslo")
    path = write(tmp_path, times.tz_localize(None))
    found = epochs(path, "Europe/Oslo")
    assert found["start"].tolist() == times[::5].tolist()
    assert found["activity"].tolist() == list(range(102, 400, 5))
    assert "read as UTC" in moodwatch.read_recording(path).notices[0]
    assert moodwatch.read_recording(write(tmp_path, times)).notices == ()


@given(st.permutations(range(30)), st.lists(st.integers(0, 29)))
def test_rows_in_any_order_and_repeated_give_the_same_epochs(tmp_path_factory, order, again):
    rows = np.array(order + again)
    times = pd.date_range("2024-01-01", periods=30, freq="min")
    found = epochs(write(tmp_path_factory.mktemp("rows"), times[rows], 100 + rows))
    assert found["activity"].tolist() == list(range(102, 130, 5))
    assert (found["worn"] == 1).all()


def test_a_drifting_clock_keeps_its_time_and_nearly_all_its_minutes(tmp_path):
    times = pd.date_range("2024-01-01", periods=1000, freq="60100ms").floor("s")
    found = epochs(write(tmp_path, times))
    assert found["start"].iloc[-1] == times[-1].floor("5min").tz_localize("UTC")
    assert found["worn"].sum() * 5 == pytest.approx(1000)


@pytest.mark.parametrize(
    ("times", "counts", "cause"),
    [
        (
            pd.date_range("2024-01-01", periods=9, freq="30s"),
            None,
            "a row each minute, but has one each 30 s",
        ),
        (pd.date_range("1970-01-05", periods=9, freq="min"), None, "dated before 1990"),
        (["2024-01-01 00:00", "2024-01-01 00:01"], ["4", "lots"], "row 3: activity 'lots'"),
        (["2024-01-01 00:00", ""], [4, 5], "row 3: timestamp is missing"),
        ([], [], "holds no counts"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, times, counts, cause):
    with pytest.raises(InputError, match=rf"watch\.csv: .*{cause}"):
        epochs(write(tmp_path, times, counts))
