import numpy as np
import pandas as pd
import pytest

import moodwatch
from benchmarks.clean_accuracy import accuracy
from moodwatch.io.recordings import find_recordings


def cleaned(path, timezone=None):
    return moodwatch.clean(moodwatch.read_recording(path, timezone))


def test_accuracy_against_ecg_and_labelled_artifacts(real_data):
    found = accuracy(real_data)
    for group, most_bpm in {"running": 1.8, "arms": 2.5, "seated": 1.9}.items():
        assert found[group]["error_bpm"] <= most_bpm
        assert found[group]["trusted_share"] >= 0.6
    # Not BAMI-1, whose ECG reference is a few seconds out of step and drops beats.
    assert found["running_spc"]["trusted_error_bpm"] <= 1.3
    assert found["arms"]["trusted_error_bpm"] <= 1.3
    assert found["seated"]["trusted_error_bpm"] <= 1.3
    assert found["beats"]["f1"] >= 0.88
    assert found["beats"]["rmssd_error_ms"] <= 12
    assert found["beats"]["rmssd_share"] >= 0.7
    assert found["eda_artifact_mcc"] >= 0.8


@pytest.mark.parametrize("exam", ["S1/Midterm1", "S2/Midterm1", "S8/Midterm2"])
def test_exams_are_off_then_on_then_off(real_data, exam):
    tables = cleaned(real_data / "e4/exam_stress" / exam)
    epochs = tables.epochs.set_index("start").tz_convert("America/Chicago")
    assert epochs.between_time("09:00", "10:25")["worn"].mean() > 0.95
    assert epochs["worn"].iloc[:6].max() == epochs["worn"].iloc[-3:].max() == 0
    assert (tables.heart_rate.dropna()["time"] >= epochs.index[6]).all()


def test_the_embraceplus_night_is_worn(real_data):
    epochs = cleaned(real_data / "embraceplus/velarde").epochs[1:-1]
    assert (epochs["worn"] > 0.99).all()
    assert epochs["heart_rate_bpm"].between(50, 95).all()
    assert epochs["still"].mean() > 0.8


def test_a_covered_pulse_sensor_gives_no_heart_rate(real_data):
    epochs = cleaned(real_data / "e4/wearable_device/STRESS/f07").epochs
    assert epochs["heart_rate_bpm"].isna().all()
    assert epochs["eda_tonic_us"].notna().all()


def test_every_wristband_recording_cleans(real_data):
    paths = [*find_recordings(real_data / "e4"), *(real_data / "embraceplus").iterdir()]
    epochs = pd.concat(cleaned(path).epochs for path in paths)
    assert epochs["temperature_c"].dropna().between(22, 38).all()
    assert epochs["heart_rate_bpm"].dropna().between(45, 190).all()


def test_an_idle_actigraph_is_off_and_the_nights_before_are_kept(real_data):
    worn = cleaned(real_data / "actigraphy/depresjon/control/control_6.csv", "Europe/Oslo").epochs["worn"]
    assert np.mean(worn[: 13 * 288]) > 0.99
    assert np.mean(worn[17 * 288 :]) < 0.05
