"""A study given as data frames is the study that the same tables make as files."""

import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from moodwatch.errors import InputError
from moodwatch.io import as_study, read_study

FROZEN = Path(__file__).parents[1] / "frozen/v1/study"
EMA = pd.DataFrame({"patient_id": "a", "time": ["2024-01-01 10:00", "2024-01-02 10:00"], "mood": [50, 60]})
EPOCHS = pd.DataFrame(
    {
        "patient_id": ["a", "b", "a"],
        "start": pd.date_range("2024-01-01", periods=3, freq="5min", tz="UTC"),
        "activity": [1.0, 2.0, 3.0],
    }
)


def test_frames_give_the_records_that_their_files_give(tmp_path):
    files = [Path(shutil.copy(file, tmp_path)) for file in FROZEN.glob("*.csv")]
    text = dict.fromkeys(["patient_id", "admission_id", "code"], str)
    from_frames = read_study({file.stem: pd.read_csv(file, dtype=text) for file in files})
    from_files = read_study(tmp_path)
    assert from_frames.patient_ids == from_files.patient_ids
    for patient_id in from_files.patient_ids:
        assert from_frames.records(patient_id) == from_files.records(patient_id)


@pytest.mark.parametrize(
    "respelled",
    [
        EMA.assign(time=pd.to_datetime(EMA["time"])),
        EMA.assign(time=pd.to_datetime(EMA["time"]).dt.as_unit("ns") + pd.Timedelta(1, "ns")),
        EMA.assign(
            time=pd.to_datetime(EMA["time"]).dt.tz_localize("Europe/Oslo").dt.tz_convert("Asia/Tokyo")
        ),
        EMA.astype({"patient_id": "category", "mood": "Int64"}),
        EMA.astype({"mood": "float32"}).assign(energy=np.nan),
        EMA.set_index(["patient_id", "time"]),
        EMA.set_axis([7, 7]),
        EMA.reindex([0, 5, 1]),
        EMA.rename(columns={"patient_id": "Patient ID"}),
    ],
)
def test_a_frames_types_and_index_do_not_matter(respelled):
    expected = read_study({"ema": EMA}, "Europe/Oslo").records("a")
    assert read_study({"EMA.csv": respelled}, "Europe/Oslo").records("a") == expected


def test_one_frame_holds_everybodys_epochs():
    study = pickle.loads(pickle.dumps(read_study({"epochs": EPOCHS}, "UTC")))
    assert [study.epochs(name)[0]["activity"].tolist() for name in study.patient_ids] == [[1, 3], [2]]
    assert study.notices == []


@pytest.mark.parametrize(
    ("frames", "message"),
    [
        ({"ema": EMA.assign(mood=[50, 110])}, "ema: row 1: mood '110' is out of range"),
        ({"ema": EMA.drop(columns="time")}, "ema: has no column named time"),
        ({"emas": EMA}, "no table is named 'emas'; did you mean 'ema'"),
        ({"ema": EMA, "ema.csv": EMA}, "two tables are named ema"),
        ({"ema": "ema.csv"}, "ema: is a str, not a pandas data frame"),
        ({"ema": EMA, "patients": pd.DataFrame({"patient_id": ["b"]})}, "row 0: patient_id 'a' is not in"),
        ({"epochs": EPOCHS.assign(activity=[1, 2, -999])}, "epochs: row 2: activity is out of range"),
        ({"epochs": EPOCHS.assign(patient_id=["a", None, "a"])}, "epochs: row 1: patient_id is missing"),
        ({}, "holds no patients"),
    ],
)
def test_a_refusal_names_the_table_and_the_row(frames, message):
    with pytest.raises(InputError, match=message):
        read_study(frames).epochs("a")


def test_a_study_that_was_read_is_not_read_again():
    study = as_study({"ema": EMA})
    assert as_study(study) is study


def test_a_changed_frame_has_another_digest():
    frames = EMA, EMA.copy(), EMA.assign(mood=1), EMA.rename(columns={"mood": "energy"})
    first, same, *others = (read_study({"ema": frame}).frame_digests for frame in frames)
    assert first == same
    assert first not in others


@pytest.mark.parametrize("dtype", ["float64", "Float64", "float64[pyarrow]", "object", "category"])
def test_ids_that_a_blank_row_made_floats_name_the_same_patients(dtype):
    ema = EMA.assign(patient_id=7).reindex([0, 1, 2]).astype({"patient_id": dtype})
    daily = pd.DataFrame({"patient_id": [7], "date": "2024-01-01", "steps": 5000})
    assert read_study({"ema": ema, "daily": daily}).patient_ids == ["7"]
    assert read_study({"ema": EMA.assign(patient_id="7.0")}).patient_ids == ["7.0"]


def test_arrows_dates_are_dates():
    daily = pd.DataFrame({"patient_id": ["a"], "date": pd.Timestamp("2024-01-01").date(), "steps": 5000})
    expected = read_study({"daily": daily}).records("a")
    assert read_study({"daily": daily.astype({"date": "date32[pyarrow]"})}).records("a") == expected


def test_epochs_times_may_be_the_text_that_read_csv_leaves():
    patients = pd.DataFrame({"patient_id": ["a", "b"], "timezone": ["Europe/Oslo", "Asia/Tokyo"]})
    text = EPOCHS.assign(
        start=["2024-01-01 01:00", "2024-01-01 09:05", "2024-01-01T00:10:00Z"], known_at=np.nan
    )
    study, expected = (read_study({"patients": patients, "epochs": own}) for own in (text, EPOCHS))
    for name in "ab":
        np.testing.assert_equal(study.epochs(name)[0].start_us, expected.epochs(name)[0].start_us)
        np.testing.assert_equal(study.epochs(name)[1], expected.epochs(name)[1])


def test_what_else_a_frame_of_epochs_holds_is_ignored():
    epochs = EPOCHS.assign(remark=[1, "x", "y"]).rename(columns={"patient_id": "Patient ID"})
    epochs.attrs["made"] = pd.Timestamp("2024-01-01")
    study = read_study({"epochs": epochs}, "UTC")
    assert study.epochs("a")[0]["activity"].tolist() == [1, 3]
    assert study.notices == ["epochs: column 'remark' is ignored"]
