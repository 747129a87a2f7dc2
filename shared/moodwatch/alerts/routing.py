"""Who is told of an alert, and when the next in line is. Pure, like the policy."""

from collections.abc import Collection, Iterator, Sequence
from typing import Annotated, Literal, NamedTuple, get_args

from pydantic import Field, SecretStr

from moodwatch.alerts.teams import Team
from moodwatch.events import Alert, AlertKind
from moodwatch.events.base import Model, Name
from moodwatch.times import MINUTE_US

Channel = Literal["pagerduty", "webhook", "apprise", "fhir"]
Audience = Literal["team", "member", "fallback", "all"]
PageEvent = Literal["trigger", "acknowledge", "resolve"]

_FOLLOW_UPS: dict[Channel, tuple[PageEvent, ...]] = {
    "pagerduty": ("acknowledge", "resolve"),
    "webhook": ("acknowledge", "resolve"),
    "apprise": (),  # a message cannot be taken back, and a second one is noise
    "fhir": ("resolve",),
}


class Route(Model):
    name: Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,63}$")]  # goes into URLs and metrics
    channel: Channel
    audience: Audience
    recipient: Name | None = None  # the team or the member
    kinds: tuple[AlertKind, ...] = get_args(AlertKind)
    address: SecretStr  # a URL may hold a token
    secret: SecretStr | None = None  # a routing key, a signing secret or a bearer token
    answer_secret: SecretStr | None = None  # signs what PagerDuty sends back
    identifier_system: str | None = None  # whose numbers the patient ids are, for FHIR
    internal: bool = False  # may be on the site's own network

    @property
    def secret_text(self) -> str:
        return self.secret.get_secret_value() if self.secret else ""

    @property
    def reaches_people(self) -> bool:
        return self.channel != "fhir"


class Page(NamedTuple):
    route: str
    round: int
    event: PageEvent


class Plan(NamedTuple):
    pages: list[Page]
    next_rung_us: int  # nobody further is paged before then
    look_again_us: int | None
    unrouted: bool


def plan_pages(
    alert: Alert,
    team: Team | None,
    routes: Sequence[Route],
    queued: Collection[Page],
    next_rung_us: int,
    now_us: int,
) -> Plan:
    """What must be sent besides `queued`. Asking again with those pages queued gives no more."""
    wanted = list(_follow_ups(alert, routes, queued))
    routes = [route for route in routes if alert.kind in route.kinds] if alert.pages else []
    told = [route for route in routes if not route.reaches_people and alert.status != "resolved"]
    rungs: list[list[Route]] = []
    unrouted, opens_us = False, now_us
    if alert.pages and alert.awaits_answer:
        people = [route for route in routes if route.reaches_people]
        everyone, fallback = _of(people, "all"), _of(people, "fallback")
        own = list(_team_rungs(team, people)) if team else []
        unrouted = not (everyone or fallback or own)
        told += everyone
        rungs = [
            rung
            for rung in (*own, fallback)
            if any(Page(route.name, alert.round, "trigger") not in queued for route in rung)
        ]
        if team and own and (opens_us := team.after_working_us(now_us)) > now_us:
            told += fallback if alert.is_urgent else []
        elif rungs and next_rung_us <= now_us:
            told += rungs.pop(0)
            if team and own:
                next_rung_us = team.after_working_us(now_us, team.escalate_after_min * MINUTE_US)
    wanted += [Page(route.name, alert.round, "trigger") for route in told]
    look_again_us = max(next_rung_us, opens_us) if rungs else None
    return Plan([page for page in wanted if page not in queued], next_rung_us, look_again_us, unrouted)


def _of(routes: Sequence[Route], audience: Audience, recipient: str | None = None) -> list[Route]:
    return [route for route in routes if (route.audience, route.recipient) == (audience, recipient)]


def _team_rungs(team: Team, routes: Sequence[Route]) -> Iterator[list[Route]]:
    """The team's shared routes go with its first member. A member without a route is passed over."""
    members = [own for member in team.members if (own := _of(routes, "member", member))]
    if first := [*_of(routes, "team", team.name), *(members[0] if members else [])]:
        yield first
    yield from members[1:]


def _follow_ups(alert: Alert, routes: Sequence[Route], queued: Collection[Page]) -> Iterator[Page]:
    """Whoever was paged learns that they can stand down."""
    channels = {route.name: route.channel for route in routes}
    for page in queued:
        is_over = alert.status == "resolved" or page.round < alert.round
        if page.event == "trigger" and page.route in channels and (is_over or not alert.awaits_answer):
            event: PageEvent = "resolve" if is_over else "acknowledge"
            if event in _FOLLOW_UPS[channels[page.route]]:
                yield Page(page.route, page.round, event)
