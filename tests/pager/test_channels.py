"""What each kind of destination is sent, and what PagerDuty sends back."""

import asyncio
import hmac
import json
import ssl
from email import message_from_bytes, policy

import httpx
import pytest
import trustme
from aiosmtpd.controller import Controller
from fhirclient.models.bundle import Bundle

from moodwatch.alerts import Team
from moodwatch.errors import MoodwatchError
from moodwatch.store.access import Account, add_account
from moodwatch.store.care import assign_team, channel_health, save_team
from moodwatch.times import CLOCK, DAY_US, wall_clock_us
from moodwatch_services.pager import PagerSettings, check_url, create_answers_app, send_test_page
from moodwatch_services.pager.deliveries import claim
from moodwatch_services.pager.fhir import transaction
from tests.servers.processes import free_port
from tests.servers.site import CONSOLE, NOWHERE, PATIENT, SECRETS


def answer(
    site,
    key,
    secret="shared",
    route="duty",
    kind="acknowledged",
    agent="user_reference",
    field="incident_key",
    envelope="event",
):
    event = {
        "event_type": f"incident.{kind}",
        "agent": {"type": agent, "summary": "Ben Ode"},
        "data": {field: key},
    }
    body = json.dumps({envelope: event}).encode()
    signatures = f"v1={'0' * 64},v1={hmac.new(secret.encode(), body, 'sha256').hexdigest()}"
    client = httpx.AsyncClient(transport=httpx.ASGITransport(create_answers_app(site.store)))
    headers = {"X-PagerDuty-Signature": signatures} if secret else {}
    posting = client.post(f"http://gateway/v1/pagerduty/{route}", content=body, headers=headers)
    return asyncio.run(posting).status_code


def test_pagerduty_keeps_one_key_until_the_risk_worsens(site, receiver):
    duty = receiver()
    site.route("duty", "pagerduty", duty.url, answer_secret="shared")
    site.score(0, 0.6)
    with site.pager():
        first = site.wait_for(lambda: duty.accepted)[0].json
        assert answer(site, first["dedup_key"]) == 204
        assert (site.alert.status, site.alert.history[-1].by) == ("acknowledged", "Ben Ode (PagerDuty)")
        site.wait_for(lambda: len(duty.accepted) == 2)
        site.score(1, 0.9)
        site.wait_for(lambda: len(duty.accepted) == 4)
        answer(site, first["dedup_key"], kind="resolved")
        assert site.alert.awaits_answer
        site.score(2, 0.1)
        site.wait_for(lambda: len(duty.accepted) == 5)

    events = [one.json for one in duty.received]
    assert [(event["event_action"], event["dedup_key"] == first["dedup_key"]) for event in events] == [
        *(("trigger", True), ("acknowledge", True), ("resolve", True)),
        *(("trigger", False), ("resolve", False)),
    ]
    assert events[3]["dedup_key"] == events[4]["dedup_key"]
    assert {event["routing_key"] for event in events} == {SECRETS["pagerduty"]}
    assert set(first["payload"]) == {"summary", "source", "severity"}
    assert first["links"][0]["href"].startswith(f"{CONSOLE}/p/")
    assert PATIENT not in str(events)


def test_only_a_signed_answer_by_a_person_who_was_paged_counts(site, receiver):
    duty = receiver()
    site.route("duty", "pagerduty", duty.url, answer_secret="shared")
    site.route("other", "pagerduty", duty.url, answer_secret="shared", audience="member", recipient="nobody")
    site.score(0, 0.6)
    with site.pager():
        site.wait_for(lambda: site.alert.status == "delivered")
    key, title = duty.accepted[0].json["dedup_key"], duty.accepted[0].json["payload"]["summary"]

    assert [answer(site, key, secret=secret) for secret in ("wrong", "")] == [401, 401]
    assert answer(site, "x" * 300_000) == 413
    for ignored in ({"route": "other"}, {"agent": "service_reference"}, {"kind": "annotated"}):
        assert answer(site, key, **ignored) == 204
    assert site.alert.status == "delivered"
    assert (answer(site, title, field="title"), site.alert.status) == (204, "acknowledged")


