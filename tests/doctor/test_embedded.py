"""The doctor without servers: settings, certificates, the SQLite store, paging, bundles and the GPU."""

import os
import shutil
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from importlib.resources import files

import pytest
import trustme

from moodwatch.alerts import Fault, Team
from moodwatch.events import SYSTEM, Enrollment, LimitChange
from moodwatch.models import Detector
from moodwatch.pipeline import Rules, change_limit, report_faults
from moodwatch.store import oldest_due_score_us, open_embedded
from moodwatch.store.access import Account, add_account
from moodwatch.store.care import Condition, assign_team, save_team, write_condition
from moodwatch.store.data import Progress, write_progress
from moodwatch.times import DAY_US, HOUR_US, MINUTE_US, from_us, wall_clock_us
from moodwatch_services.pager.messages import Reply
from moodwatch_streams.embedded import EmbeddedRunner
from tests.servers.site import NOWHERE, PATIENT, SECRETS, Site

DEMO_BUNDLE = files("moodwatch_services") / "demo_bundle"


@pytest.fixture
def site(tmp_path):
    site = Site(open_embedded(tmp_path / "data"))
    site.runner = EmbeddedRunner(site.store, Rules("live"))
    site.runner.submit([Enrollment(patient_id=PATIENT, time=from_us(wall_clock_us()), status="active")])
    return site


def test_without_a_store_it_makes_none_and_goes_on(doctor, tmp_path):
    report = doctor()
    assert ("holds no store" in report("failed", "store"), "moodwatch init" in report.text) == (True, True)
    assert report("ok", "gpu") or report("warning", "gpu")
    assert list(tmp_path.iterdir()) == []


def test_every_misspelt_or_invalid_setting_is_named_without_its_value(doctor, site):
    report = doctor(
        env={"MODWATCH_HEARTBEAT_URL": "s3cret"},
        kafka_pasword="s3cret",
        port="s3cret",
        score_every_days=0,
        kafka_username="only",
        radar_project="study",
        colour="s3cret",
    )
    for words in ("mean MOODWATCH_HEARTBEAT_URL?", "mean MOODWATCH_KAFKA_PASSWORD?", "MOODWATCH_PORT: "):
        assert words in report("failed", "settings")
    for words in ("MOODWATCH_SCORE_EVERY_DAYS: ", "set both", "MOODWATCH_RADAR_KAFKA_BROKERS"):
        assert words in report("failed", "settings")
    assert "MOODWATCH_COLOUR" in report("warning")
    assert "s3cret" not in report.text
    assert "revision" in report("ok", "store")


@pytest.mark.parametrize(("days", "level"), [(90, "ok"), (5, "warning"), (-1, "failed")])
def test_a_certificate_near_its_end_is_noticed(doctor, tmp_path, days, level):
    issued = trustme.CA().issue_cert("127.0.0.1", not_after=datetime.now(UTC) + timedelta(days=days))
    issued.private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    assert "the certificate" in doctor(tls_cert_file="server.pem")(level, "http")


def test_a_listener_that_could_not_start_is_noticed(doctor, tmp_path):
    trustme.CA().cert_pem.write_to_path(tmp_path / "keyless.pem")
    assert "MOODWATCH_TLS_KEY_FILE" in doctor(tls_cert_file="keyless.pem")("failed", "http")
    assert "need TLS" in doctor(host="0.0.0.0")("failed", "http")


@pytest.mark.parametrize(("revision", "words"), [("1", "Back it up"), ("999", "newer moodwatch")])
def test_a_store_of_another_revision_is_left_as_it_is(doctor, site, tmp_path, revision, words):
    site.store.dispose()
    file = tmp_path / "data" / "moodwatch.sqlite"
    with closing(sqlite3.connect(file)) as db, db:
        db.execute("UPDATE alembic_version SET version_num = ?", [revision])
    before = file.read_bytes()

    assert words in doctor()("failed", "store")
    assert (list(file.parent.iterdir()), file.read_bytes()) == ([file], before)


def test_a_damaged_open_or_full_store_is_noticed(doctor, site, tmp_path, monkeypatch):
    file = tmp_path / "data" / "moodwatch.sqlite"
    for path in (file, file.parent):
        path.chmod(0o755)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: (10**11, 0, 10**8))
    assert all(words in doctor()("failed", "store") for words in ("chmod", "0.1 GB of its disk"))

    site.store.dispose()
    file.write_text("no database")
    assert "not a database" in doctor()("failed", "store")


def test_following_its_advice_makes_a_site_that_pages(doctor, site, tmp_path):
    report = doctor()
    for words in ("scorer has not run", "pager has not run", "no route to anybody: 1", "no account may see"):
        assert words in report("failed")
    assert "without a team: 1" in report("warning")
    assert not (tmp_path / "data" / "console").exists()

    site.run(save_team, Team(name="north", members=("ana",)))
    site.run(assign_team, "north", [PATIENT])
    with open_embedded(tmp_path / "data" / "console").begin() as db:
        add_account(db, Account("ana"))
    url = "https://pager.example/t0ken"
    site.route("typo", "webhook", url, audience="member", recipient="anna")
    site.route("chores", "webhook", url, audience="fallback", kinds=["technical"])
    report = doctor()
    assert ("no route to anybody" in report("failed"), "anna, who is in no team" in report("warning")) == (
        True,
        True,
    )

    site.route("typo", "webhook", url, audience="member", recipient="ana")
    site.runner.advance(Detector())
    with site.pager():
        site.wait_for(lambda: doctor().exit_code == 0)
    assert "that no team answers" in doctor()("warning")
    site.route("on-call", "webhook", url, audience="fallback")
    report = doctor(console_url="https://console.example", heartbeat_url=url)
    assert report("warning", "paging") == report("failed") == ""

    site.run(write_condition, "on-call", Condition(failures=3, error="HTTP 500"))
    site.run(write_progress, "clock", 0, Progress(through_us=wall_clock_us() - HOUR_US))
    report = doctor(heartbeat_url="ftp://t0ken")
    for words in ("route retry on-call", "scorer has stopped or is behind, by 60 min", "HEARTBEAT_URL"):
        assert words in report("failed")
    assert not any(secret in report.text for secret in ("t0ken", SECRETS["webhook"], PATIENT))


