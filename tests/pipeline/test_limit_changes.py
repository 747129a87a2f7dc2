"""Changing a safety limit in a running system."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlalchemy import select, text

from moodwatch.errors import MoodwatchError
from moodwatch.events import LIMITS, SYSTEM, LimitChange, Profile
from moodwatch.io import read_study
from moodwatch.pipeline import (
    change_limit,
    export_patient,
    export_system,
    read_limits,
    rewind,
    stored_patients,
)
from moodwatch.store import erase_and_scrub, open_postgres, wakeups
from moodwatch.store.data import SCORER, Progress, lock_progress, read_records, write_progress
from moodwatch.times import MAX_TIME_US
from tests.servers.processes import wait_for
from tests.servers.timescale import new_database
from tests.timelines import at, at_us

YMRS = LIMITS["ymrs"].default


def change(patient_id, day, limit="ymrs", note="agreed at the round", **setting):
    return LimitChange(patient_id=patient_id, time=at(day), limit=limit, by="kim", note=note, **setting)


def stored(bench, patient_id):
    return bench.read(read_records, patient_id, MAX_TIME_US, ["limit_change"])


def ymrs_limit(bench, patient_id, day=100):
    return bench.read(read_limits, patient_id, at_us(day)).in_force["ymrs"].value


@pytest.fixture
def clinic(any_bench):
    any_bench.submit([Profile(patient_id="p1"), Profile(patient_id="p2")], at_us(0))
    return any_bench


def test_a_patients_limit_comes_before_the_sites_until_it_is_reset(clinic):
    def after(one):
        before = clinic.read(change_limit, one).value
        return before, ymrs_limit(clinic, "p1"), ymrs_limit(clinic, "p2")

    assert after(change("p1", 1, off=True)) == (YMRS, None, YMRS)
    assert after(change(SYSTEM, 2, value=25)) == (YMRS, None, 25)
    assert after(change("p1", 3)) == (None, 25, 25)
    with pytest.raises(MoodwatchError, match="ymrs has not been changed for this patient"):
        clinic.read(change_limit, change("p1", 4))
    assert after(change(SYSTEM, 5)) == (25, YMRS, YMRS)


def test_a_change_made_with_a_slow_clock_follows_every_score_and_every_earlier_change(clinic):
    clinic.advance(at_us(2))
    clinic.read(change_limit, change("p1", 1, value=30))
    clinic.read(change_limit, change("p1", 0.5, value=31))
    assert [known.known_at_us for known in stored(clinic, "p1")] == [at_us(2) + 1, at_us(2) + 2]
    assert ymrs_limit(clinic, "p1", day=0.5) == 31


def test_a_change_waits_for_a_scorer_that_is_midway_and_is_known_after_its_scores(timescale):
    store = open_postgres(new_database(timescale))

    def change_site():
        with store.begin() as db:
            change_limit(db, change(SYSTEM, 1, value=25))
            return read_records(db, SYSTEM, MAX_TIME_US)[0].known_at_us

    def is_waiting():
        with store.begin() as db:
            return db.scalar(text("SELECT count(*) FROM pg_locks WHERE NOT granted"))

    with store.begin() as db:
        for partition in (0, 1):
            write_progress(db, SCORER, partition, Progress(through_us=at_us(0)))
    with ThreadPoolExecutor(1) as thread:
        with store.begin() as scorer:
            lock_progress(scorer, SCORER, 1)
            known_at_us = thread.submit(change_site)
            wait_for(is_waiting, "the change")
            write_progress(scorer, SCORER, 1, Progress(through_us=at_us(2)))
        assert known_at_us.result() == at_us(2) + 1


def test_a_change_that_was_made_on_an_older_version_is_refused(clinic):
    seen = clinic.read(read_limits, "p1", at_us(1)).version
    clinic.read(change_limit, change("p2", 1, value=40), seen)
    clinic.read(change_limit, change("p1", 1, value=30), seen)
    with pytest.raises(MoodwatchError, match="has been changed since"):
        clinic.read(change_limit, change("p1", 2, off=True), seen)
    assert ymrs_limit(clinic, "p1") == 30


@pytest.mark.parametrize("patient_id", ["p1", SYSTEM])
def test_no_sender_can_change_a_limit(clinic, patient_id):
    [rejection] = clinic.submit([change(patient_id, 1, off=True)], at_us(1))
    assert rejection.reason == "a limit is changed in the console or with `moodwatch limit`"
    assert ymrs_limit(clinic, "p1") == YMRS


def test_the_reason_is_stored_without_names(clinic):
    clinic.read(change_limit, change("p1", 1, note="Dr. Lindqvist asked, on 555-123-4567", value=30))
    [known] = stored(clinic, "p1")
    assert "asked" in known.event.note
    assert not any(secret in known.event.note for secret in ("Lindqvist", "555"))


def test_an_erasure_takes_the_patients_changes_and_leaves_the_sites(clinic):
    for one in (change("p1", 1, value=30), change(SYSTEM, 2, value=25)):
        clinic.read(change_limit, one)
    erase_and_scrub(clinic.store, "p1", at_us(3))

    assert (stored(clinic, "p1"), ymrs_limit(clinic, "p2")) == ([], 25)
    assert clinic.read(stored_patients) == ["p2"]
    with pytest.raises(MoodwatchError, match="holds no patient 'p1'"):
        clinic.read(change_limit, change("p1", 4, value=30))


def test_changes_made_under_a_fast_clock_hold_from_its_reset_and_in_their_order(clinic):
    clinic.advance(at_us(30))
    for one in (change(SYSTEM, 31, value=40), change(SYSTEM, 32, value=25), change("p1", 33, value=30)):
        clinic.read(change_limit, one)
    clinic.read(rewind, at_us(2))

    assert (ymrs_limit(clinic, "p1", day=2), ymrs_limit(clinic, "p2", day=2)) == (30, 25)
    assert SYSTEM not in clinic.read(lambda db: db.scalars(select(wakeups.c.patient_id)).all())


def test_both_exports_hold_the_sites_changes_and_the_patients(clinic, tmp_path):
    for one in (change(SYSTEM, 1, value=25), change("p1", 2, off=True), change("p2", 3, value=9)):
        clinic.read(change_limit, one)
    clinic.read(export_system, clinic.read(stored_patients), tmp_path / "all")
    clinic.read(export_patient, "p1", tmp_path / "one")

    for name, patient_ids in (("all", ["p1", "p2"]), ("one", ["p1"])):
        study = read_study(tmp_path / name)
        assert (study.patient_ids, study.notices) == (patient_ids, [])
        assert list(study.site_limits) == stored(clinic, SYSTEM)
        assert [k for k in study.records("p1") if k.event.type == "limit_change"] == stored(clinic, "p1")
