"""The pager's durable outbox, which is also the record of who was told what, and when."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, get_args

from sqlalchemy import ColumnElement, Connection, FromClause, case, func, select

from moodwatch.alerts.routing import Audience, Channel, DeliveryState, Page, PageEvent, PageStatus
from moodwatch.store.routes import list_routes
from moodwatch.store.schema.base import unindexed
from moodwatch.store.schema.care import deliveries, pagings, pseudonyms
from moodwatch.store.writes import insert_rows
from moodwatch.times import DAY_US, wall_clock_us

FAILURES_TO_BE_DOWN = 3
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

    @property
    def is_down(self) -> bool:
        """Pages to people are all alike, so a route that has refused one and taken none is set up wrongly."""
        takes_none = self.refused > 0 and self.last_sent_us is None and self.channel != "fhir"
        return self.failures >= FAILURES_TO_BE_DOWN or takes_none


def write_deliveries(db: Connection, batch: Sequence[Delivery]) -> None:
    insert_rows(db, deliveries, batch, "replace")


def read_deliveries(db: Connection, *patient_ids: str) -> list[Delivery]:
    query = select(deliveries).where(deliveries.c.patient_id.in_(patient_ids))
    return [Delivery(*row) for row in db.execute(query.order_by(deliveries.c.queued_us, _turn(deliveries)))]


def routes_with_due_deliveries(db: Connection, now_us: int) -> set[str]:
    query = select(deliveries.c.route).where(deliveries.c.state == "pending", deliveries.c.due_us <= now_us)
    return set(db.scalars(query.distinct()))


def due_deliveries(db: Connection, route: str, now_us: int, limit: int) -> list[Addressed]:
    """New pages first. None overtakes an earlier one about the same alert, or a plan that may withdraw it."""
    earlier = deliveries.alias()
    overtakes = select(earlier.c.route).where(
        *(earlier.c[name] == deliveries.c[name] for name in ("patient_id", "alert_id", "route")),
        unindexed(earlier.c.state) == "pending",
        _turn(earlier) < _turn(deliveries),
    )
    query = (
        select(deliveries, pagings.c.reference, pseudonyms.c.pseudonym)
        .join(
            pagings,
            (pagings.c.patient_id == deliveries.c.patient_id) & (pagings.c.alert_id == deliveries.c.alert_id),
        )
        .join(pseudonyms, pseudonyms.c.patient_id == deliveries.c.patient_id)
        .where(deliveries.c.state == "pending", deliveries.c.route == route, deliveries.c.due_us <= now_us)
        .where(~overtakes.exists(), pagings.c.due_us.is_(None) | (pagings.c.due_us > now_us))
        .order_by(deliveries.c.attempts, deliveries.c.event != "trigger", deliveries.c.queued_us)
        .limit(limit)
    )
    return [Addressed(Delivery(*row[:-2]), *row[-2:]) for row in db.execute(query)]


def channel_health(db: Connection) -> list[ChannelHealth]:
    columns = deliveries.c
    is_recent = columns.due_us > wall_clock_us() - _FOLLOW_UP_SHOWN_US
    query = (
        select(
            columns.route, columns.state, func.count(), func.min(columns.queued_us), func.min(columns.error)
        )
        .where(columns.state.in_(["pending", "refused"]))
        .where((columns.state == "pending") | (columns.event == "trigger") | is_recent)
        .group_by(columns.route, columns.state)
    )
    unsent = {row[:2]: row[2:] for row in db.execute(query)}
    health = []
    for route, condition in list_routes(db):
        waiting, oldest_us, _ = unsent.get((route.name, "pending"), (0, None, None))
        refused, _, refusal = unsent.get((route.name, "refused"), (0, None, None))
        health.append(
            ChannelHealth(
                route=route.name,
                channel=route.channel,
                team=route.recipient if route.audience == "team" else None,
                waiting=waiting,
                refused=refused,
                oldest_waiting_us=oldest_us,
                failures=condition.failures,
                error=condition.error or refusal,
                last_sent_us=condition.last_sent_us,
                refusal=refusal,
                answer_error=condition.answer_error,
            )
        )
    return health


def _turn(table: FromClause) -> ColumnElement[int]:
    events = get_args(PageEvent)
    return table.c.round * len(events) + case(
        dict(zip(events, range(len(events)), strict=True)), value=table.c.event
    )