def test_a_pager_that_stopped_four_minutes_ago_and_a_patient_who_fails_are_noticed(doctor, site):
    site.runner.advance(Detector())
    site.run(write_progress, "pager", 0, Progress(through_us=wall_clock_us() - 4 * MINUTE_US))
    site.run(report_faults, [Fault(PATIENT, "scoring_failed", "why")], wall_clock_us())

    report = doctor()
    for words in ("pager has stopped or is behind, by 4 min", "patients for whom scoring failed: 1"):
        assert words in report("failed", "workers")
    assert PATIENT not in report.text


def test_scores_that_a_wrong_clock_left_behind_are_noticed_and_the_advice_mends_them(
    doctor, site, moodwatch_cli
):
    EmbeddedRunner(site.store, Rules("live"), lambda: wall_clock_us() + 30 * DAY_US).advance(Detector())
    site.run(write_progress, "clock", 0, Progress(through_us=wall_clock_us()))  # as release 0.1.0 left it

    report = doctor()
    assert ("moodwatch clock reset" in report("failed", "workers"), "keeping up" in report.text) == (
        True,
        False,
    )
    assert "withdrew 30 scores" in moodwatch_cli("clock", "reset", "--data", "data", input="y\n").stdout
    site.runner.advance(Detector())
    assert "keeping up: scorer" in doctor()("ok", "workers")
    assert site.run(oldest_due_score_us) <= wall_clock_us() + DAY_US


def test_what_keeps_a_page_or_its_answer_from_arriving_is_named(doctor, site, tmp_path):
    site.run(save_team, Team(name="north", members=("ana",)))
    site.run(assign_team, "north", [PATIENT])
    site.route("duty", "pagerduty", NOWHERE, audience="member", recipient="ana")
    site.route("record", "fhir", NOWHERE, kinds=["onset"], identifier_system="urn:mrn")
    site.score(0, 0.6)
    for _ in range(2):
        site.turn(
            wall_clock_us(), Reply("failed", "HTTP 500"), record=Reply("refused", "HTTP 404, not-found")
        )
    with open_embedded(tmp_path / "data" / "console").begin() as db:
        add_account(db, Account("ana", disabled=True))
    report = doctor()
    for words in ("no --answer-secret", "ana, who is disabled", "route record: 1 (HTTP 404, not-found)"):
        assert words in report("warning")
    for words in ("no route to anybody: 1", "reached nobody who is responsible: 1"):
        assert words in report("failed")
    assert "record is down" not in report.text


def test_each_bundle_is_opened_whatever_became_of_the_others(doctor, tmp_path):
    shutil.copytree(DEMO_BUNDLE, tmp_path / "damaged")
    (tmp_path / "damaged" / "weights.safetensors").write_bytes(b"cut short")
    failures = doctor(model="damaged", recurrence_model=DEMO_BUNDLE, comorbidity_model="lost")(
        "failed", "bundle"
    )
    assert all(words in failures for words in ("is damaged", "not a recurrence model", "lost: no such"))


def test_a_text_encoder_that_is_not_at_hand_is_not_fetched(moodwatch_cli, tmp_path):
    env = os.environ | {"HF_HOME": str(tmp_path / "hub"), "HF_HUB_CACHE": str(tmp_path / "hub")}
    done = moodwatch_cli("doctor", "--model", DEMO_BUNDLE, cwd=tmp_path, env=env)
    assert all(words in done.stdout for words in ("from simulated people", "text encoder", "hf download"))
    assert (done.returncode, done.stderr, list(tmp_path.iterdir())) == (1, "", [])


def test_the_gpu_is_tried_where_there_is_a_driver(doctor, monkeypatch):
    """With stand-ins for the driver and for torch's answers, so that it runs on any machine."""
    import torch

    monkeypatch.setattr(shutil, "which", lambda name: name)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "models run on the CPU" in doctor()("warning", "gpu")

    monkeypatch.setattr("moodwatch.models.best_device", lambda: torch.device("cpu"))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (7e9, 8e9))
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda: "A card")
    assert "A card computes in bfloat16, with 7 GB free" in doctor()("ok", "gpu")

    monkeypatch.setattr("moodwatch.models.best_device", lambda: torch.device("meta"))
    assert "CUDA_VISIBLE_DEVICES" in doctor()("failed", "gpu")


def test_a_limit_that_is_off_for_everybody_is_a_warning(doctor, site):
    change = {"patient_id": SYSTEM, "time": from_us(wall_clock_us()), "by": "ana", "note": "a trial"}
    site.run(change_limit, LimitChange(limit="ymrs", value=25, **change))
    assert "safety limits" not in doctor().text
    site.run(change_limit, LimitChange(limit="phq9_item9", off=True, **change))
    assert "off for the whole site: phq9_item9" in doctor()("warning", "workers")
