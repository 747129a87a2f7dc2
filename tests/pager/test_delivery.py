"""Every alert arrives, under one id, whatever the destination or the pager goes through."""

import logging
from collections import Counter
from datetime import timedelta

import pytest
from standardwebhooks import Webhook

from moodwatch.alerts import Team
from moodwatch.errors import MoodwatchError
from moodwatch.store.care import (
    assign_team,
    channel_health,
    patient_called,
    read_deliveries,
    retry_route,
    save_team,
    unrouted_alerts,
)
from moodwatch.store.data import Progress, write_progress
from moodwatch.times import HOUR_US, MINUTE_US, SECOND_US, from_us, wall_clock_us
from moodwatch_services.pager.messages import Reply
from moodwatch_streams.metrics import StoreCollector
from tests.servers.site import CONSOLE, NOWHERE, PATIENT, SECRETS, Site
from tests.servers.system import System


def test_a_webhook_is_signed_and_holds_a_pseudonym_and_a_link(site, receiver):
    hook = receiver()
    site.route("hook", "webhook", hook.url)
    site.score(0, 0.6)
    with site.pager():
        site.wait_for(lambda: site.alert.status == "delivered")
        site.act("acknowledge")
        site.wait_for(lambda: len(hook.accepted) == 2)
        site.act("resolve", outcome="care_adjusted", note="Lithium raised")
        site.wait_for(lambda: len(hook.accepted) == 3)

    bodies = [Webhook(SECRETS["webhook"]).verify(one.body, one.headers) for one in hook.received]
    assert [body["type"] for body in bodies] == ["alert.opened", "alert.acknowledged", "alert.resolved"]
    data = bodies[0]["data"]
    assert [body["data"] for body in bodies] == [data] * 3
    assert data == {
        "id": data["id"],
        "pseudonym": data["pseudonym"],
        "link": f"{CONSOLE}/p/{data['pseudonym']}",
    }
    assert site.run(patient_called, data["pseudonym"]) == PATIENT
    assert not [
        word for word in (PATIENT, site.alert.alert_id, "Lithium", "manic") if word in str(hook.received)
    ]
    steps = [(step.status, step.by) for step in site.alert.history]
    assert steps == [("open", None), ("delivered", "hook"), ("acknowledged", "ana"), ("resolved", "ana")]


@pytest.mark.parametrize("fault", ["hang", "drop", 500, (429, {"retry-after": "1"})], ids=str)
def test_every_alert_arrives_under_one_id_through_a_fault(site, receiver, fault):
    hook, patient_ids = receiver(fault, 202, fault), [f"p{number}" for number in range(20)]
    site.route("hook", "webhook", hook.url)
    site.score(0, 0.6, patient_ids)
    with site.pager(page_timeout_s=1):
        site.wait_for(lambda: [one.state for one in site.run(read_deliveries, *patient_ids)] == ["sent"] * 20)

    assert len({one.json["data"]["pseudonym"] for one in hook.accepted}) == 20
    assert len({(one.headers["webhook-id"], one.body) for one in hook.received}) == 20 < len(hook.received)


def test_a_pager_killed_in_mid_send_loses_nothing(receiver):
    hook, patient_ids = receiver(202, 202, usual="hang"), [f"p{number}" for number in range(30)]
    with System() as system:
        site = Site(system.store)
        site.route("hook", "webhook", hook.url)
        site.score(0, 0.6, patient_ids)
        pager = system.serve("pager", page_timeout_s=1.5, console_url=CONSOLE)
        site.wait_for(lambda: len(hook.received) > 2)
        system.kill(pager)
        assert "pending" in {one.state for one in site.run(read_deliveries, *patient_ids)}
        hook.usual = 202
        with site.pager(), site.pager():
            site.wait_for(lambda: {one.state for one in site.run(read_deliveries, *patient_ids)} == {"sent"})

    assert len({one.json["data"]["pseudonym"] for one in hook.accepted}) == 30
    assert len({(one.headers["webhook-id"], one.body) for one in hook.received}) == 30


def test_a_channel_that_hangs_delays_no_other(site, receiver):
    dead, alive = receiver(usual="hang"), receiver()
    site.route("dead", "webhook", dead.url)
    site.route("alive", "webhook", alive.url)
    with site.pager(page_timeout_s=60):
        site.score(0, 0.6, ["first"])
        site.wait_for(lambda: dead.received)
        site.score(0, 0.6)
        site.wait_for(lambda: site.alert.status == "delivered")
        assert (len(dead.received), len(alive.accepted)) == (1, 2)

    # A pager that is told to stop hands back what it held.
    assert site.turn(wall_clock_us()) == [("dead", "trigger")] * 2


def test_a_redirect_is_not_followed_and_no_secret_is_logged_or_stored_as_an_error(site, receiver, caplog):
    elsewhere = receiver()
    hook = receiver(usual=(307, {"location": elsewhere.url}))
    site.route("hook", "webhook", f"{hook.url}/t0ken?key=t0ken")
    site.score(0, 0.6)
    with caplog.at_level(logging.INFO), site.pager():
        site.wait_for(lambda: any(one.error for one in site.deliveries))

    assert elsewhere.received == []
    assert "the route hook: HTTP 307: redirects are not followed" in caplog.text
    assert "t0ken" not in caplog.text + str(site.deliveries) + str(site.run(channel_health))


