"""The messages that the pager must send, and so the record of who was told what, and when."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, get_args

from sqlalchemy import ColumnElement, Connection, FromClause, case, func, select

from moodwatch.alerts import Audience, Channel, DeliveryState, Page, PageEvent, PageStatus, Route
from moodwatch.store.care.routes import Condition, list_routes
from moodwatch.store.database import insert_rows
from moodwatch.store.schema import alerts, deliveries, escalations, pseudonyms, unindexed
from moodwatch.times import DAY_US, wall_clock_us

FAILURES_TO_BE_DOWN = 3
DEFERRAL = "the record fails on this message, which is tried again"  # ends the error of such a delivery
# No answer to the alert can clear a refused follow-up, so it would else be a warning for ever.
_FOLLOW_UP_SHOWN_US = 7 * DAY_US


class Delivery(NamedTuple):
    patient_id: str
    alert_id: str
    route: str
    round: int
    event: PageEvent
    member: str | None
    state: DeliveryState
    attempts: int
    queued_us: int
    due_us: int  # of the next attempt; while one is under way, when it counts as lost
    sent_us: int | None = None
    error: str | None = None
    audience: Audience | None = None
    team: str | None = None

    @property
    def key(self) -> tuple[str, str, str, int, PageEvent]:
        return self[:5]

    @property
    def page(self) -> Page:
        return Page(self.route, self.round, self.event)

    @property
    def status(self) -> PageStatus:
        addressee = (self.audience, self.member or self.team) if self.audience else None
        return PageStatus(addressee, self.state, self.queued_us, self.error is not None)


class Addressed(NamedTuple):
    delivery: Delivery
    reference: str
    pseudonym: str


@dataclass(frozen=True)
class ChannelHealth:
    route: str
    channel: Channel
    team: str | None
    waiting: int
    refused: int
    oldest_waiting_us: int | None
    failures: int
    error: str | None
    last_sent_us: int | None
    refusal: str | None  # the reason for one of those refused
    answer_error: str | None
    is_down: bool


class _Unsent(NamedTuple):
    waiting: int = 0
    oldest_waiting_us: int | None = None
    refused: int = 0  # with those that keep being deferred
    refusal: str | None = None
    refused_pages: int = 0
    deferred_patients: int = 0
    last_deferred_us: int | None = None  # when it was queued


def write_deliveries(db: Connection, batch: Sequence[Delivery]) -> None:
    insert_rows(db, deliveries, batch, "replace")


def read_deliveries(db: Connection, *patient_ids: str) -> list[Delivery]:
    query = select(deliveries).where(deliveries.c.patient_id.in_(patient_ids))
    return [Delivery(*row) for row in db.execute(query.order_by(deliveries.c.queued_us, _turn(deliveries)))]


def routes_with_due_deliveries(db: Connection, now_us: int) -> set[str]:
    query = select(deliveries.c.route).where(deliveries.c.state == "pending", deliveries.c.due_us <= now_us)
    return set(db.scalars(query.distinct()))


def due_deliveries(db: Connection, route: str, now_us: int, limit: int) -> list[Addressed]:
    """New pages first, and of those an emergency's.

    None overtakes an earlier one about the same alert, or a plan that may withdraw it.
    """
    is_emergency = select(alerts.c.need).where(
        *(alerts.c[name] == deliveries.c[name] for name in ("patient_id", "alert_id")),
        alerts.c.need < 0,
    )
    earlier = deliveries.alias()
    overtakes = select(earlier.c.route).where(
        *(earlier.c[name] == deliveries.c[name] for name in ("patient_id", "alert_id", "route")),
        unindexed(earlier.c.state) == "pending",
        _turn(earlier) < _turn(deliveries),
    )
    query = (
        select(deliveries, escalations.c.reference, pseudonyms.c.pseudonym)
        .join(
            escalations,
            (escalations.c.patient_id == deliveries.c.patient_id)
            & (escalations.c.alert_id == deliveries.c.alert_id),
        )
        .join(pseudonyms, pseudonyms.c.patient_id == deliveries.c.patient_id)
        .where(deliveries.c.state == "pending", deliveries.c.route == route, deliveries.c.due_us <= now_us)
        .where(~overtakes.exists(), escalations.c.due_us.is_(None) | (escalations.c.due_us > now_us))
        .order_by(
            deliveries.c.attempts,
            ~is_emergency.exists(),
            deliveries.c.event != "trigger",
            deliveries.c.queued_us,
        )
        .limit(limit)
    )
    return [Addressed(Delivery(*row[:-2]), *row[-2:]) for row in db.execute(query)]


def channel_health(db: Connection) -> list[ChannelHealth]:
    columns = deliveries.c
    is_pending, is_page = columns.state == "pending", columns.event == "trigger"
    is_deferred = is_pending & columns.error.endswith(DEFERRAL) & (columns.attempts >= FAILURES_TO_BE_DOWN)
    is_waiting = is_pending & is_deferred.is_not(True)
    is_refused = ~is_pending | is_deferred
    query = (
        select(
            columns.route,
            func.count().filter(is_waiting),
            func.min(columns.queued_us).filter(is_waiting),
            func.count().filter(is_refused),
            func.min(columns.error).filter(is_refused),
            func.count().filter(is_refused & is_page),
            func.count(columns.patient_id.distinct()).filter(is_deferred),
            func.max(columns.queued_us).filter(is_deferred),
        )
        .where(columns.state.in_(["pending", "refused"]))
        .where(is_pending | is_page | (columns.due_us > wall_clock_us() - _FOLLOW_UP_SHOWN_US))
        .group_by(columns.route)
    )
    by_route = {row.route: _Unsent._make(row[1:]) for row in db.execute(query)}
    health = []
    for route, condition in list_routes(db):
        unsent = by_route.get(route.name, _Unsent())
        health.append(
            ChannelHealth(
                route=route.name,
                channel=route.channel,
                team=route.recipient if route.audience == "team" else None,
                waiting=unsent.waiting,
                refused=unsent.refused,
                oldest_waiting_us=unsent.oldest_waiting_us,
                failures=condition.failures,
                error=condition.error or unsent.refusal,
                last_sent_us=condition.last_sent_us,
                refusal=unsent.refusal,
                answer_error=condition.answer_error,
                is_down=_is_down(route, condition, unsent),
            )
        )
    return health


def _is_down(route: Route, condition: Condition, unsent: _Unsent) -> bool:
    if condition.failures >= FAILURES_TO_BE_DOWN:
        return True
    if route.reaches_people:  # pages are all alike, so one that takes none is set up wrongly
        return unsent.refused_pages > 0 and condition.last_sent_us is None
    return unsent.deferred_patients > 1 and (condition.last_sent_us or 0) < (unsent.last_deferred_us or 0)


def _turn(table: FromClause) -> ColumnElement[int]:
    events = get_args(PageEvent)
    return table.c.round * len(events) + case(
        dict(zip(events, range(len(events)), strict=True)), value=table.c.event
    )
