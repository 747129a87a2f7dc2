"""Ratings and safety limits on the patient's page, and the alerts that limits raise."""

import html
import re
from datetime import UTC, datetime

import pytest

from moodwatch.events import SCALES, SYSTEM, Assessment, Outage
from moodwatch.models import Detector
from moodwatch_services.console.ratings import band_of


def do(client, act, patient_id, **fields):
    return client.post(f"/api/patient/{act}", params={"id": patient_id}, json=fields)


def held(client, patient_id):
    return client.get("/api/patient", params={"id": patient_id}).json()


def words_of(answer):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", answer.text)).split())


def shown(client, patient_id):
    return words_of(client.get("/patient", params={"id": patient_id}))


def test_a_clinician_changes_a_limit_for_their_own_patient_and_only_as_they_saw_it(either_clinic):
    either_clinic.enroll("limited")
    nora, cora = either_clinic.client("nora"), either_clinic.client("cora")
    change = {"limit": "ymrs", "change": "set", "value": 30, "note": "call 555-123-4567", "version": 0}

    assert do(either_clinic.client("sam"), "limit", "limited", **change).status_code == 404
    assert do(nora, "limit", SYSTEM, **change).status_code == 422
    without_token = nora.post("/patient/limit?id=limited", data=change | {"csrf_token": "old"})
    assert without_token.status_code == 403
    assert "555" not in do(nora, "limit", "limited", **change).raise_for_status().text

    stale = cora.post("/patient/limit?id=limited", data=change | {"value": 40, "note": "my reason"})
    assert stale.status_code == 422
    for words in (
        "has been changed since",
        "YMRS of 30 or more",
        "Set by nora, for this patient",
        "my reason",
    ):
        assert words in words_of(stale)
    limits = held(nora, "limited")["limits"]
    assert (limits["in_force"]["ymrs"]["value"], limits["version"]) == (30, 1)
    audited = either_clinic.audited(patient_id="limited")
    assert {("nora", "change the limit ymrs"), ("cora", "failed to change the limit ymrs")} <= set(audited)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"value": 61}, "from 1 to 60"),
        ({"value": None}, "give a value"),
        ({"change": "off"}, "give a value"),
        ({"note": "  "}, "note"),
        ({"version": None}, "version"),
        ({"change": "reset", "value": None}, "nothing to reset"),
    ],
)
def test_a_slip_changes_no_limit(clinic, fields, cause):
    clinic.enroll("slip")
    change = {"limit": "ymrs", "change": "set", "value": 30, "note": "why", "version": 0} | fields
    answer = do(nora := clinic.client("nora"), "limit", "slip", **change)
    assert (answer.status_code, cause in answer.json()["detail"]) == (422, True)
    assert held(nora, "slip")["limits"]["changes"] == []


def test_a_rating_is_recorded_once_in_the_patients_time_and_corrected_only_as_it_was_seen(clinic):
    clinic.enroll("rated", timezone="Asia/Tokyo")
    nora = clinic.client("nora")
    for points in ({"ymrs": 38}, {"ymrs": 38}, {"madrs": 4}):
        do(nora, "rating", "rated", local_time="2025-03-01T09:00", **points).raise_for_status()
    patient = held(nora, "rated")
    times = {(one["ymrs"], one["madrs"]): one["time"] for one in patient["ratings"]}
    assert (len(patient["ratings"]), set(times)) == (2, {(38, None), (None, 4)})
    assert all(time.startswith("2025-03-01T00:00:00") for time in times.values())

    seen = {"time": times[38, None], "version": patient["rating_versions"][times[38, None]]}
    do(nora, "rating", "rated", ymrs=3, **seen).raise_for_status()
    assert "has been changed since" in do(nora, "rating", "rated", ymrs=8, **seen).json()["detail"]
    assert "YMRS 3 Normal 1 Mar 2025" in shown(nora, "rated")

    seen["version"] = held(nora, "rated")["rating_versions"][seen["time"]]
    do(nora, "rating", "rated", **seen).raise_for_status()
    assert [one["madrs"] for one in held(nora, "rated")["ratings"]] == [4]
    assert {("nora", "record a rating"), ("nora", "correct a rating")} <= set(
        clinic.audited(patient_id="rated")
    )


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({}, "at least one scale"),
        ({"phq9": 28}, "phq9"),
        ({"phq9": 1, "phq9_item9": 2}, "more than the PHQ-9's total"),
        ({"ymrs": 3, "local_time": "2190-01-01T00:00"}, "not in the future"),
        ({"ymrs": 3, "local_time": "0001-01-01T00:00"}, "must lie after"),
        ({"ymrs": 3, "time": "2025-01-01T00:00:00Z"}, "no such rating"),
    ],
)
def test_a_slip_records_no_rating(clinic, fields, cause):
    clinic.enroll("unrated")
    answer = do(nora := clinic.client("nora"), "rating", "unrated", **fields)
    assert (answer.status_code, cause in answer.json()["detail"]) == (422, True)
    assert held(nora, "unrated")["ratings"] == []


