"""Teams, routes and accounts change while an alert waits for its answer."""

from datetime import timedelta
from pathlib import Path

import pytest

from moodwatch.alerts import Team
from moodwatch.store import open_embedded
from moodwatch.store.access import Account, add_account, change_account
from moodwatch.store.care import assign_team, remove_route, remove_team, retry_route, save_team
from moodwatch.times import MINUTE_US, from_us, wall_clock_us
from moodwatch_services.pager import PagerSettings
from moodwatch_services.pager.deliveries import claim, settle
from moodwatch_services.pager.messages import Reply
from tests.servers.site import NOWHERE, PATIENT

DEAD = Reply("failed", "HTTP 500")


class Ward:
    """Ana and then Ben look after the patient. Each has a route of their name, and there is a fallback."""

    def __init__(self, site):
        self.site, store = site, site.store
        is_embedded = store.name == "sqlite"
        self.access = open_embedded(Path(store.url.database).with_name("console")) if is_embedded else store
        with self.access.begin() as db:
            for name in ("ana", "ben", "cora"):
                add_account(db, Account(name, coordinator=name == "cora"))
        self.team("ana", "ben")
        site.run(assign_team, "north", [PATIENT])
        for name in ("ana", "ben"):
            self.route(name, "member", name)
        self.route("on-call", "fallback")
        site.score(0, 0.6)

    def team(self, *members, name="north"):
        self.site.run(save_team, Team(name=name, members=members))

    def route(self, name, audience, recipient=None):
        self.site.route(name, "webhook", NOWHERE, audience=audience, recipient=recipient)

    def remove(self, name):
        self.site.run(remove_route, name)

    def account(self, name, **changes):
        with self.access.begin() as db:
            change_account(db, name, **changes)

    def move(self, *members):
        self.team(*members, name="south")
        self.site.run(assign_team, "south", [PATIENT])

    def paged(self, minute, **replies):
        """The routes that take a page by then, without any time passing."""
        turns = (self.site.turn(wall_clock_us() + minute * MINUTE_US, **replies) for _ in range(3))
        tried = [route for turn in turns for route, event in turn if event == "trigger"]
        return sorted(route for route in tried if route not in replies)

    @property
    def is_warning(self):
        return self.site.metric("unreached_alerts") + self.site.metric("unrouted_alerts") > 0


@pytest.fixture
def ward(either_site):
    return Ward(either_site)


# Each change; who is paged at once if Ana's route is dead; and who, if her page has arrived.
CHANGES = {
    "route under a new name": (lambda w: (w.remove("ana"), w.route("sms", "member", "ana")), ["sms"], []),
    "route removed": (lambda w: w.remove("ana"), ["ben"], []),
    "new team route": (lambda w: w.route("room", "team", "north"), ["room"], ["room"]),
    "new first member": (lambda w: w.team("ben", "ana"), ["ben"], []),
    "assigned again": (lambda w: w.site.run(assign_team, "north", [PATIENT]), ["ben"], []),
    "member leaves": (lambda w: w.team("ben"), ["ben"], ["ben"]),
    "member disabled": (lambda w: w.account("ana", disabled=True), ["ben"], ["ben"]),
    "other team": (lambda w: w.move("ben"), ["ben"], ["ben"]),
    "team removed": (
        lambda w: (w.site.run(assign_team, None, [PATIENT]), w.site.run(remove_team, "north")),
        ["on-call"],
        ["on-call"],
    ),
}


@pytest.mark.parametrize("name", CHANGES)
def test_an_alert_that_has_reached_nobody_is_paged_at_once_after_a_change(ward, name):
    change, first, _ = CHANGES[name]
    assert ward.paged(0, ana=DEAD) == []
    change(ward)
    assert ward.paged(1, ana=DEAD) == first
    assert not ward.is_warning


@pytest.mark.parametrize("name", CHANGES)
def test_a_page_that_has_arrived_counts_for_as_long_as_its_reader_is_responsible(site, name):
    ward, (change, _, at_once) = Ward(site), CHANGES[name]
    assert ward.paged(0) == ["ana"]
    change(ward)
    assert (ward.paged(10), ward.paged(59)) == (at_once, [])
    later = [route for minute in (71, 132, 193) for route in ward.paged(minute)]
    assert later == [
        route for route in ("ben", "on-call") if route not in at_once and "on-call" not in at_once
    ]


def test_the_warning_stays_through_removing_and_adding_until_a_page_arrives(ward):
    for name in ("ben", "on-call"):
        ward.remove(name)
    ward.paged(0, ana=DEAD)
    warnings = [ward.is_warning]
    ward.remove("ana")
    warnings += [ward.is_warning, ward.paged(1) == [] and ward.is_warning]
    ward.route("ana", "member", "ana")
    [batch] = claim(ward.site.store, PagerSettings(), (), wall_clock_us())
    assert [*warnings, ward.is_warning] == [True] * 4

    batch.replies[0] = Reply("sent")
    settle(ward.site.store, [batch], wall_clock_us())
    assert (ward.paged(1), ward.is_warning) == ([], False)


