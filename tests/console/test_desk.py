"""Who sees what, and what they can do about it, through pages and the API alike."""

import json
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from moodwatch.alerts import Fault, Route, Team
from moodwatch.events import SYSTEM, Episode
from moodwatch.features import MEASURES, describe_inputs
from moodwatch.models import MANIFEST_FILE, Detector
from moodwatch.pipeline import report_faults
from moodwatch.store.access import Account, add_account, change_account
from moodwatch.store.care import (
    Condition,
    give_pseudonyms,
    pseudonyms_of,
    remove_route,
    save_route,
    save_team,
    write_condition,
)
from moodwatch.store.data import Switch, read_alerts
from moodwatch.store.data.bundles import write_switch
from moodwatch.store.database import insert_rows
from moodwatch.store.schema import bundle_files, snapshots
from moodwatch.times import wall_clock_us
from moodwatch_services.console import worklist
from moodwatch_services.console.panels import recurrence
from moodwatch_services.pager.deliveries import sign_on
from moodwatch_services.pager.messages import Reply
from tests.servers.site import NOWHERE, Site


def day(days_ago):
    return (datetime.now(UTC) - timedelta(days=days_ago)).date().isoformat()


def listed(client, kind="onset", **query):
    queue = client.get("/api/worklist", params=query).json()["queues"][kind]
    return [case["patient"]["patient_id"] for case in queue["rows"]]


def do(client, act, patient_id, **fields):
    return client.post(f"/api/patient/{act}", params={"id": patient_id}, json=fields)


def test_another_teams_patient_looks_like_no_patient(either_clinic):
    alert = either_clinic.at_risk("southern", "south")
    with either_clinic.store.begin() as db:
        give_pseudonyms(db, ["southern"])
        pseudonym = pseudonyms_of(db, ["southern"])["southern"]
    nora, sam = either_clinic.client("nora"), either_clinic.client("sam")

    def answers(patient_id, called):
        asked = [nora.get(path, params={"id": patient_id}) for path in ("/patient", "/api/patient")]
        asked += [do(nora, act, patient_id, alert_id=alert.alert_id) for act in ("acknowledge", "episode")]
        return [(answer.status_code, answer.text) for answer in (*asked, nora.get(f"/p/{called}"))]

    assert answers("southern", pseudonym) == answers("nobody", "ABCDE-FGHJK") == answers("\0", "%00")
    assert {status for status, _ in answers("southern", pseudonym)} == {404}
    for path in ("/", "/patients", "/api/worklist", "/api/patients"):
        assert all("southern" not in nora.get(path, params={"q": q}).text for q in ("", "south", pseudonym))
        assert "southern" in sam.get(path, params={"q": pseudonym}).text
    either_clinic.at_risk("northern")
    assert do(nora, "acknowledge", "northern", alert_id=alert.alert_id).status_code == 422
    assert sam.get("/api/patient?id=southern").json()["alerts"][0]["status"] == "open"
    assert set(either_clinic.audited(patient_id="southern")) == {("nora", "was refused"), ("sam", "viewed")}


def test_a_patient_with_no_team_is_the_coordinators_and_without_one_everybody_is_warned(clinic):
    clinic.at_risk("teamless", None)
    assert "teamless" in listed(clinic.client("cora"))
    assert "teamless" not in listed(clinic.client("nora"))
    assert "account may see" not in clinic.client("nora").get("/").text
    for disabled in (True, False):
        with clinic.access_store.begin() as db:
            change_account(db, "cora", disabled=disabled)
        assert ("No account may see 1 open alert." in clinic.client("nora").get("/").text) == disabled


def test_a_system_alert_is_everybodys(clinic):
    with clinic.store.begin() as db:
        report_faults(db, [Fault(SYSTEM, "late_scores", "scores are over an hour late")], wall_clock_us())
        (alert,) = read_alerts(db, SYSTEM)
    assert all(SYSTEM in listed(clinic.client(name), "technical") for name in ("nora", "sam"))
    sam = clinic.client("sam")
    assert "Scores are late" in sam.get("/patient", params={"id": SYSTEM}).text
    assert do(sam, "acknowledge", SYSTEM, alert_id=alert.alert_id).is_success
    assert do(sam, "episode", SYSTEM, polarity="manic", start=day(1)).status_code == 422