def test_the_page_shows_each_scale_that_the_patient_has_and_an_earlier_positive_item_9(clinic):
    clinic.enroll("scales")
    first, second = (datetime(2025, 3, day, tzinfo=UTC) for day in (1, 8))
    clinic.runner.submit(
        [
            Assessment(patient_id="scales", time=first, phq9=22, phq9_item9=1, hamd=70),
            Assessment(patient_id="scales", time=second, phq9=10, phq9_item9=0),
        ]
    )
    answer = clinic.client("nora").get("/patient", params={"id": "scales"})

    assert re.findall(r'id="scale-(\w+)"', answer.text) == ["hamd", "phq9"]
    for words in (
        "PHQ-9 10 Episode range 8 Mar 2025",
        "Normal 0\N{EN DASH}4, raised 5\N{EN DASH}9, episode range 10\N{EN DASH}19, severe 20",
        "Hamilton 70 Severe 1 Mar 2025",
        "It was last above 0 on 1 Mar 2025",
    ):
        assert words in words_of(answer)


def test_a_cut_off_is_the_lowest_total_of_its_band():
    bands = [band_of(points, SCALES["madrs"]) for points in (6.5, 7, 19, 20, 34, 35)]
    assert bands == ["normal", "raised", "raised", "episode range", "episode range", "severe"]


def test_the_latest_score_names_each_overdue_source(clinic):
    clinic.enroll("overdue")
    outages = [
        Outage(source="summary", last_day="2025-03-01"),
        Outage(source="wristband", last_day="2025-03-02"),
    ]
    clinic.score("overdue", onset_risk=0.01, gaps=("narrow_scale",), outages=outages)
    page = shown(clinic.client("nora"), "overdue")
    assert "Daily summaries: nothing since 1 Mar 2025. Wristband: nothing since 2 Mar 2025." in page
    assert "Self-reports may be on the wrong scale" in page


def test_a_recorded_rating_raises_an_alert_that_names_its_limit_and_claims_no_risk(clinic):
    clinic.enroll("unwell")
    nora = clinic.client("nora")
    for points in ({"phq9": 21}, {"phq9_item9": 1}, {"phq9_item9": 2}):
        do(nora, "rating", "unwell", **points).raise_for_status()
        clinic.runner.advance(Detector())

    first = nora.get("/api/worklist").json()["queues"]["onset"]["rows"][0]["alert"]
    assert (first["patient_id"], first["limits"]) == ("unwell", ["phq9_item9"])
    rows = words_of(nora.get("/?q=unwell&queue=onset"))
    assert "Thoughts of death or self-harm Urgent Safety limit: PHQ-9 item 9" in rows
    assert "Signs of depression Safety limit: PHQ-9 Safety limit passed" in rows
    assert rows.count("Risk unknown") == 2
    history = r"(Raised|Opened again) by a safety limit \(PHQ-9 item 9\) [^.]*?answered (\d)"
    assert re.findall(history, shown(nora, "unwell")) == [("Raised", "1"), ("Opened again", "2")]
