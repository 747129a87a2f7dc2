"""What is sent for an alert that a safety limit raised, and how soon."""

import pytest
from fhirclient.models.bundle import Bundle

from moodwatch.events import Alert, Step
from moodwatch.store.care import open_alerts, tell_pager
from moodwatch.store.data import programme_figures, write_alerts
from moodwatch.times import wall_clock_us
from moodwatch_services.pager import PagerSettings
from moodwatch_services.pager.deliveries import claim
from moodwatch_services.pager.fhir import transaction
from tests.servers.site import NOWHERE, PATIENT
from tests.timelines import at, at_us


def limit_alert(limit, patient_id=PATIENT, **fields):
    usual = {"time": at(5), "polarity": "depressive", "reasons": ("PHQ-9 item 9 is 2",), "live": True}
    usual |= {"alert_id": f"of {patient_id}", "kind": "onset", "risk_scale": "probability"}
    return Alert(patient_id=patient_id, limits=(limit,), **usual | fields)


def raised(site, *alerts):
    site.run(write_alerts, alerts)
    site.run(tell_pager, alerts)


@pytest.mark.parametrize(
    ("channel", "urgency_of", "levels"),
    [
        ("pagerduty", lambda sent: sent["payload"]["severity"], ["error", "critical", "critical"]),
        ("webhook", lambda sent: sent["data"].get("urgent"), [None, True, True]),
        ("apprise", lambda sent: sent["type"], ["info", "failure", "failure"]),
    ],
)
def test_an_emergency_is_as_urgent_as_a_channel_allows_and_marked_like_a_switch(
    site, receiver, channel, urgency_of, levels
):
    hook = receiver()
    site.route("duty", channel, hook.url.replace("http", "json") if channel == "apprise" else hook.url)
    alerts = limit_alert("phq9", "a"), limit_alert("ymrs", "b", is_switch=True), limit_alert("phq9_item9")
    with site.pager():
        for count, alert in enumerate(alerts, 1):
            raised(site, alert)
            site.wait_for(lambda: len(hook.accepted) == count)  # noqa: B023

    assert [urgency_of(one.json) for one in hook.accepted] == levels
    emergency = hook.accepted[-1].body.decode()
    assert not any(
        word in emergency.lower() for word in ("phq-9", "phq9_", "item 9", "harm", PATIENT.lower())
    )


def test_an_emergency_is_sent_ahead_of_a_backlog(either_site):
    either_site.route("duty", "pagerduty", NOWHERE)
    either_site.score(0, 0.6, [f"p{number}" for number in range(200)])
    either_site.turn(now_us := wall_clock_us())
    raised(either_site, limit_alert("phq9_item9"))
    [batch] = claim(either_site.store, PagerSettings(), (), now_us + 60_000_000)
    assert (batch.deliveries[0].patient_id, len(batch.deliveries) > 1) == (PATIENT, True)


def test_an_emergency_tops_the_worklist_until_it_is_snoozed(site):
    site.score(0, 0.9, ["switch"], episode_polarity="depressive")
    statuses = "snoozed", "acknowledged", "open"
    raised(site, *(limit_alert("phq9_item9", status, status=status) for status in statuses))
    listed = [alert.patient_id for alert in site.run(open_alerts, None)]
    assert listed == ["open", "acknowledged", "switch", "snoozed"]


def test_a_limits_alert_is_no_false_warning_of_the_models(site):
    site.score(0, 0.9, ["warned"])
    answered = Step(status="open", time=at(5)), Step(status="acknowledged", time=at(6), by="ana")
    raised(site, limit_alert("ymrs", history=answered, status="acknowledged"))
    figures = site.run(programme_figures, None, at_us(60))
    assert (figures.false_alerts, figures.minutes_to_acknowledge) == (1, [])


@pytest.mark.parametrize(
    ("limit", "title", "priorities"),
    [
        ("phq9", "Safety limit passed, with depressive signs", []),
        ("phq9_item9", "Thoughts of death or self-harm", ["PH"]),
    ],
)
def test_the_health_record_gets_no_prediction_from_a_limit(limit, title, priorities):
    bundle = Bundle(transaction(limit_alert(limit, onset_risk=0.02), "urn:mrn"), strict=True)
    flag, assessment = (entry.resource for entry in bundle.entry)
    assert (flag.code.text, assessment.prediction) == (title, None)
    assert assessment.note[0].text == "PHQ-9 item 9 is 2"
    assert [one.valueCodeableConcept.coding[0].code for one in flag.extension or ()] == priorities
