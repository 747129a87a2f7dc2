"""A store with routes and alerts, and pagers that run in threads of this process."""

import asyncio
import threading
from contextlib import contextmanager, suppress

from moodwatch.alerts import Route
from moodwatch.events import Action
from moodwatch.pipeline.alerting import act, raise_alerts
from moodwatch.store.care import read_deliveries, save_route
from moodwatch.store.data import read_alerts
from moodwatch.times import from_us, wall_clock_us
from moodwatch_services.pager import PagerSettings, check_route, new_signing_secret, run_pager
from moodwatch_services.pager.deliveries import claim, settle
from moodwatch_services.pager.messages import Reply
from moodwatch_streams.metrics import StoreCollector
from tests.servers.processes import wait_for
from tests.timelines import score

PATIENT = "MRN-4711"
NOWHERE = "http://127.0.0.1:1"  # for tests that claim and settle, and send nothing
CONSOLE = "https://console.example"
SECRETS = {"pagerduty": "R" * 32, "webhook": new_signing_secret()}


class Site:
    def __init__(self, store):
        self.store = store

    def run(self, work, *arguments):
        with self.store.begin() as db:
            return work(db, *arguments)

    def route(self, name, channel, url, **fields):
        defaults = {"audience": "all", "secret": SECRETS.get(channel), "internal": True}
        check_route(route := Route(name=name, channel=channel, address=url, **defaults | fields))
        self.run(save_route, route)
        return route

    def score(self, day, risk, patient_ids=(PATIENT,), **fields):
        batch = [score(day, risk, patient_id=one, **{"live": True} | fields) for one in patient_ids]
        return self.run(raise_alerts, batch)

    def act(self, what, **fields):
        named = {"patient_id": PATIENT, "alert_id": self.alert.alert_id, "by": "ana"}
        return self.run(act, Action(time=from_us(wall_clock_us()), act=what, **named | fields))

    @property
    def alert(self):
        return self.run(read_alerts, PATIENT)[-1]

    @property
    def deliveries(self):
        return self.run(read_deliveries, PATIENT)

    def metric(self, name):
        samples = (sample for family in StoreCollector(self.store).collect() for sample in family.samples)
        return sum(sample.value for sample in samples if sample.name == f"moodwatch_{name}")

    def turn(self, now_us, reply=Reply("sent"), **by_route):  # noqa: B008
        """One turn of a pager at a time of the test's choosing. Unless named, a route gives `reply`."""
        batches = claim(self.store, PagerSettings(), (), now_us)
        for batch in batches:
            batch.replies.update(
                dict.fromkeys(range(len(batch.messages)), by_route.get(batch.route.name, reply))
            )
        settle(self.store, batches, now_us)
        return [(batch.route.name, message.event) for batch in batches for message in batch.messages]

    def wait_for(self, condition):
        return wait_for(condition, "the pager", timeout_s=60, pause_s=0.05)

    @contextmanager
    def pager(self, **settings):
        loop = asyncio.new_event_loop()
        task = loop.create_task(run_pager(PagerSettings(console_url=CONSOLE, **settings), self.store))
        thread = threading.Thread(target=loop.run_until_complete, args=[asyncio.wait([task])])
        thread.start()
        try:
            yield
        finally:
            loop.call_soon_threadsafe(task.cancel)
            thread.join()
            loop.close()
            with suppress(asyncio.CancelledError):
                task.result()
