import subprocess
import sys

import pandas as pd
import pytest
from matplotlib.image import imread

from moodwatch.errors import InputError, MoodwatchError
from moodwatch.io import read_recording
from moodwatch.pipeline import write_cleaned
from moodwatch_services.cli.clean import clean
from tests.signals.wrist import wrist, write_e4

COLUMNS = {
    "epochs": "start,worn,activity,activity_sd,heart_rate_bpm,rmssd_ms,eda_tonic_us,"
    "eda_phasic_us,temperature_c",
    "days": "date,timezone,sleep_onset_h,wake_h",
    "heart_rate": "time,bpm,trusted",
    "beats": "time,interval_s",
    "spans": "start,end,channel,reason",
}


def test_good_recordings_finish_while_bad_ones_are_named(moodwatch_cli, tmp_path):
    good, namesake = (write_e4(tmp_path / folder / "day.1", wrist(300)) for folder in "ab")
    (watch := tmp_path / "watch.csv").write_text("timestamp,activity\n2024-01-01 10:00,7\n")
    (cut := tmp_path / "cut.zip").write_bytes(b"PK\x03\x04")
    out = tmp_path / "out"
    done = moodwatch_cli(
        "clean", tmp_path / "gone", good, cut, namesake, watch, good, "--out", out, "--jobs", 2
    )

    assert done.returncode == 1
    assert "Cleaned 3 of 5" in done.stdout
    assert "Traceback" not in done.stderr
    for message in (
        "gone: does not exist",
        "cut.zip: the zip is damaged",
        f"{namesake}: another recording has this name",
        "as UTC",
    ):
        assert done.stderr.count(message) == 1
    assert sorted(folder.name for folder in out.iterdir()) == ["day.1", "day.1-b", "watch"]
    for folder in out.iterdir():
        assert imread(folder / "overview.png").std() > 0.05
        for name, header in COLUMNS.items():
            assert (folder / f"{name}.csv").read_text().startswith(header)
    assert (
        (out / "watch/epochs.csv")
        .read_text()
        .splitlines()[1]
        .startswith("2024-01-01T10:00:00.000000Z,0.2,7,0,,")
    )
    rate = pd.read_csv(out / "day.1/heart_rate.csv")
    assert rate["bpm"][rate["trusted"]].mean() == pytest.approx(70, abs=0.5)


def test_a_folder_of_recordings_keeps_its_tree_and_can_be_cleaned_again(tmp_path):
    exports = tmp_path / "exports"
    for patient in ("p1", "p2"):
        write_e4(exports / patient / "day", wrist(9))
    (exports / "p1/day.csv").write_text("timestamp,activity\n2024-01-01 10:00,7\n")
    for _ in range(2):
        clean([exports], exports / "out", jobs=1)
    found = sorted(str(file.parent.relative_to(exports / "out")) for file in exports.rglob("epochs.csv"))
    assert found == ["exports/p1/day", "exports/p1/day-p1", "exports/p2/day"]


def test_clean_never_loads_torch(tmp_path):
    folder = write_e4(tmp_path / "day", wrist(20))
    script = (
        "import sys; from moodwatch_services.cli.main import app;"
        "app(sys.argv[1:], standalone_mode=False); sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, "clean", folder, "--out", tmp_path / "out"], check=True)


def test_damage_found_part_way_leaves_no_tables(tmp_path):
    folder = write_e4(tmp_path / "day", wrist(20))
    with (folder / "BVP.csv").open("a") as file:
        file.write("oops\n")
    with pytest.raises(InputError):
        write_cleaned(read_recording(folder), tmp_path / "out" / "day")
    assert list((tmp_path / "out").iterdir()) == []


def test_hrv_adds_neurokits_indices_from_our_beats(tmp_path):
    pytest.importorskip("neurokit2")
    clean(
        [write_e4(tmp_path / "day", wrist(300)), write_e4(tmp_path / "short", wrist(9))],
        tmp_path,
        hrv=True,
        jobs=1,
    )
    indices, epochs = (pd.read_csv(tmp_path / "day" / name) for name in ("hrv.csv", "epochs.csv"))
    assert indices["start"].tolist() == epochs["start"].tolist()
    assert indices["HRV_RMSSD"][0] == pytest.approx(epochs["rmssd_ms"][0], rel=0.01)
    assert indices[["HRV_HF", "HRV_SD1", "HRV_SampEn"]].notna().all(axis=None)
    assert pd.read_csv(tmp_path / "short" / "hrv.csv").empty


def test_a_missing_extra_and_an_unknown_zone_name_themselves(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "neurokit2", None)
    with pytest.raises(MoodwatchError, match=r"the hrv extra"):
        clean([tmp_path], tmp_path, hrv=True)
    with pytest.raises(MoodwatchError, match="'Oslo' is not an IANA time zone"):
        clean([tmp_path], tmp_path, timezone="Oslo")
