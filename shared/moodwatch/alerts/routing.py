"""Care teams, who is told of an alert, and when the next in line is. Pure, like the policy."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import time, timedelta
from itertools import count
from typing import Annotated, Literal, NamedTuple, Self, get_args
from zoneinfo import ZoneInfo

from pydantic import Field, SecretStr

from moodwatch.errors import MoodwatchError
from moodwatch.events import Alert, AlertKind, Name, StrictModel, ZoneName
from moodwatch.times import MINUTE_US, local_date, local_time_us

_DAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_DAY_RANGE = rf"(?:{'|'.join(_DAYS)})(?:-(?:{'|'.join(_DAYS)}))?"
_CLOCK = r"([01]?\d|2[0-3]):([0-5]\d)"
_HOURS = re.compile(rf"({_DAY_RANGE}(?:, ?{_DAY_RANGE})*) {_CLOCK}-{_CLOCK}")
Channel = Literal["pagerduty", "webhook", "apprise", "fhir"]
Audience = Literal["team", "member", "fallback", "all"]
PageEvent = Literal["trigger", "acknowledge", "resolve"]
DeliveryState = Literal["pending", "sent", "refused", "withdrawn"]
Addressee = tuple[Audience, str | None]  # with the name of the team or the member

FOLLOW_UPS: dict[Channel, tuple[PageEvent, ...]] = {
    "pagerduty": ("acknowledge", "resolve"),
    "webhook": ("acknowledge", "resolve"),
    "apprise": (),  # a message cannot be taken back, and a second one is noise
    "fhir": ("resolve",),
}


class Hours(StrictModel):
    """A shift that does not end after it starts runs into the next day."""

    weekdays: Annotated[tuple[Annotated[int, Field(ge=0, le=6)], ...], Field(min_length=1)]
    start: time
    end: time

    @classmethod
    def parse(cls, text: str) -> Self:
        if not (match := _HOURS.fullmatch(" ".join(text.lower().split()))):
            raise MoodwatchError("working hours must look like 'mon-fri 08:00-17:00', or be 'always'")
        weekdays: set[int] = set()
        for span in match[1].replace(" ", "").split(","):
            first, last = _DAYS.index(span[:3]), _DAYS.index(span[-3:])
            weekdays.update((first + ahead) % 7 for ahead in range((last - first) % 7 + 1))
        start, end = (time(int(match[group]), int(match[group + 1])) for group in (2, 4))
        return cls(weekdays=tuple(sorted(weekdays)), start=start, end=end)

    def __str__(self) -> str:
        return f"{','.join(_DAYS[day] for day in self.weekdays)} {self.start:%H:%M}-{self.end:%H:%M}"

    def shifts_us(self, from_us: int, zone: ZoneInfo) -> Iterator[tuple[int, int]]:
        """What is left of the working time after `from_us`, without end."""
        for day in (local_date(from_us, zone) + timedelta(days=ahead) for ahead in count(-1)):
            end_us = local_time_us(day + timedelta(days=self.end <= self.start), zone, self.end)
            if day.weekday() in self.weekdays and end_us > from_us:
                yield max(from_us, local_time_us(day, zone, self.start)), end_us


class Team(StrictModel):
    name: Name
    members: tuple[Name, ...] = ()  # in the order in which they are paged
    timezone: ZoneName = "UTC"
    hours: Hours | None = None  # None is always
    escalate_after_min: Annotated[int, Field(ge=1, le=7 * 24 * 60)] = 60

    def without(self, names: Collection[str]) -> Self:
        return self.model_copy(update={"members": tuple(one for one in self.members if one not in names)})

    def after_working_us(self, from_us: int, span_us: int = 0) -> int:
        """The first working moment by which the team has worked `span_us` since `from_us`."""
        if self.hours is None:
            return from_us + span_us
        shifts_us = self.hours.shifts_us(from_us, ZoneInfo(self.timezone))
        while True:
            start_us, end_us = next(shifts_us)
            if start_us + span_us < end_us:
                return start_us + span_us
            span_us -= end_us - start_us


class Route(StrictModel):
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

    @property
    def addressee(self) -> Addressee | None:
        return (self.audience, self.recipient) if self.reaches_people else None


class Page(NamedTuple):
    route: str
    round: int
    event: PageEvent


class PageStatus(NamedTuple):
    addressee: Addressee | None  # when it was queued; the route may since have gone, or to somebody else
    state: DeliveryState
    queued_us: int
    has_failed: bool = False


class Plan(NamedTuple):
    pages: list[Page]  # to queue, in place of any earlier one
    withdrawn: list[Page]
    look_again_us: int | None = None
    unrouted: bool = False
    unreached: bool = False  # something went wrong, and nobody who is responsible has had a page since


def plan_pages(
    alert: Alert,
    team: Team | None,
    routes: Sequence[Route],
    queued: Mapping[Page, PageStatus],
    now_us: int,
    *,
    failing: Collection[str] = (),
    was_unreached: bool = False,
) -> Plan:
    """What must be sent besides `queued`, and what must no longer be.

    Whose turn it is follows from the pages so far and from who is responsible now, so it holds through any
    change of teams or routes. `team` has only the members who may be paged. No page that waits on one
    of the `failing` routes holds up the next in line.
    """
    responsible: set[Addressee] = {("all", None), ("fallback", None)}
    if team:
        responsible |= {("team", team.name), *(("member", member) for member in team.members)}
    by_name = {route.name: route for route in routes}
    standing = {page: status for page, status in queued.items() if status.state != "withdrawn"}
    withdrawn = _obsolete(alert, by_name, responsible, standing)
    standing = {page: status for page, status in standing.items() if page not in withdrawn}
    pages = [page for page in _follow_ups(alert, by_name, queued, standing) if page not in standing]
    if not alert.pages or alert.status == "resolved":
        return Plan(pages, withdrawn)

    routes = [route for route in routes if alert.kind in route.kinds]
    triggers = {page.route: status for page, status in standing.items() if _is_current(page, alert)}
    untried = [route for route in routes if not _is_tried(route, triggers)]
    pages += [Page(route.name, alert.round, "trigger") for route in untried if not route.reaches_people]
    if not alert.awaits_answer:
        return Plan(pages, withdrawn)

    valid = {name: status for name, status in triggers.items() if status.addressee in responsible}
    told, look_again_us = _escalate(alert, team, routes, untried, valid, failing, now_us)
    pages += [Page(route.name, alert.round, "trigger") for route in told]
    unrouted = not any(route.addressee in responsible for route in routes)
    has_gone_wrong = any(
        status.state != "pending" or status.has_failed or page in withdrawn
        for page, status in queued.items()
        if _is_current(page, alert) and status.addressee
    )
    is_in_doubt = was_unreached or has_gone_wrong or (unrouted and alert.kind == "onset")
    is_reached = any(status.state == "sent" for status in valid.values())
    return Plan(pages, withdrawn, look_again_us, unrouted, is_in_doubt and not is_reached)


def _is_current(page: Page, alert: Alert) -> bool:
    return (page.round, page.event) == (alert.round, "trigger")


def _is_over(page: Page, alert: Alert) -> bool:
    return alert.status == "resolved" or page.round < alert.round


def _is_tried(route: Route, triggers: Mapping[str, PageStatus]) -> bool:
    """A member who has had the page does not get it again on a new route."""
    if route.name in triggers and triggers[route.name].addressee == route.addressee:
        return True
    reached = (status.addressee for status in triggers.values() if status.state == "sent")
    return route.audience == "member" and route.addressee in reached


def _escalate(
    alert: Alert,
    team: Team | None,
    routes: Sequence[Route],
    untried: Sequence[Route],
    triggers: Mapping[str, PageStatus],
    failing: Collection[str],
    now_us: int,
) -> tuple[list[Route], int | None]:
    """The routes whose turn has come, and when the next one's will."""
    told, fallback = _of(untried, "all"), _of(untried, "fallback")
    if team is None:
        return told + fallback, None
    rungs = list(_team_rungs(team, routes))
    if rungs and (opens_us := team.after_working_us(now_us)) > now_us:
        told += fallback if alert.is_urgent else []
        if not alert.is_emergency:
            return told, opens_us
    if alert.is_emergency:
        team = team.model_copy(update={"hours": None})

    own = {name: one for name, one in triggers.items() if one.addressee and one.addressee[1]}
    has_arrived = any(one.state == "sent" for one in own.values())
    awaited = [one for name, one in own.items() if one.state != "refused" and name not in failing]

    def page(rung: Sequence[Route]) -> None:
        told.extend(rung)
        awaited.extend(PageStatus(route.addressee, "pending", now_us) for route in rung)

    def waiting() -> list[list[Route]]:
        left = ([one for one in rung if one in untried and one not in told] for rung in (*rungs, fallback))
        return [rung for rung in left if rung]

    if rungs:
        page([one for one in rungs[0] if one in untried and (one.audience == "team" or not has_arrived)])
    if waiting() and _next_turn_us(team, awaited) <= now_us:
        page(waiting()[0])
    return told, _next_turn_us(team, awaited) if waiting() else None