def test_a_failing_route_backs_off_heeds_retry_after_and_shows_as_down(site):
    site.route("hook", "webhook", NOWHERE)
    site.score(0, 0.6, ["a", "b", "c"])
    start_us = wall_clock_us()
    assert len(site.turn(start_us, Reply("failed", "HTTP 429", retry_after_s=120))) == 3
    assert site.turn(start_us + 119 * SECOND_US) == []

    tries = [len(site.turn(start_us + s * SECOND_US, Reply("failed", "HTTP 500"))) for s in range(120, 240)]
    assert max(tries) == 1
    assert 6 <= sum(tries) <= 9
    samples = {s.name: s.value for metric in StoreCollector(site.store).collect() for s in metric.samples}
    assert (samples["moodwatch_route_down"], samples["moodwatch_undelivered_alerts"]) == (1, 3)

    assert [len(site.turn(start_us + HOUR_US + step)) for step in range(3)] == [1, 2, 0]
    assert not site.run(channel_health)[0].is_down


@pytest.mark.parametrize("status", [400, 410])
def test_a_refusal_is_shown_and_tried_again_only_when_the_operator_says_so(site, receiver, status):
    hook = receiver(status)
    site.route("hook", "webhook", hook.url)
    site.score(0, 0.6)
    with site.pager():
        site.wait_for(lambda: site.run(channel_health)[0].is_down)
    assert site.turn(wall_clock_us() + 24 * HOUR_US) == []

    assert site.run(retry_route, "hook") == 1
    assert site.turn(wall_clock_us()) == [("hook", "trigger")]


def test_pagerduty_gets_under_120_events_in_any_minute(site):
    site.route("duty", "pagerduty", NOWHERE)
    site.score(0, 0.6, [f"p{number}" for number in range(200)])
    start_us = wall_clock_us()
    counts = [len(site.turn(start_us + s * SECOND_US)) for s in range(0, 120, 3)]

    assert sum(counts) == 200
    assert max(sum(counts[first : first + 21]) for first in range(len(counts))) < 120


def test_a_follow_up_never_overtakes_its_page(site):
    site.route("duty", "pagerduty", NOWHERE)
    site.score(0, 0.6)
    site.turn(wall_clock_us(), Reply("failed", "HTTP 500"))
    site.act("resolve", outcome="false_alarm")

    later_us = wall_clock_us() + HOUR_US
    assert [site.turn(later_us + step) for step in range(3)] == [
        [("duty", "trigger")],
        [("duty", "resolve")],
        [],
    ]


def test_an_unanswered_alert_climbs_the_team_and_an_ended_snooze_starts_again(site):
    site.run(save_team, Team(name="north", members=("ana", "ben"), escalate_after_min=30))
    site.run(assign_team, "north", [PATIENT])
    for name in ("ana", "ben"):
        site.route(f"{name}-hook", "apprise", "json://127.0.0.1:1", audience="member", recipient=name)
    site.route("on-call", "apprise", "json://127.0.0.1:1", audience="fallback")
    site.score(0, 0.6)
    start_us = wall_clock_us() + SECOND_US

    def paged(minute):
        return [route for route, _ in site.turn(start_us + minute * MINUTE_US)]

    assert [paged(minute) for minute in (0, 29, 30)] == [["ana-hook"], [], ["ben-hook"]]
    site.act("snooze", owner="ben", note="Seeing them at two", until=from_us(start_us) + timedelta(hours=3))
    assert [paged(minute) for minute in (60, 179, 180, 181, 211, 241, 999)] == [
        *([], [], []),
        *(["ana-hook"], ["ben-hook"], ["on-call"], []),
    ]
    assert [(step.status, step.by or step.cause) for step in site.alert.history[1:]] == [
        *(("delivered", "ana"), ("snoozed", "ana")),
        *(("open", "snooze_ended"), ("delivered", "ana")),
    ]


def test_an_alert_with_no_route_is_counted_and_goes_to_the_first_one_added(site):
    site.score(0, 0.6)
    assert (site.turn(wall_clock_us()), site.run(unrouted_alerts)) == ([], 1)
    site.route("on-call", "webhook", NOWHERE, audience="fallback")
    assert (site.turn(wall_clock_us()), site.run(unrouted_alerts)) == ([("on-call", "trigger")], 0)


def test_history_and_the_run_in_page_nobody(site):
    site.route("hook", "webhook", NOWHERE)
    raised = [*site.score(0, 0.6, ["imported"], live=False), *site.score(0, None, ["new"])]
    assert Counter(alert.kind for alert in raised) == {"onset": 1, "technical": 1}
    assert site.turn(wall_clock_us()) == []
    with pytest.raises(MoodwatchError, match="pages nobody"), site.pager(clock="virtual"):
        pass


def test_the_heartbeat_stops_with_the_scorer(site, receiver, caplog):
    monitor = receiver()
    site.run(write_progress, "clock", 0, Progress(through_us=wall_clock_us() - 6 * MINUTE_US))
    with site.pager(heartbeat_url=f"{monitor.url}/ping", heartbeat_every_s=0.01):
        site.wait_for(lambda: caplog.text.count("no heartbeat: the scorer is down") >= 2)
        assert monitor.received == []
        site.run(write_progress, "clock", 0, Progress(through_us=wall_clock_us()))
        site.wait_for(lambda: len(monitor.received) >= 2)
    assert monitor.received[0][1::2] == ("/ping", b"")
