"""What one signed-in person may see and do, and the event that each form becomes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Any, Literal

from anyio.from_thread import run as run_in_loop
from fastapi import Depends, HTTPException, Query
from pydantic import Field

from moodwatch.errors import MoodwatchError
from moodwatch.events import (
    LONGEST_SNOOZE,
    SYSTEM,
    Action,
    AlertKind,
    Assessment,
    Direction,
    Episode,
    Event,
    LimitChange,
    LimitName,
    Name,
    Outcome,
    Polarity,
    StrictModel,
    Time,
    is_name,
)
from moodwatch.features import Chart
from moodwatch.pipeline import alerting, change_limit
from moodwatch.privacy import deidentified
from moodwatch.store import holds_patient, reading
from moodwatch.store.access import disabled_names, list_accounts
from moodwatch.store.care import list_teams, patient_called, require_team, teams_of
from moodwatch.store.data import read_chart
from moodwatch.times import EARLIEST_YEAR, MINUTE_US, from_us, to_us
from moodwatch_services.console.patient import Patient, read_patient
from moodwatch_services.console.programme import Programme, read_programme
from moodwatch_services.console.ratings import rating_from
from moodwatch_services.console.visitors import SignedIn
from moodwatch_services.console.wording import day
from moodwatch_services.console.worklist import (
    Listed,
    Slice,
    Teams,
    Worklist,
    read_patients,
    read_stoppages,
    read_worklist,
)

Act = Literal["acknowledge", "snooze", "resolve", "override", "episode", "rating", "limit"]
Day = Annotated[date, Field(gt=date(EARLIEST_YEAR, 1, 1))]
_HOUR = timedelta(hours=1)
PatientId = Annotated[str, Query(alias="id")]
Search = Annotated[str, Query(alias="q", max_length=128)]
PageNumber = Annotated[int, Query(alias="page", ge=1, le=10_000)]
_REFRESH_AUDIT_US = 10 * MINUTE_US  # an open worklist asks four times a minute


class _ActionForm(StrictModel):
    """Who acts, and when, is not for the sender to say."""

    alert_id: Name | None = None
    note: str | None = None
    owner: Name | None = None
    hours: Annotated[int, Field(ge=1, le=LONGEST_SNOOZE // _HOUR)] | None = None
    outcome: Outcome | None = None
    score_time: Time | None = None
    verdict: Literal["not_at_risk", Direction] | None = None


class _EpisodeForm(StrictModel):
    episode_id: Name | None = None  # of one to end or correct
    polarity: Polarity
    start: Day
    end: Day | None = None
    withdrawn: bool = False  # it was entered in error


class _LimitForm(StrictModel):
    limit: LimitName
    change: Literal["set", "off", "reset"]
    value: float | None = None
    note: str
    version: int  # of the limits that were shown


def action_from(fields: Mapping[str, Any], act: Act, patient_id: str, by: str, now: datetime) -> Action:
    form = _ActionForm.checked(fields)
    given = form.model_dump(exclude={"hours"}) | {"act": act, "patient_id": patient_id, "by": by, "time": now}
    if act == "snooze":
        given |= {"until": now + (form.hours or 24) * _HOUR, "owner": form.owner or by}
    if form.verdict not in (None, "not_at_risk"):
        given |= {"verdict": "at_risk", "polarity": form.verdict}
    return Action.checked(given)


def episode_from(fields: Mapping[str, Any], chart: Chart, now: datetime) -> Episode:
    """A correction keeps all that the form does not ask for."""
    zone, others = chart.profile.zone, {episode.episode_id: episode for episode in chart.all_of(Episode)}
    form = _EpisodeForm.checked(fields)
    earlier = others.pop(form.episode_id or "", None)
    if (form.episode_id or form.withdrawn) and not earlier:
        raise MoodwatchError("there is no such episode")
    if earlier and form.withdrawn:
        return earlier.model_copy(update={"withdrawn": True})

    def moment(given: date, wall_time: time, *known: datetime | None) -> datetime:
        """A time that is known for that day wins, so that it stays as it was, or two episodes meet."""
        if given > now.astimezone(zone).date():
            raise MoodwatchError("an episode's dates cannot lie in the future")
        on_that_day = (one for one in known if one and one.astimezone(zone).date() == given)
        return next(on_that_day, min(datetime.combine(given, wall_time, zone), now).astimezone(UTC))

    # From the day's start, so that an alert later on the same day is not taken for a warning.
    start = moment(
        form.start, time.min, earlier.start if earlier else None, *(other.end for other in others.values())
    )
    next_starts = (other.start for other in others.values() if other.start > start)
    end = form.end and moment(form.end, time(23, 59), earlier.end if earlier else None, *next_starts)
    assumed_ends = chart.episode_spans(to_us(now)).assumed_ends(to_us(now))
    for other in () if earlier else others.values():
        other_end = assumed_ends.get(other.episode_id, other.end or now)
        is_same_day = other.start.astimezone(zone).date() == form.start
        if is_same_day or (start < other_end and other.start < (end or now)):
            cause = f"this overlaps the {other.polarity} episode from {day(other.start, zone)}"
            raise MoodwatchError(f"{cause}; end or correct that one first")
    kept = earlier.model_dump() if earlier else {"episode_id": _new_id(start, others)}
    given = {"patient_id": chart.profile.patient_id, "polarity": form.polarity, "start": start, "end": end}
    return Episode.checked(kept | given)


def _limit_change_from(form: _LimitForm, patient_id: str, by: str, now: datetime) -> LimitChange:
    if (form.change == "set") != (form.value is not None):
        raise MoodwatchError("give a value to set a limit, and none to switch it off or reset it")
    setting = {"limit": form.limit, "value": form.value, "off": form.change == "off" or None}
    return LimitChange.checked(setting | {"patient_id": patient_id, "time": now, "by": by, "note": form.note})


def _new_id(start: datetime, taken: Mapping[str, Episode]) -> str:
    """It follows from the start, as in a study, so that sending the form twice records one episode."""
    episode_id = f"{start:%Y-%m-%dT%H:%M:%SZ}"
    while episode_id in taken:  # by an episode whose start has been corrected since
        episode_id += "+"
    return episode_id


class Desk:
    def __init__(self, visitor: SignedIn) -> None:
        self._visitor, self._store = visitor, visitor.site.store
        self.now_us = visitor.site.clock_us()
        self.teams: Teams = None
        if not visitor.account.coordinator:
            with reading(self._store) as db:
                self.teams = [team.name for team in list_teams(db) if visitor.account.name in team.members]

    def worklist(self, search: str, only: AlertKind | None, page: int) -> Worklist:
        self._visitor.audit(
            "viewed the worklist", once_in_us=_REFRESH_AUDIT_US if self._visitor.is_refresh else 0
        )
        with reading(self._visitor.site.access_store) as db:
            accounts = list_accounts(db)
        with reading(self._store) as db:
            return read_worklist(db, self.teams, accounts, self.now_us, search, only, page)

    def stoppages(self) -> list[str]:
        with reading(self._store) as db:
            return read_stoppages(db, self.now_us)

    def patients(self, search: str, page: int) -> Slice[Listed]:
        self._visitor.audit("viewed the list of patients")
        with reading(self._store) as db:
            return read_patients(db, self.teams, search, page)

    def programme(self) -> Programme:
        self._visitor.audit("viewed the programme")
        with reading(self._store) as db:
            return read_programme(db, self.teams, self.now_us)

    def patient(self, patient_id: str) -> Patient:
        self._admit(patient_id)
        self._visitor.audit("viewed", patient_id)
        return read_patient(self._store, patient_id, self.now_us, self._disabled_names())

    def patient_called(self, pseudonym: str) -> str:
        with reading(self._store) as db:
            patient_id = (is_name(pseudonym) and patient_called(db, pseudonym)) or ""
        self._admit(patient_id)
        return patient_id

    def do(self, act: Act, patient_id: str, fields: Mapping[str, Any]) -> list[Event]:
        """Returns what it changed."""
        self._admit(patient_id)
        if patient_id == SYSTEM and act not in ("acknowledge", "snooze", "resolve"):
            raise MoodwatchError("only a patient has scores, episodes, ratings and limits to change here")
        if act == "limit":
            return [self._change_limit(patient_id, fields)]
        if act in ("episode", "rating"):
            return [self._record(act, patient_id, fields)]
        action = action_from(fields, act, patient_id, self._visitor.account.name, from_us(self.now_us))
        if action.owner and not self._may_follow_up(action.owner, patient_id):
            raise MoodwatchError("whoever follows up a snooze must be in the patient's team")
        if action.owner and action.owner in self._disabled_names():
            raise MoodwatchError("a disabled account cannot follow up a snooze")
        deed = "override a score" if act == "override" else f"{act} alert {action.alert_id}"
        with self._audited(deed, patient_id), self._store.begin() as db:
            return [*alerting.act(db, action)]

    def _record(self, act: Act, patient_id: str, fields: Mapping[str, Any]) -> Episode | Assessment:
        with reading(self._store) as db:
            chart = read_chart(db, patient_id)
        record: Episode | Assessment
        if act == "episode":
            record = episode_from(fields, chart, from_us(self.now_us))
            verb = "withdraw" if record.withdrawn else "correct" if fields.get("episode_id") else "record"
            deed = f"{verb} an episode"
        else:
            record = rating_from(fields, chart, from_us(self.now_us))
            deed = "correct a rating" if fields.get("time") else "record a rating"
        with self._audited(deed, patient_id):
            run_in_loop(self._send, record)
        return record

    def _change_limit(self, patient_id: str, fields: Mapping[str, Any]) -> LimitChange:
        form, by = _LimitForm.checked(fields), self._visitor.account.name
        change = deidentified(_limit_change_from(form, patient_id, by, from_us(self.now_us)))
        with self._audited(f"change the limit {change.limit}", patient_id), self._store.begin() as db:
            change_limit(db, change, form.version)
        return change

    @contextmanager
    def _audited(self, deed: str, patient_id: str) -> Iterator[None]:
        self._visitor.audit(deed, patient_id)
        try:
            yield
        except Exception:
            self._visitor.audit(f"failed to {deed}", patient_id)
            raise

    async def _send(self, record: Episode | Assessment) -> None:
        await self._visitor.site.inlet([record])

    def _disabled_names(self) -> set[str]:
        with reading(self._visitor.site.access_store) as db:
            return disabled_names(db)

    def _may_follow_up(self, name: str, patient_id: str) -> bool:
        with reading(self._store) as db:
            team = teams_of(db, [patient_id]).get(patient_id)
            return name == self._visitor.account.name or bool(team and name in require_team(db, team).members)

    def _admit(self, patient_id: str) -> None:
        """Another team's patient gets the same answer as one who does not exist."""
        if patient_id == SYSTEM:
            return
        if is_name(patient_id):
            with reading(self._store) as db:
                if self.teams is None:
                    is_theirs = holds_patient(db, patient_id)
                else:
                    is_theirs = teams_of(db, [patient_id]).get(patient_id) in self.teams
            if is_theirs:
                return
        self._visitor.audit("was refused", patient_id)
        raise HTTPException(404, "there is no such patient in your teams")


AtDesk = Annotated[Desk, Depends()]
