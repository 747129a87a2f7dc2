"""The three queues, the list of patients, and whatever keeps alerts from being made or delivered."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Generic, TypeVar

from sqlalchemy import Connection

from moodwatch.events import Alert, AlertKind
from moodwatch.store import oldest_due_score_us
from moodwatch.store.access import Account
from moodwatch.store.care import (
    ChannelHealth,
    channel_health,
    count_open,
    earliest_escalation_us,
    list_routes,
    list_teams,
    open_alerts,
    pseudonyms_of,
    standings,
    teams_of,
    unreached_alerts,
    unrouted_alerts,
)
from moodwatch.store.data import Standing, read_standings, simulated_among
from moodwatch.times import MINUTE_US, in_words
from moodwatch_streams.stoppages import LONG_WAIT_US, stalled_roles, stalled_worker, system_faults

_PAGER_PATIENCE_US = 2 * MINUTE_US
ROWS_PER_PAGE = 50
Teams = Collection[str] | None  # None is every patient
RowT = TypeVar("RowT")


def read_stoppages(db: Connection, now_us: int) -> list[str]:
    """In words. They come from the roles' marks, so they show even if only the console is alive."""
    stoppages = []
    if role := stalled_worker(db, now_us):
        stoppages.append(f"the {role} has stopped or is behind, so alerts may be missing")
    if late_us := scores_late_since_us(db, now_us):
        stoppages.append(
            f"scoring is behind: a score was due {in_words(now_us - late_us)} ago, so alerts may be missing"
        )
    if pager_is_stalled(db, now_us):
        stoppages.append("the pager is not running, so nobody is being paged")
    return stoppages + [alert.reasons[0] for alert, _ in system_faults(db)]


def scores_late_since_us(db: Connection, now_us: int) -> int | None:
    due_us = oldest_due_score_us(db)
    return due_us if due_us and due_us < now_us - LONG_WAIT_US else None


def pager_is_stalled(db: Connection, now_us: int) -> bool:
    """A site without routes needs no pager."""
    is_overdue = (earliest_escalation_us(db) or now_us) < now_us - _PAGER_PATIENCE_US
    return bool(list_routes(db)) and (is_overdue or "pager" in stalled_roles(db, now_us))


@dataclass(frozen=True)
class Listed:
    patient_id: str
    team: str | None
    pseudonym: str | None
    simulated: bool
    latest: Standing | None


@dataclass(frozen=True)
class Case:
    patient: Listed
    alert: Alert


@dataclass(frozen=True)
class Slice(Generic[RowT]):
    rows: list[RowT]
    has_more: bool


@dataclass(frozen=True)
class Troubles:
    dead_channels: list[ChannelHealth]
    faulty_channels: list[ChannelHealth]  # that have refused a message, or whose answers are lost
    unreached_alerts: int
    unrouted_alerts: int  # that no route can page anybody about
    unseen_alerts: int  # that no account may see
    scores_late_since_us: int | None
    pager_is_stalled: bool
    stoppages: list[str]  # those two and the like, in words


@dataclass(frozen=True)
class Worklist:
    open: dict[AlertKind, int]  # whatever the search
    queues: dict[AlertKind, Slice[Case]]
    troubles: Troubles


def read_worklist(
    db: Connection,
    teams: Teams,
    accounts: Collection[Account],
    now_us: int,
    search: str,
    only: AlertKind | None,
    page: int,
) -> Worklist:
    counts, queues = count_open(db, teams), {}
    for kind in [only] if only else counts:
        alerts = open_alerts(db, teams, kind, search, ROWS_PER_PAGE + 1, (page - 1) * ROWS_PER_PAGE)
        patients = _listed(db, [alert.patient_id for alert in alerts])
        queues[kind] = _page([Case(*pair) for pair in zip(patients, alerts, strict=True)])
    channels = channels_of(db, teams)
    troubles = Troubles(
        dead_channels=[channel for channel in channels if channel.is_down],
        faulty_channels=[channel for channel in channels if channel.refused or channel.answer_error],
        unreached_alerts=unreached_alerts(db),
        unrouted_alerts=unrouted_alerts(db),
        unseen_alerts=_count_unseen(db, accounts),
        scores_late_since_us=scores_late_since_us(db, now_us),
        pager_is_stalled=pager_is_stalled(db, now_us),
        stoppages=read_stoppages(db, now_us),
    )
    return Worklist(counts, queues, troubles)


def read_patients(db: Connection, teams: Teams, search: str, page: int) -> Slice[Listed]:
    found = standings(db, teams, search, ROWS_PER_PAGE + 1, (page - 1) * ROWS_PER_PAGE)
    return _page(_listed(db, [standing.patient_id for standing in found]))


def channels_of(db: Connection, teams: Teams) -> list[ChannelHealth]:
    """All but those of other teams."""
    return [c for c in channel_health(db) if teams is None or c.team is None or c.team in teams]


def _listed(db: Connection, patient_ids: list[str]) -> list[Listed]:
    teams, pseudonyms = teams_of(db, patient_ids), pseudonyms_of(db, patient_ids)
    simulated, latest = simulated_among(db, patient_ids), read_standings(db, patient_ids)
    return [
        Listed(id_, teams.get(id_), pseudonyms.get(id_), id_ in simulated, latest.get(id_))
        for id_ in patient_ids
    ]


def _page(rows: list[RowT]) -> Slice[RowT]:
    return Slice(rows[:ROWS_PER_PAGE], len(rows) > ROWS_PER_PAGE)


def _count_unseen(db: Connection, accounts: Collection[Account]) -> int:
    active = {account.name: account for account in accounts if not account.disabled}
    if any(account.coordinator for account in active.values()):
        return 0
    watched = [team.name for team in list_teams(db) if active.keys() & team.members]
    return sum(count_open(db, None).values()) - sum(count_open(db, watched).values())
