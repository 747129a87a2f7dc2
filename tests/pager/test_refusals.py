"""An answer that is about one message holds up no other."""

import pytest

from moodwatch.store.care import channel_health, list_routes, read_deliveries, retry_route
from moodwatch.times import DAY_US, wall_clock_us
from moodwatch_services.pager.messages import Reply
from tests.servers.site import NOWHERE, PATIENT

RECORD = {"kinds": ["onset"], "identifier_system": "urn:mrn"}
NO_MATCH = f'Invalid match URL "Patient?identifier=urn:mrn|{PATIENT}"'


def outcome(status, code, text=""):
    issue = {"severity": "error", "code": code, "diagnostics": text}
    return status, {}, {"resourceType": "OperationOutcome", "issue": [issue]}


def refusing(answer):
    return lambda _, body: answer if PATIENT.encode() in body else 202


def tried(site, *patient_ids):
    found = site.run(read_deliveries, *patient_ids)
    return len(found) >= len(patient_ids) and all(one.state != "pending" or one.error for one in found)


@pytest.mark.parametrize(
    ("answer", "reason"),
    [
        (outcome(404, "processing", NO_MATCH), "does not know the patient"),
        (outcome(404, "not-found"), "does not know the patient"),
        (outcome(404, PATIENT), "does not know the patient"),
        (outcome(410, "deleted"), "has deleted"),
        (outcome(412, "processing", NO_MATCH), "several patients"),
        (outcome(403, "forbidden", f"{PATIENT} has not consented"), "forbids"),
    ],
)
def test_the_record_refuses_one_patient_and_takes_the_others(site, receiver, caplog, answer, reason):
    site.route("record", "fhir", receiver(usual=refusing(answer)).url, **RECORD)
    site.score(0, 0.6)
    with site.pager():
        site.wait_for(lambda: tried(site, PATIENT))
        [health] = site.run(channel_health)
        assert (health.refused, health.failures, health.is_down) == (1, 0, False)
        site.score(0, 0.6, ["other"])
        site.wait_for(lambda: tried(site, "other"))

    assert [one.state for one in site.run(read_deliveries, PATIENT, "other")] == ["refused", "sent"]
    assert reason in site.run(channel_health)[0].error
    assert PATIENT not in caplog.text + str(health)


@pytest.mark.parametrize(
    "answer",
    [
        404,
        (404, {}, ["not", "an", "outcome"]),
        outcome(
            404, "processing", "Unknown resource type 'r5' - Server knows how to handle: [Flag, Patient]"
        ),
        outcome(404, "not-found", "Invalid url"),
        outcome(401, "login", NO_MATCH),
        outcome(403, "forbidden"),
        outcome(409, "lock-error"),
        outcome(500, "exception", NO_MATCH),
    ],
)
def test_a_wrong_address_or_token_is_the_routes_failure(site, receiver, answer):
    site.route("record", "fhir", receiver(usual=answer).url, **RECORD)
    site.score(0, 0.6)
    with site.pager():
        site.wait_for(lambda: tried(site, PATIENT))
    [health] = site.run(channel_health)
    assert (health.waiting, health.refused, health.failures > 0) == (1, 0, True)


def test_a_record_that_fails_on_one_patient_takes_the_others_and_is_tried_again(either_site, receiver):
    site, record = either_site, receiver(usual=refusing(outcome(500, "processing", f"No name: {PATIENT}")))
    site.route("record", "fhir", record.url, **RECORD)
    site.score(0, 0.6)
    with site.pager():
        site.wait_for(lambda: any(one.attempts > 3 for one in site.deliveries))
        [health] = site.run(channel_health)
        assert (health.refused, health.waiting, health.failures, health.is_down) == (1, 0, 0, False)
        assert "fails on this message" in health.refusal
        assert PATIENT not in str(health)
        assert site.run(list_routes)[0][1].not_before_us == 0
        record.usual = 202
        site.wait_for(lambda: site.deliveries[0].state == "sent")
    assert site.metric("route_refused") == 0


def test_a_record_that_fails_on_several_patients_is_down_until_it_takes_one(site, receiver):
    failing = outcome(500, "exception")
    record = receiver(usual=lambda _, body: failing if b"MRN-" in body else 202)
    site.route("record", "fhir", record.url, **RECORD)
    site.score(0, 0.6, [PATIENT, "MRN-4712"])
    with site.pager():
        site.wait_for(lambda: site.metric("route_down"))
        site.score(0, 0.6, ["other"])
        site.wait_for(lambda: tried(site, "other"))
        assert (site.metric("route_down"), site.metric("route_refused")) == (0, 2)


@pytest.mark.parametrize("answer", [500, outcome(503, "processing"), outcome(500, "no-store")], ids=str)
def test_an_outage_is_the_routes_failure_though_the_record_still_gives_its_metadata(site, receiver, answer):
    site.route("record", "fhir", receiver(usual=refusing(answer)).url, **RECORD)
    site.score(0, 0.6)
    with site.pager():
        site.wait_for(lambda: tried(site, PATIENT))
    assert site.run(channel_health)[0].failures > 0


def test_the_end_of_a_refused_alert_is_one_refusal_which_can_be_sent_later(
    either_site, receiver, monkeypatch
):
    site, record = either_site, receiver(usual=outcome(404, "processing", NO_MATCH))
    site.route("record", "fhir", record.url, **RECORD)
    site.score(0, 0.6)
    with site.pager():
        site.wait_for(lambda: tried(site, PATIENT))
        assert site.deliveries[0].state == "refused"
        site.act("resolve", outcome="false_alarm")
        site.wait_for(lambda: [one.state for one in site.deliveries] == ["withdrawn", "refused"])
        assert (site.metric("route_refused"), site.metric("route_down")) == (1, 0)
        monkeypatch.setattr(
            "moodwatch.store.care.deliveries.wall_clock_us", lambda: wall_clock_us() + 8 * DAY_US
        )
        assert site.metric("route_refused") == 0
        record.usual = 202
        site.run(retry_route, "record")
        site.wait_for(lambda: record.accepted)
    assert [one.json["entry"][0]["resource"]["status"] for one in record.accepted] == ["inactive"]


def test_a_webhook_that_does_not_know_an_alert_refuses_only_its_follow_up(site, receiver):
    site.route("hook", "webhook", NOWHERE)
    site.score(0, 0.6)
    site.turn(wall_clock_us())
    site.route("hook", "webhook", receiver(usual=404).url)
    site.act("acknowledge")
    with site.pager():
        site.wait_for(lambda: len(site.deliveries) == 2 and tried(site, PATIENT))
    assert [one.state for one in site.deliveries] == ["sent", "refused"]
    assert (site.metric("route_refused"), site.metric("route_down")) == (1, 0)


def test_a_route_to_people_that_takes_other_pages_is_not_down(site):
    site.route("hook", "webhook", NOWHERE)
    site.score(0, 0.6, ["other"])
    site.turn(wall_clock_us())
    site.score(0, 0.6)
    site.turn(wall_clock_us(), Reply("refused", "HTTP 422"))
    site.turn(wall_clock_us())
    assert [site.metric(name) for name in ("route_down", "route_refused", "unreached_alerts")] == [0, 1, 1]
