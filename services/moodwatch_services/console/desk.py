"""What one signed-in person may see and do.

Pages and the API reach patients through here and in no other way, so this is where access is decided and
where the audit log is written. Nothing is shown or done before its entry is on disk.
"""

from collections.abc import Mapping
from typing import Annotated, Any

from anyio.from_thread import run as run_in_loop
from fastapi import Depends, HTTPException, Query

from moodwatch.errors import MoodwatchError
from moodwatch.events import SYSTEM, Action, Alert, AlertKind, Episode, is_name
from moodwatch.pipeline import alerting
from moodwatch.store import holds_patient, reading
from moodwatch.store.access import disabled_names, list_accounts
from moodwatch.store.care import list_teams, patient_called, require_team, teams_of
from moodwatch.store.data import read_chart
from moodwatch.times import MINUTE_US, from_us
from moodwatch_services.console.forms import Act, action_from, episode_from
from moodwatch_services.console.patient import Patient, read_patient
from moodwatch_services.console.programme import Programme, read_programme
from moodwatch_services.console.visitors import SignedIn
from moodwatch_services.console.worklist import (
    Listed,
    Slice,
    Teams,
    Worklist,
    read_patients,
    read_stoppages,
    read_worklist,
)

PatientId = Annotated[str, Query(alias="id")]
Search = Annotated[str, Query(alias="q", max_length=128)]
PageNumber = Annotated[int, Query(alias="page", ge=1, le=10_000)]
_REFRESH_AUDIT_US = 10 * MINUTE_US  # an open worklist asks four times a minute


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

    def do(self, act: Act, patient_id: str, fields: Mapping[str, Any]) -> list[Alert] | list[Episode]:
        """Returns what it changed."""
        self._admit(patient_id)
        if patient_id == SYSTEM and act in ("override", "episode"):
            raise MoodwatchError("only a patient has scores and episodes")
        event: Action | Episode
        if act == "episode":
            with reading(self._store) as db:
                event = episode_from(fields, read_chart(db, patient_id), from_us(self.now_us))
            verb = "withdraw" if event.withdrawn else "correct" if fields.get("episode_id") else "record"
            deed = f"{verb} an episode"
        else:
            event = action_from(fields, act, patient_id, self._visitor.account.name, from_us(self.now_us))
            if event.owner and not self._may_follow_up(event.owner, patient_id):
                raise MoodwatchError("whoever follows up a snooze must be in the patient's team")
            if event.owner and event.owner in self._disabled_names():
                raise MoodwatchError("a disabled account cannot follow up a snooze")
            deed = "override a score" if act == "override" else f"{act} alert {event.alert_id}"
        self._visitor.audit(deed, patient_id)
        try:
            if isinstance(event, Episode):
                run_in_loop(self._send, event)
                return [event]
            with self._store.begin() as db:
                return alerting.act(db, event)
        except Exception:
            self._visitor.audit(f"failed to {deed}", patient_id)
            raise

    async def _send(self, episode: Episode) -> None:
        await self._visitor.site.inlet([episode])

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