def _next_turn_us(team: Team, awaited: Sequence[PageStatus]) -> int:
    """Each member gets the whole wait. A shared route that is added later does not prolong it."""
    if not awaited:
        return 0
    members_us = [one.queued_us for one in awaited if one.addressee and one.addressee[0] == "member"]
    since_us = max(members_us) if members_us else min(one.queued_us for one in awaited)
    return team.after_working_us(since_us, team.escalate_after_min * MINUTE_US)


def _of(routes: Sequence[Route], audience: Audience, recipient: str | None = None) -> list[Route]:
    return [route for route in routes if route.addressee == (audience, recipient)]


def _team_rungs(team: Team, routes: Sequence[Route]) -> Iterator[list[Route]]:
    """The team's shared routes go with its first member. A member without a route is passed over."""
    members = [own for member in team.members if (own := _of(routes, "member", member))]
    if first := [*_of(routes, "team", team.name), *(members[0] if members else [])]:
        yield first
    yield from members[1:]


def _obsolete(
    alert: Alert,
    routes: Mapping[str, Route],
    responsible: Collection[Addressee],
    standing: Mapping[Page, PageStatus],
) -> list[Page]:
    """Unsent pages that are for the wrong person, were refused and are needless now, or follow such a one."""

    def is_wanted(trigger: Page) -> bool:
        status, route = standing.get(trigger), routes.get(trigger.route)
        if status is None or route is None:
            return False
        if status.state == "sent":
            return True
        is_answered = _is_over(trigger, alert) or (route.reaches_people and not alert.awaits_answer)
        is_theirs = route.addressee in responsible or not route.reaches_people
        is_same_route = status.addressee == route.addressee and alert.kind in route.kinds
        return is_theirs and is_same_route and not (status.state == "refused" and is_answered)

    return [
        page
        for page, status in standing.items()
        if status.state != "sent"
        and (status.addressee or page.event == "trigger")
        and not is_wanted(page._replace(event="trigger"))
    ]


def _follow_ups(
    alert: Alert, routes: Mapping[str, Route], queued: Collection[Page], standing: Collection[Page]
) -> Iterator[Page]:
    """Whoever was paged learns that they can stand down.

    The health record is sent the whole alert each time, so it can use the end without having had the start.
    """
    for page in queued:
        route, is_over = routes.get(page.route), _is_over(page, alert)
        if page.event == "trigger" and route and (is_over or not alert.awaits_answer):
            event: PageEvent = "resolve" if is_over else "acknowledge"
            if event in FOLLOW_UPS[route.channel] and (page in standing or not route.reaches_people):
                yield page._replace(event=event)
