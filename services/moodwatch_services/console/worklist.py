"""The three queues, the list of patients, and whatever keeps an alert from reaching anybody."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Generic, TypeVar

from sqlalchemy import Connection

from moodwatch.events import Alert, AlertKind
from moodwatch.store.access import Account
from moodwatch.store.care import (
    ChannelHealth,
    channel_health,
    count_open,
    list_teams,
    open_alerts,
    pseudonyms_of,
    standings,
    teams_of,
    unreached_alerts,
    unrouted_alerts,
)
from moodwatch.store.data import Standing, read_standings, simulated_among
from moodwatch_services.console.stoppages import pager_is_stalled, read_stoppages, scores_late_since_us

ROWS_PER_PAGE = 50
Teams = Collection[str] | None  # None is every patient
RowT = TypeVar("RowT")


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
class Page(Generic[RowT]):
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
    queues: dict[AlertKind, Page[Case]]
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


def read_patients(db: Connection, teams: Teams, search: str, page: int) -> Page[Listed]:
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


def _page(rows: list[RowT]) -> Page[RowT]:
    return Page(rows[:ROWS_PER_PAGE], len(rows) > ROWS_PER_PAGE)


def _count_unseen(db: Connection, accounts: Collection[Account]) -> int:
    active = {account.name: account for account in accounts if not account.disabled}
    if any(account.coordinator for account in active.values()):
        return 0
    watched = [team.name for team in list_teams(db) if active.keys() & team.members]
    return sum(count_open(db, None).values()) - sum(count_open(db, watched).values())