def test_a_route_that_goes_to_somebody_else_is_paged_for_them(ward):
    assert ward.paged(0) == ["ana"]
    ward.team("cy")
    ward.route("ana", "member", "cy")
    assert ward.paged(1) == ["ana"]
    assert [one.member for one in ward.site.deliveries] == ["cy"]


def test_a_page_that_waits_for_a_member_is_dropped_when_they_are_disabled(ward):
    ward.paged(0, ana=DEAD)
    ward.site.act("resolve", outcome="false_alarm")
    ward.paged(0, ana=DEAD)
    ward.account("ana", disabled=True)
    assert ward.site.turn(wall_clock_us() + MINUTE_US) == []
    assert {one.state for one in ward.site.deliveries} == {"withdrawn"}


def test_a_disabled_member_is_passed_over_until_they_are_enabled(ward):
    ward.account("ana", disabled=True)
    assert [ward.paged(minute) for minute in (0, 61, 200)] == [["ben"], ["on-call"], []]
    ward.account("ana", disabled=False)
    assert ward.paged(201) == ["ana"]


def test_a_page_that_arrives_while_its_route_is_removed_is_not_sent_again(ward):
    [batch] = claim(ward.site.store, PagerSettings(), (), wall_clock_us())
    ward.remove("ana")
    batch.replies[0] = Reply("sent")
    settle(ward.site.store, [batch], wall_clock_us())
    ward.route("ana", "member", "ana")
    assert ward.paged(1) == []


def test_a_refused_page_escalates_at_once_and_is_dropped_once_the_alert_is_resolved(ward):
    assert ward.paged(0, ana=Reply("refused", "HTTP 400")) == ["ben"]
    assert (ward.paged(59), ward.site.metric("route_refused")) == ([], 1)
    ward.site.act("resolve", outcome="care_adjusted")
    assert ward.site.turn(wall_clock_us()) == [("ben", "resolve")]
    assert (ward.site.metric("route_refused"), ward.site.run(retry_route, "ana")) == (0, 0)


@pytest.mark.parametrize(
    ("owner", "change", "paged"),
    [
        ("ben", lambda w: w.account("ben", disabled=True), ["ana"]),
        ("ben", lambda w: w.team("ana"), ["ana"]),
        ("ben", lambda w: w.site.run(assign_team, None, [PATIENT]), ["on-call"]),
        ("cora", lambda w: w.account("cora", coordinator=False), ["ana"]),
        ("cora", lambda w: w.move("ana"), []),
        ("ben", lambda w: w.move("ben"), []),
    ],
)
def test_a_snooze_ends_when_its_owner_can_no_longer_follow_it_up(ward, owner, change, paged):
    ward.paged(0)
    ward.site.act("snooze", owner=owner, note="Away", until=from_us(wall_clock_us()) + timedelta(days=7))
    assert ward.paged(0) == []
    change(ward)
    assert ward.paged(0) == paged
    assert ward.site.alert.status == ("delivered" if paged else "snoozed")
    assert any("ended early" in (step.note or "") for step in ward.site.alert.history) == bool(paged)


def test_a_route_that_keeps_failing_holds_up_the_next_in_line_for_two_minutes(ward):
    assert [ward.paged(minute, ana=DEAD) for minute in (0, 1)] == [[], []]
    assert (ward.paged(3, ana=DEAD), ward.is_warning) == (["ben"], False)
    assert [ward.paged(minute, ana=DEAD) for minute in (6, 62, 64)] == [[], [], ["on-call"]]
    assert ward.paged(66) == ["ana"]


def test_the_fallback_is_paged_within_minutes_if_every_members_route_is_dead(ward):
    assert [ward.paged(minute, ana=DEAD, ben=DEAD) for minute in (0, 3, 4, 6)] == [[], [], [], ["on-call"]]


def test_a_short_failure_calls_nobody_else(ward):
    assert ward.paged(0, ana=DEAD) == []
    assert [ward.paged(minute) for minute in (1, 3, 59)] == [["ana"], [], []]


@pytest.mark.parametrize("reply", [Reply("gone", "HTTP 410"), Reply("failed", "HTTP 429", 3600)], ids=str)
def test_a_page_that_its_resting_route_never_tries_is_warned_of_and_passed_on(ward, reply):
    ward.paged(0, ana=reply)
    ward.site.act("acknowledge")
    ward.site.run(assign_team, "north", ["other"])
    ward.site.score(0, 0.6, ["other"])
    assert ward.paged(0) == []
    [batch] = claim(ward.site.store, PagerSettings(), (), wall_clock_us() + 3 * MINUTE_US)
    assert (batch.route.name, ward.is_warning) == ("ben", True)


def test_a_later_members_dead_route_is_passed_over_too(ward):
    assert [ward.paged(minute, ben=DEAD) for minute in (0, 61, 62, 64)] == [["ana"], [], [], ["on-call"]]
