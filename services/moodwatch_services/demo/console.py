"""The console on the demo's store, with a few more simulated patients whose alerts are waiting."""

import asyncio
import socket
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from sqlalchemy import Engine

from moodwatch.alerts import Team
from moodwatch.events import Input, Known, Profile
from moodwatch.features import History, WeekBuilder
from moodwatch.models import Scorer
from moodwatch.pipeline import run_history
from moodwatch.store.access import Account, add_account, issue_link
from moodwatch.store.care import assign_team, save_team
from moodwatch.times import DAY_US, wall_clock_us
from moodwatch_services.console import Site, create_console, open_access_store
from moodwatch_services.demo.streaming import IMPORT, LIVE, Story, history_until, simulate
from moodwatch_services.listening import serve_http
from moodwatch_services.server import run_embedded, run_until_stopped
from moodwatch_services.settings import HttpSettings
from moodwatch_streams.embedded import EmbeddedRunner
from moodwatch_streams.settings import Settings

_ACCOUNT = "demo"
_TEAM = Team(name="Demo clinic", members=(_ACCOUNT,))
_CANDIDATES = 80
_WANTED = {"onset": 2, "review": 1, "silent": 1}
_SILENCE_US = 4 * DAY_US


class DemoConsole:
    """Its clock runs on from the story's end. It has no route and no pager, so nobody is paged."""

    def __init__(self, story: Story, model: Scorer, store: Engine, folder: Path) -> None:
        others = _others(story, model)
        with store.begin() as db:
            for history in others:
                # The last day is left to the live runner, so that their alerts are live too.
                run_history(db, history, story.end_us - DAY_US, model, IMPORT)
            save_team(db, _TEAM)
            patient_ids = [*(p.profile.patient_id for p in story.patients), *(h.patient_id for h in others)]
            assign_team(db, _TEAM.name, patient_ids)
        behind_us = wall_clock_us() - story.end_us

        def clock_us() -> int:
            return wall_clock_us() - behind_us

        self._runner, self._model = EmbeddedRunner(store, LIVE, clock_us), model
        self._runner.advance(model)
        access_store = open_access_store(Settings.model_construct(data=folder), store)
        with access_store.begin() as db:
            add_account(db, Account(_ACCOUNT))
        self._site = Site(store, access_store, self._inlet, clock_us=clock_us)
        self.app = create_console(self._site)

    def link(self, url: str) -> str:
        with self._site.access_store.begin() as db:
            token = issue_link(db, _ACCOUNT, wall_clock_us())
        return f"{url}/sign-in?link={token}"

    def serve(self, listener: socket.socket) -> None:
        http = partial(serve_http, HttpSettings.model_construct(), self.app, listener)
        asyncio.run(run_until_stopped(http, partial(run_embedded, self._runner, self._model)))

    async def _inlet(self, events: Sequence[Input]) -> None:
        await asyncio.to_thread(self._runner.submit, events)


def _others(story: Story, model: Scorer) -> list[History]:
    """Patients for each queue, picked by their last score as far as the model gives any."""
    chosen, wanted = list[History](), dict(_WANTED)
    taken = {patient.profile.patient_id for patient in story.patients}
    for patient in map(simulate, range(_CANDIDATES)):
        history = history_until(patient, story.end_us)
        noon_us = LIVE.schedule.first_from_us(story.end_us - DAY_US, patient.profile.zone)
        week = WeekBuilder(history).week_at(noon_us)
        if history.patient_id in taken or week.shortfall or week.current_episode:
            continue
        (prediction,) = model.predict([week])
        is_at_risk = prediction.onset_risk >= model.info.alert_threshold
        queue = "onset" if is_at_risk else "review" if prediction.abstained else "silent"
        if wanted[queue]:
            wanted[queue] -= 1
            wanted["review"] *= not prediction.abstained  # one who is at risk may be up for review too
            history = history_until(patient, story.end_us - _SILENCE_US) if queue == "silent" else history
            chosen.append(_with_preference(history, "confident" if len(chosen) % 2 else "all"))
        if not any(wanted.values()):
            break
    return chosen


def _with_preference(history: History, preference: str) -> History:
    records = [
        Known(known.event.model_copy(update={"preference": preference}), known.known_at_us)
        if isinstance(known.event, Profile)
        else known
        for known in history.records
    ]
    return replace(history, records=records)