def test_the_worklist_has_three_queues_with_the_unanswered_first(either_clinic, monkeypatch):
    clinic, nora = either_clinic, either_clinic.client("nora")
    alerts = {
        name: clinic.at_risk(name, days_ago=4 - age) for age, name in enumerate(["q-a", "q-b", "q-c", "q-d"])
    }
    clinic.at_risk("q-review", status="review", onset_risk=0.01)
    clinic.at_risk("q-silent", status="insufficient_data", onset_risk=None, gaps=("silent_device",))
    do(nora, "snooze", "q-a", alert_id=alerts["q-a"].alert_id, hours=4, note="seen tomorrow")
    do(nora, "acknowledge", "q-b", alert_id=alerts["q-b"].alert_id)

    assert listed(nora, q="q-") == ["q-c", "q-d", "q-b", "q-a"]
    assert [listed(nora, kind, q="Q-") for kind in ("review", "technical")] == [["q-review"], ["q-silent"]]
    monkeypatch.setattr(worklist, "ROWS_PER_PAGE", 3)
    assert 'href="/?page=2&amp;queue=onset&amp;q=q-"' in nora.get("/?q=q-").text
    assert listed(nora, q="q-", queue="onset", page=2) == ["q-a"]


def test_a_ranking_says_so_and_too_little_data_is_no_low_risk(clinic):
    clinic.at_risk("ranked", onset_risk=0.62, risk_scale="ranking", alert_threshold=0.5)
    clinic.at_risk("thin", days_ago=1, onset_risk=0.42)
    clinic.score("thin", status="insufficient_data", onset_risk=None, polarity=None)
    nora = clinic.client("nora")
    for path in ("/?q=", "/patients?q=", "/patient?id="):
        ranked, thin = nora.get(f"{path}ranked").text, nora.get(f"{path}thin").text
        assert ("0.62" in ranked, "not a probability" in ranked, ">62%" in ranked) == (True, True, False)
        assert "Risk unknown" in thin


def test_actions_are_signed_by_the_session_and_audited(either_clinic):
    alert_id, nora = either_clinic.at_risk("acted").alert_id, either_clinic.client("nora")
    assert do(nora, "acknowledge", "acted", alert_id=alert_id, by="sam").status_code == 422
    assert "note" in do(nora, "snooze", "acted", alert_id=alert_id).json()["detail"]
    assert do(nora, "snooze", "acted", alert_id=alert_id, note="x", owner="sam").status_code == 422
    (alert,) = do(nora, "resolve", "acted", alert_id=alert_id, outcome="care_adjusted").json()["changed"]
    assert do(nora, "acknowledge", "acted", alert_id=alert_id).status_code == 422

    assert (alert["status"], alert["history"][-1]["by"]) == ("resolved", "nora")
    assert [action.removesuffix(alert_id) for _, action in either_clinic.audited(patient_id="acted")] == [
        "resolve alert ",
        "acknowledge alert ",
        "failed to acknowledge alert ",
    ]


def test_an_episode_is_recorded_corrected_and_ended_and_the_programme_follows(either_clinic):
    clinic, sam = either_clinic, either_clinic.client("sam")
    clinic.at_risk("unwell", "south", days_ago=6)

    def saved(**fields):
        answer = do(sam, "episode", "unwell", polarity="manic", **fields)
        clinic.runner.advance(Detector())
        return answer.json()

    def figures(client):
        programme = client.get("/api/programme").json()
        return programme["onsets"], programme["sensitivity"]

    (episode,) = saved(start=day(2))["changed"]
    assert (figures(sam), figures(clinic.client("nora"))) == ((1, 1), (0, None))
    assert 3 <= sam.get("/api/programme").json()["lead_time_days"]["median"] <= 4
    assert "overlaps" in saved(start=day(2))["detail"]
    assert "future" in saved(start=day(-2))["detail"]

    clinic.runner.submit([Episode(**episode | {"ymrs": 31})])
    named = {"episode_id": episode["episode_id"]}
    assert "before the start" in saved(**named, start=day(2), end=day(3))["detail"]
    saved(**named, start=day(2), end=day(1))
    (ended,) = sam.get("/api/patient?id=unwell").json()["episodes"]
    assert (ended["start"], ended["end"][:10], ended["ymrs"]) == (episode["start"], day(1), 31)
    assert "days ahead" in sam.get("/patient?id=unwell").text
    (switch,) = saved(start=day(1))["changed"]
    assert switch["start"] == ended["end"]

    for mistaken in (episode, switch):
        saved(episode_id=mistaken["episode_id"], start=day(1), withdrawn="yes")
    assert (sam.get("/api/patient?id=unwell").json()["episodes"], figures(sam)) == ([], (0, None))
    assert ("sam", "withdraw an episode") in clinic.audited(patient_id="unwell")
    assert "no such episode" in saved(start=day(1), withdrawn=True)["detail"]


def test_pages_are_served_and_audited_while_a_writer_holds_the_embedded_store(clinic):
    clinic.at_risk("locked")
    nora = clinic.client("nora")
    with clinic.store.begin():
        assert [nora.get(path).status_code for path in ("/", "/patient?id=locked", "/programme")] == [200] * 3
    assert clinic.audited(patient_id="locked") == [("nora", "viewed")]


