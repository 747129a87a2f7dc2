"""All that the patient page shows."""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import get_args

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from moodwatch.alerts import Suppression
from moodwatch.events import (
    Action,
    Alert,
    Assessment,
    DailySummary,
    Episode,
    Note,
    Profile,
    Record,
    Score,
    SelfReport,
)
from moodwatch.features import Chart
from moodwatch.pipeline import HeldLimits, read_limits
from moodwatch.privacy import redact
from moodwatch.store import reading
from moodwatch.store.care import Delivery, pseudonyms_of, read_deliveries, require_team, teams_of
from moodwatch.store.data import (
    SNAPSHOT_DAYS,
    Match,
    Snapshot,
    read_alerts,
    read_onsets,
    read_records,
    read_scores,
    read_snapshots,
    read_suppressions,
)
from moodwatch.times import DAY_US, MAX_TIME_US
from moodwatch_services.console.panels import Panel, fill_panels
from moodwatch_services.console.ratings import points_of, version_of
from moodwatch_services.console.wristband import Series, Wristband, daily_series, read_wristband

log = logging.getLogger(__name__)

_EVERY_DAY = {"self_report", "daily_summary"}
_OCCASIONAL = {kind.model_fields["type"].default for kind in get_args(Record)} - _EVERY_DAY
_LATEST_NOTES = 5
_NOTE_CHARACTERS = 4000  # de-identifying takes time in proportion


@dataclass(frozen=True)
class ShownNote:
    time: datetime
    text: str
    is_cut_short: bool


@dataclass(frozen=True)
class Patient:
    """Lists are in order of time."""

    profile: Profile
    status: str
    team: str | None
    team_members: tuple[str, ...]  # but for those whose accounts are disabled
    pseudonym: str | None
    scores: list[Score]
    overrides: list[Action]
    alerts: list[Alert]
    deliveries: list[Delivery]
    suppressions: list[Suppression]
    episodes: list[Episode]
    assumed_ends: dict[str, datetime]  # of the episodes that have no recorded end, but no longer count
    onsets: dict[str, Match]  # by episode
    ratings: list[Assessment]
    rating_versions: dict[datetime, str]  # by each one's time, for correcting it
    limits: HeldLimits | None
    wristband: Wristband | None
    daily: dict[str, Series]
    days_covered: dict[str, int]  # of the last seven, for each other source used in the last four weeks
    notes: list[ShownNote]
    panels: dict[str, Panel]
    is_whole: bool  # else their records and signals could not be read, and only their alerts may be shown


def read_patient(store: Engine, patient_id: str, now_us: int, disabled: Collection[str] = ()) -> Patient:
    """What keeps a patient from being scored must not keep anybody from answering the alert about it."""
    try:
        return _read_patient(store, patient_id, now_us, disabled, is_whole=True)
    except DBAPIError:
        raise
    except Exception:
        log.exception("a patient's page shows only their alerts")
        return _read_patient(store, patient_id, now_us, disabled, is_whole=False)


def _read_patient(
    store: Engine, patient_id: str, now_us: int, disabled: Collection[str], is_whole: bool
) -> Patient:
    with reading(store) as db:
        chart = _read_recent_chart(db, patient_id, now_us) if is_whole else Chart(patient_id, ())
        team = teams_of(db, [patient_id]).get(patient_id)
        snapshot = read_snapshots(db, [patient_id]).get(patient_id, Snapshot())
        # A rating that was entered in error has been emptied.
        ratings = [rating for rating in chart.oldest_first(Assessment) if points_of(rating) or rating.state]
        patient = Patient(
            profile=chart.profile,
            status=chart.status,
            team=team,
            team_members=require_team(db, team).without(disabled).members if team else (),
            pseudonym=pseudonyms_of(db, [patient_id]).get(patient_id),
            scores=read_scores(db, patient_id),
            overrides=[action for action in chart.all_of(Action) if action.act == "override"],
            alerts=read_alerts(db, patient_id),
            deliveries=read_deliveries(db, patient_id),
            suppressions=read_suppressions(db, patient_id),
            episodes=sorted(chart.all_of(Episode), key=lambda episode: episode.start),
            assumed_ends=chart.episode_spans(now_us).assumed_ends(now_us),
            onsets={match.episode_id: match for match in read_onsets(db, patient_id)},
            ratings=ratings,
            rating_versions={rating.time: version_of(rating) for rating in ratings},
            limits=read_limits(db, patient_id, now_us) if is_whole else None,
            wristband=read_wristband(db, chart, snapshot, now_us) if is_whole else None,
            daily=daily_series(chart, snapshot, now_us),
            days_covered=_days_covered(chart, now_us),
            notes=[
                _shown(note)
                for note in sorted(chart.all_of(Note), key=lambda note: note.time)[-_LATEST_NOTES:]
            ],
            panels={},
            is_whole=is_whole,
        )
    patient.panels.update(fill_panels(store, chart, now_us))
    return patient


def _read_recent_chart(db: Connection, patient_id: str, now_us: int) -> Chart:
    """Without the self-reports and daily summaries that are too old to be shown, which are most records."""
    from_us = now_us - (SNAPSHOT_DAYS + 1) * DAY_US
    records = read_records(db, patient_id, MAX_TIME_US, _OCCASIONAL)
    chart = Chart(patient_id, records + read_records(db, patient_id, MAX_TIME_US, _EVERY_DAY, from_us))
    chart.advance(MAX_TIME_US)
    return chart


def _shown(note: Note) -> ShownNote:
    # A store may hold notes from before they were de-identified on arrival. Half a name might slip through.
    is_long = len(note.text) > _NOTE_CHARACTERS
    text = note.text[:_NOTE_CHARACTERS].rpartition(" ")[0] if is_long else note.text
    return ShownNote(note.time, redact(text), is_long)


def _days_covered(chart: Chart, now_us: int) -> dict[str, int]:
    zone, week = chart.profile.zone, chart.week_days(now_us - DAY_US)  # today is still under way
    sources = {
        "self_reports": {report.time.astimezone(zone).date() for report in chart.all_of(SelfReport)},
        "daily_summaries": {summary.date for summary in chart.all_of(DailySummary)},
    }
    return {source: len(days.intersection(week)) for source, days in sources.items() if days}
