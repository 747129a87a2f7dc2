"""The operator's commands, with the slips that people make."""

import re
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing

import msgpack
import pytest
from typer.testing import CliRunner

from moodwatch.errors import MoodwatchError
from moodwatch.events import Known, Profile, SelfReport, ZoneChange
from moodwatch.pipeline import set_aside
from moodwatch.store import SQLITE_FILE
from moodwatch.store.data import list_rejections, read_chart
from moodwatch.times import from_us, wall_clock_us
from moodwatch_services.cli.main import app
from tests.bench import Bench
from tests.timelines import at, at_us


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("init")
    return Bench(tmp_path / "moodwatch-data")


def run(line):
    done = CliRunner().invoke(app, shlex.split(line), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return " ".join(done.output.split())


def test_a_cohort_is_enrolled_from_a_table(bench, tmp_path):
    (tmp_path / "patients.csv").write_text("Patient ID;timezone;site\n007;Asia/Tokyo;\n008;;south\n")
    run("gateway add phones")
    run("team add north")
    printed = run(
        "patient enroll --from patients.csv --timezone UTC --site west --gateway phones --team north"
    )

    assert printed == "2 patients are active."
    profiles = [bench.read(read_chart, patient_id).profile for patient_id in ("007", "008")]
    assert [(one.timezone, one.site) for one in profiles] == [("Asia/Tokyo", "west"), ("UTC", "south")]
    assert "Team: north. Gateways: phones." in run("patient show 007")


def test_enrolling_again_keeps_the_rest_and_the_home_zone_of_a_traveller(bench):
    run("patient enroll p1 p2 --timezone Europe/Oslo --sex female")
    now_us = wall_clock_us()
    bench.submit([ZoneChange(patient_id="p1", time=from_us(now_us), utc_offset_s=-5 * 3600)], now_us)
    run("patient enroll p1 --preference confident")

    [profile] = bench.read(read_chart, "p1").all_of(Profile)
    assert (profile.timezone, profile.sex, profile.preference) == ("Europe/Oslo", "female", "confident")


def test_a_patient_back_from_discharge_is_known_to_have_no_gateway(bench):
    run("gateway add phones")
    run("patient enroll p1 --timezone UTC --gateway phones")
    run("patient pause p1")
    assert run("patient resume p1") == "p1 is active."
    run("patient discharge p1")
    assert "No gateway may send their data" in run("patient resume p1")


def test_a_new_token_says_what_the_gateway_has_lost(bench):
    assert run("gateway add clinic --clinical").count(" ") == 0
    assert "cannot send clinical events" in run("gateway add clinic")
    assert "check the spelling: p9" in run("gateway assign clinic p9")


def test_the_models_are_listed_from_the_start(bench):
    assert run("model list") == "from (UTC) model by threshold the start detector default its own"
    run("model use detector")
    assert run("model list").endswith("detector command its own")


def test_rejected_records_are_sent_again_in_order_and_a_newer_version_is_kept_as_it_came(bench, tmp_path):
    for hour, mood in enumerate([77.75, 5]):
        bench.feed([Known(SelfReport(patient_id="p1", time=at(1), mood=mood), at_us(0, hour))])
    newer = msgpack.packb({"type": "self_report", "version": 2, "patient_id": "p1", "calm": 3})
    [kept] = bench.read(set_aside, newer, "ema", "p1", at_us(0), "its version is newer")

    assert run("rejected resend") == "Took in 2 records; 1 still cannot be used."
    assert [report.mood for report in bench.read(read_chart, "p1").all_of(SelfReport)] == [5]
    run(f"rejected save {kept.rejection_id} --out saved")
    assert (tmp_path / "saved").read_bytes() == newer
    with pytest.raises(MoodwatchError, match="no rejected record 'typo'"):
        run(f"rejected drop {kept.rejection_id} typo")
    assert bench.read(lambda db: list(list_rejections(db))) == [kept]


def test_slips_are_named_and_change_nothing(bench, tmp_path):
    (tmp_path / "empty.csv").write_text("patient_id,timezone\n")
    run("gateway add phones")
    run("patient enroll p1 --timezone UTC --gateway phones")
    for line, words in {
        "init --data empty.csv": "is a file",
        "gateway list --data elsewhere": "holds no store",
        "gateway unassign phones p1 P2": "'P2' is not assigned to phones",
        "gateway assign phones 'p2 '": "no space at either end",
        "team unassign p1": "has no team",
        "patient enroll": "name the patients",
        "patient enroll p2": "p2 needs a time zone",
        "patient enroll p2 --timezone UTC --gateway phones --team nobody": "no team named",
        "patient enroll (moodwatch) --timezone UTC": "cannot be a patient's id",
        "patient enroll --from empty.csv": "empty.csv",
        "patient pause p2": "holds no patient",
        "model use nowhere": "nowhere: no such folder",
        "publish nowhere --model bundle": "--model scores an import",
        "rejected save 1 --out empty.csv": "exists already",
        "export --out empty.csv": "exists already",
    }.items():
        with pytest.raises(MoodwatchError, match=words):
            run(line)
    assert run("gateway list").endswith("phones valid no 1")


def test_a_folder_is_not_taken_to_mean_the_deployed_store(bench, monkeypatch):
    monkeypatch.setenv("MOODWATCH_KAFKA_BROKERS", "unused")
    monkeypatch.setenv("MOODWATCH_DATABASE_URL", "unused")
    with pytest.raises(MoodwatchError, match="--data names an embedded store"):
        run("patient erase p1 --yes --data moodwatch-data")


def test_a_listing_waits_for_no_writer_and_a_damaged_store_gives_no_traceback(bench, tmp_path):
    with closing(sqlite3.connect(tmp_path / "moodwatch-data" / SQLITE_FILE)) as writer:
        writer.execute("BEGIN IMMEDIATE")
        assert run("gateway list") == "gateway token clinical patients"
        writer.execute("DROP TABLE gateways")
        writer.commit()
    with pytest.raises(MoodwatchError, match=f"{SQLITE_FILE}: no such table"):
        run("gateway list")


def test_enrolling_loads_nothing_that_it_does_not_use(bench):
    script = (
        "import sys; from moodwatch_services.cli.main import app\n"
        "app('patient enroll p1 --timezone UTC'.split(), standalone_mode=False)\n"
        "print({'alembic', 'fastapi', 'numba', 'pandas', 'pyarrow', 'scipy'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "p1 is active.\nset()\n"


def test_limits_are_changed_for_the_site_and_for_a_patient(bench):
    run("patient enroll 007 --timezone UTC")
    printed = run("limit set ymrs 25 --reason 'an acute ward' --by ana")
    assert printed == "ymrs is now 25 for the site. It was 20, set by default."
    printed = run("limit off ymrs --patient 007 --reason 'seen daily' --by ben")
    assert re.fullmatch(
        r"ymrs is now off for 007\. It was 25, set by ana for the site at .* UTC: an acute ward\.", printed
    )
    assert "ymrs off 1 to 60 nothing ben for the patient" in run("limit list --patient 007")
    assert "ymrs 25 1 to 60 YMRS of 25 or more ana for the site" in run("limit list")
    assert run("limit reset ymrs --patient 007 --reason home --by ben").startswith("ymrs is now 25 for 007.")
    assert re.findall(r"ymrs (\w+)", run("limit list --history --patient 007")) == ["25", "off", "reset"]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("limit set ymrs 61 --reason why", "ymrs must be from 1 to 60"),
        ("limit set young 20 --reason why", "there is no limit 'young'; they are short_sleep, "),
        ("limit off ymrs --reason ' '", "--reason must say why"),
        ("limit off ymrs --reason why --patient 7", "the store holds no patient '7'"),
        ("limit off ymrs --reason why --patient ''", "cannot be a patient's id"),
        ("limit reset asrm --reason why", "asrm has not been changed for the site"),
        ("limit list --patient 7", "the store holds no patient '7'"),
        ("patient erase --yes (moodwatch)", "the store holds no patient"),
    ],
)
def test_a_slip_changes_no_limit(bench, line, cause):
    run("limit set ymrs 25 --reason 'an acute ward' --by ana")
    before = run("limit list")
    with pytest.raises(MoodwatchError, match=cause):
        run(line + (" --by ana" if "--reason" in line else ""))
    assert run("limit list") == before
