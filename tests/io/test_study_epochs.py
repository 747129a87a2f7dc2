import numpy as np
import pandas as pd
import pytest

from moodwatch.errors import InputError
from moodwatch.io import read_study
from moodwatch.times import EPOCH_US, HOUR_US, to_us

STARTS = pd.date_range("2024-01-01 12:00", periods=3, freq="5min", tz="UTC")
START_US = np.array([to_us(start) for start in STARTS])


@pytest.fixture
def study(tmp_path):
    def read(**columns):
        (tmp_path / "epochs").mkdir(exist_ok=True)
        pd.DataFrame({"start": STARTS} | columns).to_parquet(tmp_path / "epochs" / "007.parquet")
        return read_study(tmp_path, "Europe/Oslo")

    return read


def test_what_a_file_leaves_out_has_its_default(study):
    epochs, known_at_us = study(activity=[5, None, 7], rmssd_ms=None).epochs("007")
    np.testing.assert_array_equal(epochs.start_us, START_US)
    np.testing.assert_array_equal(known_at_us, START_US + EPOCH_US)
    np.testing.assert_array_equal(epochs["activity"], [5, np.nan, 7])
    np.testing.assert_array_equal(epochs["worn"], [1, np.nan, 1])
    assert np.isnan(epochs.values[:, 2:]).all()


def test_versions_are_kept_in_order_and_repeats_dropped(study):
    late = STARTS[0] + pd.Timedelta(hours=1)
    epochs, known_at_us = study(
        start=STARTS[[1, 0, 0, 0]], known_at=[STARTS[0], late, pd.NaT, late], activity=[3, 2, 1, 2]
    ).epochs("007")
    assert epochs["activity"].tolist() == [1, 2, 3]
    assert (known_at_us - START_US[0]).tolist() == [EPOCH_US, HOUR_US, 2 * EPOCH_US]


@pytest.mark.parametrize("unit", ["s", "ms", "ns"])
@pytest.mark.parametrize("zone", [None, "Europe/Oslo"])
def test_times_without_a_zone_are_the_patients(study, unit, zone):
    starts = STARTS.tz_convert("Europe/Oslo").tz_localize(None).tz_localize(zone).as_unit(unit)
    np.testing.assert_array_equal(study(start=starts).epochs("007")[0].start_us, START_US)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"start": [1, 2, 3]}, "column start holds int64, not timestamps"),
        ({"start": [STARTS[0], pd.NaT]}, "row 2: start is missing"),
        ({"start": STARTS + pd.Timedelta(minutes=1)}, "row 1: start is not on the five-minute UTC grid"),
        ({"worn": [1, 100, 1]}, r"row 2: worn is out of range \(0 to 1\)"),
        ({"heart_rate_bpm": [60, 61, 0]}, "row 3: heart_rate_bpm is out of range"),
        ({"activity": [np.inf, 0, 0]}, "row 1: activity is out of range"),
        ({"start": STARTS[[0, 1, 0]], "activity": [1, 2, 3]}, "rows 1 and 3: .* a different activity"),
    ],
)
def test_bad_epochs_are_refused(study, columns, message):
    with pytest.raises(InputError, match=rf"007\.parquet: {message}"):
        study(**columns).epochs("007")


def test_a_truncated_file_is_refused_before_any_work_starts(study, tmp_path):
    study(activity=1)
    path = tmp_path / "epochs" / "007.parquet"
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match=r"007\.parquet: cannot be read as Parquet"):
        read_study(tmp_path)


def test_a_misspelt_column_is_remarked_on(study):
    (notice,) = study(heart_rate=60).notices
    assert "'heart_rate' is ignored; did you mean 'heart_rate_bpm'?" in notice


def test_a_patient_may_have_no_epochs(study, tmp_path):
    (tmp_path / "patients.csv").write_text("patient_id\n007\nb\n")
    empty = study(start=STARTS[:0])
    for patient_id in ("007", "b"):
        assert [len(part) for part in empty.epochs(patient_id)] == [0, 0]
        assert empty.recordings_folder(patient_id) is None
