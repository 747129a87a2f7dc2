from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from moodwatch.alerts import Hours, PageStatus, PolicyState, Route, Team, plan_pages, weigh_score
from moodwatch.times import HOUR_US, from_us, to_us
from tests.timelines import score

OSLO = ZoneInfo("Europe/Oslo")
TEAM = Team(
    name="north", members=("ana", "cy", "ben"), timezone=OSLO.key, hours=Hours.parse("mon-fri 08:00-16:00")
)
ROUTES = [
    Route(name=name, channel="webhook", audience=audience, recipient=recipient, address="", kinds=kinds)
    for name, audience, recipient, kinds in (
        ("ana", "member", "ana", ("onset",)),
        ("ben", "member", "ben", ("onset", "technical")),
        ("room", "team", "north", ("onset",)),
        ("south", "team", "south", ("onset",)),
        ("on-call", "fallback", None, ("onset",)),
    )
]


def moment_us(text):
    """In March 2025, whose 28th is a Friday. The clocks change that weekend."""
    return to_us(datetime.fromisoformat(f"2025-03-{text}").replace(tzinfo=OSLO))


def pages_from(start, team=TEAM, routes=ROUTES, risk=0.6, limits=None, **fields):
    [alert] = weigh_score(PolicyState(), score(0, risk, live=True, **fields)).alerts.values()
    alert = alert.model_copy(update={"limits": limits})
    now_us, queued, paged = moment_us(start), {}, []
    addressees = {route.name: route.addressee for route in routes}
    while now_us is not None:
        plan = plan_pages(alert, team, routes, queued, now_us)
        queued |= {page: PageStatus(addressees[page.route], "sent", now_us) for page in plan.pages}
        paged += [f"{from_us(now_us).astimezone(OSLO):%a %H:%M} {page.route}" for page in plan.pages]
        now_us = plan.look_again_us
    return paged


def test_escalation_counts_working_time_only_and_ends_at_the_fallback():
    assert pages_from("28T15:40") == ["Fri 15:40 room", "Fri 15:40 ana", "Mon 08:40 ben", "Mon 09:40 on-call"]


def test_out_of_hours_an_alert_waits_but_a_switch_goes_to_the_fallback_at_once():
    assert pages_from("29T12:00")[0] == "Mon 08:00 room"
    assert pages_from("29T12:00", episode_polarity="depressive") == [
        *("Sat 12:00 on-call", "Mon 08:00 room", "Mon 08:00 ana", "Mon 09:00 ben")
    ]


@pytest.mark.parametrize(
    ("start", "paged"),
    [
        ("29T03:00", ["Sat 03:00 on-call", "Sat 03:00 room", "Sat 03:00 ana", "Sat 04:00 ben"]),
        ("28T09:00", ["Fri 09:00 room", "Fri 09:00 ana", "Fri 10:00 ben", "Fri 11:00 on-call"]),
        ("28T15:40", ["Fri 15:40 room", "Fri 15:40 ana", "Fri 16:40 on-call", "Fri 16:40 ben"]),
    ],
)
def test_an_emergency_waits_for_no_working_hours(start, paged):
    assert pages_from(start, limits=("phq9_item9",)) == paged


def test_any_other_limit_keeps_to_working_hours():
    assert pages_from("29T03:00", limits=("ymrs",))[0] == "Mon 08:00 room"


@pytest.mark.parametrize("team", [None, Team(name="west", hours=TEAM.hours)])
def test_without_a_team_that_can_be_reached_the_fallback_is_paged_at_any_hour(team):
    assert pages_from("29T03:00", team) == ["Sat 03:00 on-call"]


def test_each_queue_takes_only_its_own_routes():
    assert pages_from("28T09:00", risk=0.1, gaps=("not_worn",)) == ["Fri 09:00 ben"]


def test_a_night_shift_runs_past_midnight():
    team = Team(name="night", timezone=OSLO.key, hours=Hours.parse("sun-mon 22:00-06:00"))
    assert team.after_working_us(moment_us("25T05:00")) == moment_us("25T05:00")
    assert team.after_working_us(moment_us("25T05:00"), 2 * HOUR_US) == moment_us("30T23:00")
