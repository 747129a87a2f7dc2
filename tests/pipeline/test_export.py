"""A live system's export, replayed."""

import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

from moodwatch.errors import InputError
from moodwatch.events import (
    Action,
    Admission,
    Assessment,
    DailySummary,
    Diagnosis,
    Enrollment,
    Episode,
    Known,
    Medication,
    Note,
    Profile,
    ZoneChange,
)
from moodwatch.io import read_study
from moodwatch.models import load_scorer
from moodwatch.pipeline import export_patient, export_system
from moodwatch.pipeline.alerting import act
from moodwatch.store.data import Switch, read_alerts, read_records
from moodwatch.store.data.bundles import write_bundle_files, write_switch
from moodwatch.times import MAX_TIME_US
from moodwatch_services.cli.publish import export
from moodwatch_services.cli.studies import replay
from moodwatch_services.demo import BUNDLE
from tests.bench import Bench
from tests.timelines import at, at_us, chunks, episode, reports

ODD, REAL = "=.a/b", "-007"


def run(command, *arguments):
    (app := typer.Typer()).command()(command)
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output


def story(patient_id):
    def known(day, kind, **fields):
        return Known(kind(patient_id=patient_id, **fields), at_us(day))

    profile = {"simulated": patient_id == ODD}
    unended = episode(27, 29, patient_id=patient_id)
    mistake = {"episode_id": "e0", "start": at(9), "polarity": "depressive"}
    codes = [Diagnosis(system="icd10", code="F31.1")]
    return [
        known(0, Profile, timezone="Europe/Oslo", **profile),
        known(0, Enrollment, time=at(0), status="active"),
        *reports(range(18), patient_id=patient_id),
        *reports(range(18, 32), mood=90, patient_id=patient_id),
        *chunks(at_us(12), 660, span_s=60, patient_id=patient_id),
        known(5, Note, time=at(5), text="- sleeps less,\n'=no cause' found"),
        known(6, Medication, time=at(9), drug="lithium", end=at(20)),
        known(7, Assessment, time=at(7), ymrs=3),
        known(7, Assessment, time=at(7), ymrs=4, hamd=2),
        known(8, Admission, admission_id=f"{patient_id}1", admitted=at(8), diagnoses=codes),
        known(13, ZoneChange, time=at(13), utc_offset_s=-5 * 3600),
        known(15, Enrollment, time=at(15), status="paused"),
        known(17, Enrollment, time=at(17), status="active"),
        known(24, Profile, timezone="Asia/Tokyo", preference="none", **profile),
        known(26, DailySummary, date=at(23).date(), steps=9000),
        Known(unended.event.model_copy(update={"ymrs": 30.0}), unended.known_at_us),
        episode(26, 30, patient_id=patient_id),  # the same episode, with its start corrected
        known(9, Episode, **mistake),
        known(11, Episode, **mistake, withdrawn=True),
    ]


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    """A month in which a clinician answers an alert, and the detector gives way to a bundle."""
    bench = Bench(folder := tmp_path_factory.mktemp("system"))
    with bench.store.begin() as db:
        name = load_scorer(BUNDLE).info.name
        write_bundle_files(db, name, BUNDLE)
        write_switch(db, Switch(at_us(25), name))
    events = [*story(ODD), *story(REAL)]
    bench.feed(known for known in events if known.known_at_us < at_us(22))
    bench.advance(at_us(22) - 1)
    [alert] = [alert for alert in bench.read(read_alerts, REAL) if alert.kind == "onset"]
    common = {"patient_id": REAL, "time": at(22), "by": "kim", "alert_id": alert.alert_id}
    bench.read(act, Action(act="snooze", owner="kim", note="+1 call", until=at(23), **common))
    bench.read(act, Action(act="resolve", outcome="care_adjusted", **common))
    bench.feed(known for known in events if known.known_at_us >= at_us(22))
    bench.advance(at_us(32, 3))  # the first noon in Tokyo after the last data
    run(export, "--out", folder / "export", "--data", folder)
    return bench, folder / "export"


def test_replaying_an_export_gives_the_live_scores_and_alerts(system, tmp_path):
    _, folder = system
    run(replay, folder, "--out", tmp_path)
    tables = {}
    for name in ("scores.csv", "alerts.csv"):
        live, tables[name] = (pd.read_csv(path / name) for path in (folder / "store", tmp_path))
        pd.testing.assert_frame_equal(tables[name], live, atol=1e-6)
    assert tables["scores.csv"].groupby("patient_id")["scorer"].nunique().to_dict() == {REAL: 1, f"'{ODD}": 2}
    assert tables["alerts.csv"]["lead_time_days"].notna().any()


@pytest.mark.parametrize("patient_id", [ODD, REAL])
def test_an_export_reads_back_as_every_version(system, patient_id):
    bench, folder = system
    study = read_study(folder)
    assert {*study.records(patient_id)} == {*bench.read(read_records, patient_id, MAX_TIME_US)}
    versions, known_at_us = study.epochs(patient_id)
    found = zip(versions.start_us.tolist(), known_at_us.tolist(), map(bytes, versions.values), strict=True)
    assert list(found) == bench.outcome(patient_id)["epochs"] != []
    assert study.notices == []


def test_two_patients_admissions_with_one_id_stay_apart(tmp_path):
    bench = Bench(tmp_path)
    bench.submit([Admission(patient_id=name, admission_id="1") for name in "ab"], at_us(0))
    bench.read(export_system, "ab", tmp_path / "export")
    study = read_study(tmp_path / "export")
    assert [study.records(name)[-1].event.admission_id for name in "ab"] == ["1", "1 (2)"]


def test_an_episode_that_was_withdrawn_as_it_came_is_exported_as_withdrawn(tmp_path):
    bench, entered = Bench(tmp_path), episode(0, 0).event
    bench.submit([entered, withdrawn := entered.model_copy(update={"withdrawn": True})], at_us(1))
    bench.read(export_system, ["p1"], tmp_path / "export")
    assert read_study(tmp_path / "export").records("p1")[1:] == [
        Known(entered, at_us(1)),
        Known(withdrawn, at_us(1) + 1),
    ]


def test_a_patients_export_names_nobody_else(system, tmp_path):
    system[0].read(export_patient, ODD, tmp_path / "one")
    files = [path for path in (tmp_path / "one").rglob("*") if path.is_file()]
    assert {"records.jsonl", "chunks.msgpack", "onsets.csv"} <= {path.name for path in files}
    assert not any(REAL.encode() in path.read_bytes() or path.name == "manifest.json" for path in files)


def test_an_export_replaces_nothing_and_leaves_no_half(system, tmp_path):
    def interrupted():
        yield REAL
        raise KeyboardInterrupt

    with pytest.raises(InputError, match="exists already"):
        system[0].read(export_system, [REAL], tmp_path)
    with pytest.raises(KeyboardInterrupt):
        system[0].read(export_system, interrupted(), tmp_path / "study")
    assert list(tmp_path.iterdir()) == []