@pytest.mark.parametrize(
    ("secret", "fault", "cause", "status"),
    [
        (None, {}, "no --answer-secret", 202),
        ("shared", {"secret": "old"}, "signature does not match", 401),
        ("shared", {"route": "former-name"}, "names no route", 401),
        ("shared", {"envelope": "messages"}, "not a v3 webhook event", 202),
    ],
)
def test_an_unusable_answer_acknowledges_nothing_and_is_shown(site, secret, fault, cause, status):
    site.route("duty", "pagerduty", NOWHERE, answer_secret=secret)
    site.score(0, 0.6)
    [batch] = claim(site.store, PagerSettings(), (), wall_clock_us())
    assert answer(site, f"mw-{'0' * 24}-1", **fault) == status
    assert site.metric("route_answers_lost") == 0  # a stranger cannot raise the warning

    key = batch.messages[0].page_id
    assert [answer(site, key, **fault) for _ in range(3)] == [status] * 3
    assert (site.alert.status, site.metric("route_answers_lost")) == ("open", 1)
    assert cause in site.run(channel_health)[0].answer_error

    if secret is None:
        site.route("duty", "pagerduty", NOWHERE, answer_secret="shared")
    assert (answer(site, key), site.alert.status, site.metric("route_answers_lost")) == (
        204,
        "acknowledged",
        0,
    )


@pytest.mark.parametrize(
    ("audience", "recipient", "change", "status"),
    [
        ("member", "ben", (add_account, Account("ben", disabled=True)), "open"),
        ("member", "ben", (save_team, Team(name="north", members=("ana",))), "open"),
        ("member", "ben", (assign_team, None, [PATIENT]), "open"),
        ("team", "north", (assign_team, "south", [PATIENT]), "open"),
        ("member", "ben", (assign_team, "south", [PATIENT]), "acknowledged"),
        ("team", "north", (save_team, Team(name="north")), "acknowledged"),
        ("fallback", None, (assign_team, "south", [PATIENT]), "acknowledged"),
    ],
)
def test_only_somebody_who_is_still_responsible_can_acknowledge_from_their_phone(
    site, audience, recipient, change, status
):
    for name in ("north", "south"):
        site.run(save_team, Team(name=name, members=("ben",)))
    site.run(assign_team, "north", [PATIENT])
    site.route("duty", "pagerduty", NOWHERE, answer_secret="shared", audience=audience, recipient=recipient)
    site.score(0, 0.6)
    [batch] = claim(site.store, PagerSettings(), (), wall_clock_us())
    site.run(*change)
    assert (answer(site, batch.messages[0].page_id), site.alert.status) == (204, status)


@pytest.mark.parametrize(
    ("option", "kind", "line_end"), [("", "plain", "\n"), ("&format=html", "html", "<br")]
)
def test_an_email_holds_a_pseudonym_and_a_link_on_its_own_line_and_is_retried(site, option, kind, line_end):
    class Mailbox(list):
        async def handle_DATA(self, server, session, envelope):
            self.append(message_from_bytes(envelope.content, policy=policy.default))
            return "451 later" if len(self) == 1 else "250 OK"

    server = Controller(mails := Mailbox(), "127.0.0.1", free_port())
    server.start()
    try:
        site.route(
            "mail",
            "apprise",
            f"mailto://127.0.0.1:{server.port}?from=mw@example.org&to=ana@example.org{option}",
        )
        site.score(0, 0.6)
        with site.pager():
            site.wait_for(lambda: site.alert.status == "delivered")
    finally:
        server.stop()

    first, second = (mail.get_body().get_content() for mail in mails)
    assert (first, mails[1].get_body().get_content_subtype()) == (second, kind)
    assert f"{CONSOLE}/p/{mails[1]['subject'].split()[-1]}{line_end}" in second.replace("\r", "")
    assert PATIENT not in mails[1]["subject"] + second


def test_the_health_record_hears_nothing_of_a_technical_alert_that_its_routes_name_once_took(site, receiver):
    record = receiver()
    site.route("ehr", "webhook", NOWHERE)
    site.score(0, 0.1, gaps=("not_worn",))
    assert site.turn(wall_clock_us()) == [("ehr", "trigger")]
    site.route("ehr", "fhir", record.url, kinds=["onset"], identifier_system="urn:mrn")
    site.act("resolve", outcome="false_alarm")
    with site.pager():
        site.wait_for(lambda: [one.state for one in site.deliveries] == ["sent", "sent"])
    assert record.received == []


