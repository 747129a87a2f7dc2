"""A small clinic with a console on a real port: two teams, and a patient who has none."""

import asyncio
import threading
from contextlib import contextmanager
from datetime import timedelta

from moodwatch.alerts import Team
from moodwatch.events import Enrollment, Profile, Score
from moodwatch.pipeline import Rules
from moodwatch.pipeline.alerting import raise_alerts
from moodwatch.store import reading
from moodwatch.store.access import Account, add_account, read_entries, start_session
from moodwatch.store.care import assign_team, save_team
from moodwatch.store.data import write_scores
from moodwatch.times import from_us, wall_clock_us
from moodwatch_services.console import Site, create_console
from moodwatch_services.console.visitors import csrf_token_of
from moodwatch_services.listening import listen, serve_http
from moodwatch_services.settings import HttpSettings
from moodwatch_streams.embedded import EmbeddedRunner
from tests.servers.processes import http_client

MARKUP = '<img src=x onerror=alert(1)> "O\'Neil" &amp; ../?#'


class Clinic:
    def __init__(self, store, access_store, **site):
        self.store, self.access_store = store, access_store
        self.runner = EmbeddedRunner(store, Rules("live"))
        self.site = Site(store, access_store, self._inlet, **site)

    def hire(self):
        with self.store.begin() as db:
            save_team(db, Team(name="north", members=("nora", MARKUP)))
            save_team(db, Team(name="south", members=("sam",)))
        with self.access_store.begin() as db:
            for name in ("nora", "sam", MARKUP):
                add_account(db, Account(name))
            add_account(db, Account("cora", coordinator=True))

    @contextmanager
    def serving(self):
        settings = HttpSettings.model_construct(port=0)
        listener, loop = listen(settings), asyncio.new_event_loop()
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        task = loop.create_task(serve_http(settings, create_console(self.site), listener))
        thread = threading.Thread(target=loop.run_until_complete, args=[task])
        thread.start()
        try:
            yield self
        finally:
            loop.call_soon_threadsafe(task.cancel)
            thread.join()
            loop.close()

    def enroll(self, patient_id, team="north", **profile):
        status = Enrollment(patient_id=patient_id, time=from_us(wall_clock_us()), status="active")
        self.runner.submit([Profile(patient_id=patient_id, **profile), status])
        with self.store.begin() as db:
            assign_team(db, team, [patient_id])

    def score(self, patient_id, days_ago=0.0, **fields):
        """Issues a live score, by default one that raises an onset alert. Returns the alerts that change."""
        usual = {"status": "scored", "onset_risk": 0.3, "risk_scale": "probability", "alert_threshold": 0.1}
        usual |= {"polarity": "manic", "reasons": ("slept 2.0 h less than usual",), "scorer": "test"}
        time = from_us(wall_clock_us()) - timedelta(days=days_ago)
        score = Score(patient_id=patient_id, time=time, live=True, **usual | fields)
        with self.store.begin() as db:
            write_scores(db, [score])
            return raise_alerts(db, [score])

    def at_risk(self, patient_id, team="north", days_ago=0.0, **fields):
        self.enroll(patient_id, team)
        return self.score(patient_id, days_ago, **fields)[0]

    def session(self, name, started_us=None):
        with self.access_store.begin() as db:
            return start_session(db, name, started_us or wall_clock_us())

    def client(self, name=None, token=None):
        client = http_client(base_url=self.url, timeout=30, verify=False)  # loading certificates is slow
        if token := token or (name and self.session(name)):
            client.cookies.set(self.site.cookie_name, token)
            client.headers["X-CSRF-Token"] = csrf_token_of(token)
        return client

    def audited(self, **filters):
        with reading(self.access_store) as db:
            return [(entry.account, entry.action) for entry in read_entries(db, 0, **filters)]

    async def _inlet(self, events):
        await asyncio.to_thread(self.runner.submit, events)