def test_a_dead_channel_shows_to_its_own_team_on_the_worklist(clinic):
    route = Route(name="ward-hook", channel="webhook", audience="team", recipient="north", address="unused")
    with clinic.store.begin() as db:
        save_route(db, route)
        write_condition(db, route.name, Condition(failures=5, error="timed out"))
    nora = clinic.client("nora")
    assert "not getting through on the route ward-hook" in nora.get("/").text
    assert "timed out" in nora.get("/programme").text
    assert "ward-hook" not in clinic.client("sam").get("/programme").text


def test_a_refusal_and_an_alert_that_has_reached_nobody_show_with_the_reason(clinic):
    clinic.at_risk("refused", team="south")
    site = Site(clinic.store)
    site.route("sams", "webhook", NOWHERE, audience="member", recipient="sam")
    for _ in range(2):
        site.turn(wall_clock_us(), sams=Reply("refused", "HTTP 422"))
    sam = clinic.client("sam")
    assert "have reached nobody who is responsible" in sam.get("/").text
    assert ["HTTP 422" in sam.get(path).text for path in ("/", "/patient?id=refused")] == [True, True]


def test_a_record_that_has_only_refused_is_not_called_untried(clinic):
    site, sam = Site(clinic.store), clinic.client("sam")
    site.route("record", "fhir", NOWHERE, kinds=["onset"], identifier_system="urn:mrn")
    for status in (404, 412):
        clinic.at_risk(f"refused with {status}", team="south")
        site.turn(wall_clock_us(), Reply("refused", f"HTTP {status}"))
    sign_on(clinic.store, wall_clock_us())
    assert "Refusing" in sam.get("/programme").text
    assert "messages (for example, HTTP 404)" in sam.get("/").text
    site.run(remove_route, "record")


def test_a_disabled_account_is_not_offered_a_snooze_and_cannot_own_one(either_clinic):
    clinic = either_clinic
    with clinic.store.begin() as db:
        save_team(db, Team(name="west", members=("walt", "wanda")))
    with clinic.access_store.begin() as db:
        add_account(db, Account("walt", disabled=True))
        add_account(db, Account("wanda"))
    alert, cora = clinic.at_risk("snoozer", team="west"), clinic.client("cora")
    page = cora.get("/patient?id=snoozer").text
    assert ('value="walt"' in page, 'value="wanda"' in page) == (False, True)
    fields = {"alert_id": alert.alert_id, "note": "Away", "owner": "walt"}
    assert "disabled account" in cora.post("/api/patient/snooze?id=snoozer", json=fields).json()["detail"]


def test_drift_is_judged_against_the_bundles_training_weeks(either_clinic):
    rng = np.random.default_rng(0)
    manifest = {"input_reference": describe_inputs(rng.normal(7, 1, (2000, len(MEASURES))))}
    manifest["input_reference"]["not_installed_here"] = manifest["input_reference"]["mood"]
    weeks = [{"mood": rng.normal(7, 1), "sleep_hours": rng.normal(6, 1)} for _ in range(400)]
    weeks = [week | {"sleep_onset_h": rng.normal(0, 1) % 24} for week in weeks]
    rows = [(f"drift{n}", wall_clock_us(), False, json.dumps(week), "{}") for n, week in enumerate(weeks)]
    with either_clinic.store.begin() as db:
        insert_rows(db, bundle_files, [("bundle", MANIFEST_FILE, json.dumps(manifest).encode())])
        write_switch(db, Switch(2**60, "bundle"))
        insert_rows(db, snapshots, rows)
    cora = either_clinic.client("cora")

    drift = cora.get("/api/programme").json()["drift"]
    verdicts = [drift[name]["verdict"] for name in ("mood", "sleep_hours", "energy")]
    assert verdicts == ["stable", "large shift", "often missing"]
    assert drift["energy"]["missing_share"] == pytest.approx(1, abs=0.01)
    assert not 0.2 < drift["sleep_onset_h"]["median"] < 23.8
    assert "Large shift" in cora.get("/programme").text
    assert (
        either_clinic.client("sam").get("/api/programme").json()["drift"]["mood"]["verdict"]
        == "too few to tell"
    )


def test_a_panel_that_fails_does_not_keep_anybody_from_the_alert(clinic, monkeypatch):
    clinic.at_risk("panelled")
    monkeypatch.setattr(recurrence, "panel", lambda *_: 1 / 0)
    text = clinic.client("nora").get("/patient?id=panelled").text
    assert ("Risk of mania" in text, "not available just now" in text) == (True, True)