@pytest.mark.parametrize("is_machine_right", [True, False])
def test_while_the_clocks_disagree_a_page_is_signed_by_each(site, receiver, monkeypatch, is_machine_right):
    monkeypatch.setattr(CLOCK, "step_us", lambda: 2 * DAY_US)
    hook = receiver(*[400] * (1 if is_machine_right else 2))
    site.route("ward", "webhook", hook.url)
    site.score(0, 0.9)
    with site.pager():
        site.wait_for(lambda: hook.accepted)

    first, second, *later = (int(one.headers["webhook-timestamp"]) for one in hook.received)
    assert (round((second - first) / 86_400), len(later)) == (2, not is_machine_right)


def test_chat_follows_no_redirect(site, receiver):
    elsewhere = receiver()
    chat = receiver((307, {"location": elsewhere.url}), usual=200)
    route = site.route("chat", "apprise", f"json://127.0.0.1:{chat.server_port}/?redirect=yes")
    assert [send_test_page(route, PagerSettings()).outcome for _ in range(2)] == ["failed", "sent"]
    assert (len(chat.received), elsewhere.received) == (2, [])


def test_the_health_record_gets_a_valid_flag_and_risk_assessment(site, receiver):
    record = receiver()
    fields = {"kinds": ["onset"], "identifier_system": "urn:mrn", "secret": "t0ken"}
    site.route("record", "fhir", f"{record.url}/r4", **fields)
    site.score(0, 0.625, risk_scale="probability", preference="none")
    with site.pager():
        site.wait_for(lambda: [one.state for one in site.deliveries] == ["sent"])
        assert site.alert.status == "open"  # no person has been told
        site.score(1, 0.1, preference="none")
        site.wait_for(lambda: len(record.accepted) == 2)

    opened, closed = (Bundle(one.json, strict=True) for one in record.received)
    flag, risk = (entry.resource for entry in opened.entry)
    assert (flag.resource_type, flag.status, closed.entry[0].resource.status) == (
        "Flag",
        "active",
        "inactive",
    )
    assert (risk.resource_type, risk.prediction[0].probabilityDecimal) == ("RiskAssessment", 62.5)
    assert risk.subject.reference == f"Patient?identifier=urn%3Amrn%7C{PATIENT}"
    assert flag.meta.security[0].code == "NOPAT"
    assert [entry.request.as_json() for entry in opened.entry] == [e.request.as_json() for e in closed.entry]
    assert record.received[0].headers["authorization"] == "Bearer t0ken"


def test_a_ranking_is_no_probability_and_an_id_cannot_change_the_search(site):
    [alert] = site.score(0, 0.9, ["1,2&name=x"], preference="all")
    risk = Bundle(transaction(alert, "urn:mrn"), strict=True).entry[1].resource
    assert (risk.prediction[0].probabilityDecimal, risk.meta) == (None, None)
    assert risk.subject.reference == "Patient?identifier=urn%3Amrn%7C1%5C%2C2%26name%3Dx"


@pytest.mark.parametrize(
    ("url", "internal", "cause"),
    [
        ("http://example.org/hook", False, "plain http"),
        ("http://10.0.0.5/hook", True, "plain http"),
        ("https://10.0.0.5/hook", False, "--internal"),
        ("https://[::ffff:127.0.0.1]/", False, "--internal"),
        ("https://169.254.0.1/", True, "link-local"),
        ("https://0.0.0.0/", True, "reserved"),
        ("file:///etc/hosts", True, "must look like"),
        ("example.org", False, "must look like"),
    ],
)
def test_an_unsafe_address_is_refused_without_connecting(url, internal, cause):
    with pytest.raises(MoodwatchError, match=cause):
        check_url(url, internal)


def test_a_name_that_leads_inside_and_an_untrusted_certificate_get_nothing(site, receiver):
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    trustme.CA().issue_cert("pages.test").configure_cert(tls)
    hook = receiver(tls=tls)
    for internal, cause in ((False, "internal network"), (True, "certificate is not trusted")):
        route = site.route("hook", "webhook", f"https://pages.test:{hook.server_port}", internal=internal)
        assert cause in send_test_page(route, PagerSettings()).error
    assert hook.received == []
