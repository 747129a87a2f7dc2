"""`serve`, the commands around it, and every endpoint and page: embedded at each size, and deployed at one.

They are asked of a server that runs the gateway and the console alone. On SQLite a writer holds the store's
lock while pages are read.
"""

import hmac
import json
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import count, islice
from pathlib import Path

import httpx
import msgpack

from moodwatch.events import Assessment, DailySummary, SelfReport, ZoneChange, encode
from moodwatch.store.access import Account, Gateway, add_account, assign_patients, issue_token, start_session
from moodwatch.store.care import give_pseudonyms, pseudonyms_of
from moodwatch.store.data import read_alerts, read_scores
from moodwatch.times import DAY_US, SECOND_US, floor_to, from_us, wall_clock_us
from moodwatch_services.console import open_access_store
from moodwatch_services.console.visitors import csrf_token_of
from moodwatch_services.pager.messages import page_id
from support.installation import LocalKafka, LocalTimescale, Receiver, Site, System
from support.sweep import clinic, exports
from support.sweep.timing import SIZES, Size, Timing, time_call, time_command
from support.wristbands import CHUNK_US, Wristbands, patient_of

_PATIENTS = {"small": 60, "usual": 2847, "tenfold": 28_470}
_HISTORY_WEEKS = {"small": 8, "usual": 52, "tenfold": 520}
_EVENTS = {"small": 1, "usual": 50, "tenfold": 500}
_UPLOAD_MINUTES = {"small": 5, "usual": 120, "tenfold": 1200}
_VIEWS_EACH = 10
_PASSWORD = "correct horse battery"


def run(scratch: Path) -> Iterator[Timing]:
    for size in SIZES:
        with System() as system:
            yield from _Sweep(system, size, scratch).run()
    with (
        LocalKafka() as kafka,
        LocalTimescale() as timescale,
        System.deployed(kafka.brokers, timescale.url) as system,
    ):
        yield from _Sweep(system, "usual", scratch).run()


class _Sweep:
    def __init__(self, system: System, size: Size, scratch: Path) -> None:
        self.system, self.size, self.scratch = system, size, scratch
        self.is_deployed = system.settings.is_deployed
        self.mode, self.cohort = ", deployed" * self.is_deployed, f"{_PATIENTS[size]:,} patients"
        self.access_store = open_access_store(system.settings, system.store)
        with system.store.begin() as db:
            self.veteran = clinic.import_patient(db, 2, _HISTORY_WEEKS[size])
            self.opened = clinic.fill(db, _PATIENTS[size])
        with self.access_store.begin() as db:
            add_account(db, Account("coordinator", coordinator=True))
            add_account(db, Account("clinician"))
            clinic.add_audit_entries(db, _PATIENTS[size], _VIEWS_EACH)

    def run(self) -> Iterator[Timing]:
        with Receiver() as receiver:
            Site(self.system.store).route("on-call", "webhook", receiver.url, audience="fallback")
            if self.size != "usual" or self.is_deployed:
                yield self._start("serve")
                yield self._doctor()
                self.system.kill_all()
            if self.size != "usual":
                yield from self._commands(receiver.url)
        yield self._command("audit", input=f"{_VIEWS_EACH * _PATIENTS[self.size]:,} entries")
        self.system.read(clinic.add_training_reference)
        yield self._start("serve gateway console")
        with nullcontext() if self.is_deployed else self.system.store.begin():
            yield from self._pages()
        yield from self._forms()
        yield from self._signing_in()
        yield from self._gateway()
        yield self._answer_from_pagerduty()

    def _start(self, line: str) -> Timing:
        started_s, server = time.perf_counter(), self.system.serve(*line.split()[1:], wait=False)
        while "listening on" not in self.system.log:
            assert server.poll() is None, self.system.log
            time.sleep(0.02)
        httpx.get(f"{self.system.url}/healthz", verify=False, timeout=60).raise_for_status()
        wall_s, memory_mb = time.perf_counter() - started_s, server.memory_info().rss / 1e6
        (self.system.folder / "log").write_text("")
        return Timing(f"{line}, until it answers{self.mode}", self.size, self.cohort, wall_s, memory_mb)

    def _doctor(self) -> Timing:
        self.system.wait_for(lambda: self.system.run("doctor", check=False).returncode == 0, "a healthy site")
        return self._command("doctor")

    def _command(self, interface: str, *arguments: object, input: str = "", stdin: str = "") -> Timing:
        line, env = (*interface.split(), *arguments), self.system.environment()
        return time_command(
            interface + self.mode, self.size, input or self.cohort, *line, env=env, stdin=stdin
        )

    def _commands(self, url: str) -> Iterator[Timing]:
        yield self._command("route add", "ward", "webhook", "--all", "--internal", "--url", url)
        yield from (self._command(f"route {verb}", "ward") for verb in ("test", "retry", "remove"))
        yield from (self._command(f"account {verb}", "new") for verb in ("add", "reset", "disable"))
        yield self._command("account password", "new", stdin=_PASSWORD)
        yield self._command("account role", "new", "--coordinator")
        yield from (self._command(f"{noun} list") for noun in ("route", "account"))

    def _client(self, account: str) -> httpx.Client:
        with self.access_store.begin() as db:
            token = start_session(db, account, wall_clock_us())
        login = {"cookies": {"moodwatch": token}, "headers": {"X-CSRF-Token": csrf_token_of(token)}}
        return httpx.Client(base_url=self.system.url, timeout=120, **login)

    def _time(
        self, interface: str, ask: Callable[[], httpx.Response], input: str = "", repeats: int = 5
    ) -> Timing:
        def checked() -> None:
            answer = ask()
            if answer.is_error or b'"rejected":[{' in answer.content:
                raise RuntimeError(f"{interface} answered {answer.status_code}: {answer.text[:3000]}")

        return time_call(interface + self.mode, self.size, input or self.cohort, checked, repeats)

    def _pages(self) -> Iterator[Timing]:
        everyone, own = self._client("coordinator"), self._client("clinician")
        patient = f"/patient?id={self.opened[0]}"
        yield self._time("GET /patient, a server's first page", partial(own.get, patient), repeats=1)
        for path in ("/", "/?q=12", "/patients", "/programme"):
            yield self._time(f"GET {path}", partial(everyone.get, path))
        for path in ("/api/worklist", "/api/patients", "/api/programme"):
            yield self._time(f"GET {path}", partial(everyone.get, path))
        for path in ("/", "/patients", "/programme"):
            yield self._time(f"GET {path}, for one team in 12", partial(own.get, path))
        history = f"{self.cohort}, {_HISTORY_WEEKS[self.size]} weeks of this one"
        for path, query in (("/patient", ""), ("/patient", "&days=36500"), ("/api/patient", "")):
            ask = partial(everyone.get, f"{path}?id={self.veteran}{query}")
            yield self._time(f"GET {path}{', all time' if query else ''}", ask, history)
        for path in (
            "/sign-in",
            "/password",
            "/api/session",
            "/static/console.css",
            "/healthz",
            "/openapi.json",
        ):
            yield self._time(f"GET {path}", partial(own.get, path))

    def _forms(self) -> Iterator[Timing]:
        """Each is sent for two patients as a form, and for three through the API."""
        client, read = self._client("clinician"), self.system.read
        read(give_pseudonyms, self.opened)
        pseudonym = read(pseudonyms_of, self.opened)[self.opened[0]]
        yield self._time("GET /p/PSEUDONYM", partial(client.get, f"/p/{pseudonym}"))
        forms: dict[str, list[tuple[str, dict[str, str]]]] = {}
        for patient_id in self.opened:
            alert = next(a for a in reversed(read(read_alerts, patient_id)) if a.kind == "onset" and a.live)
            named, note = {"alert_id": alert.alert_id}, {"note": "Spoke to her sister; she sleeps again."}
            scored = {"score_time": read(read_scores, patient_id)[-1].time.isoformat()}
            for act, fields in {
                "acknowledge": named,
                "snooze": named | note,
                "resolve": named | {"outcome": "care_adjusted"},
                "override": scored | note | {"verdict": "not_at_risk"},
                "episode": {"polarity": "manic", "start": "2001-01-01", "end": "2001-02-01"},
            }.items():
                forms.setdefault(act, []).append((patient_id, fields))
        for act, filled in forms.items():
            for prefix, body, share in (("", "data", filled[:2]), ("/api", "json", filled[2:])):
                path = f"{prefix}/patient/{act}"
                answers = (client.post(path, params={"id": one}, **{body: fields}) for one, fields in share)
                yield self._time(f"POST {path}", answers.__next__, repeats=len(share))

    def _signing_in(self) -> Iterator[Timing]:
        client, login = self._client("clinician"), {"name": "clinician", "password": _PASSWORD}
        chosen = {"new": _PASSWORD, "again": _PASSWORD}
        yield self._time("POST /password", partial(client.post, "/password", data=chosen), repeats=1)
        client.cookies.clear()
        yield self._time("POST /sign-in", partial(client.post, "/sign-in", data=login))
        yield self._time("POST /api/sign-in", partial(client.post, "/api/sign-in", json=login))
        for path in ("/sign-out", "/api/sign-out"):
            yield self._time(f"POST {path}", partial(self._client("clinician").post, path), repeats=1)

    def _gateway(self) -> Iterator[Timing]:
        senders = [patient_of(band) for band in range(_EVENTS[self.size])]
        token = self.system.read(issue_token, Gateway("hub", clinical=True))
        self.system.read(assign_patients, "hub", senders)
        client = httpx.Client(
            base_url=self.system.url, headers={"Authorization": f"Bearer {token}"}, timeout=120
        )

        def post(path: str, media_type: str, bodies: list[bytes], input: str) -> Timing:
            answers = (client.post(path, content=b, headers={"Content-Type": media_type}) for b in bodies)
            return self._time(f"POST {path.partition('?')[0]}", answers.__next__, input, len(bodies))

        bands, times_us = Wristbands(), count(floor_to(wall_clock_us() - DAY_US, CHUNK_US), CHUNK_US)
        makers: dict[str, Callable[[int, int], bytes]] = {
            "chunks": bands.message,
            "self-reports": partial(_record, SelfReport, mood=50),
            "zone-changes": partial(_record, ZoneChange, utc_offset_s=3600),
            "clinical-events": partial(_record, Assessment, ymrs=12),
            "daily-summaries": _daily_summary,
        }
        for name, make in makers.items():
            header = msgpack.Packer().pack_array_header(len(senders))
            batches = ([make(band, us) for band in range(len(senders))] for us in islice(times_us, 5))
            bodies = [header + b"".join(batch) for batch in batches]
            yield post(f"/v1/{name}", "application/msgpack", bodies, f"{len(senders)} events, {self.cohort}")

        minutes = _UPLOAD_MINUTES[self.size]
        folder = exports.write_e4(self.scratch / f"{self.size}{self.mode}", minutes)
        yesterday_s = str((wall_clock_us() - DAY_US) // SECOND_US).encode()
        for file in folder.iterdir():
            file.write_bytes(file.read_bytes().replace(str(exports.START_S).encode(), yesterday_s, 3))
        bodies = [exports.zipped(folder).read_bytes()]
        yield post(
            f"/v1/recordings?patient_id={senders[0]}", "application/zip", bodies, f"{minutes} minutes of E4"
        )

    def _answer_from_pagerduty(self) -> Timing:
        """About a page that is not on record, which is looked up under the write lock like any other."""
        site = Site(self.system.store)
        site.route("duty", "pagerduty", self.system.url, audience="fallback", answer_secret=_PASSWORD)
        event = {"event_type": "incident.acknowledged", "agent": {"type": "user_reference"}}
        body = json.dumps({"event": event | {"data": {"incident_key": page_id("0" * 24, 1)}}}).encode()
        signed = {"X-PagerDuty-Signature": f"v1={hmac.new(_PASSWORD.encode(), body, 'sha256').hexdigest()}"}
        ask = partial(self._client("clinician").post, "/v1/pagerduty/duty", content=body, headers=signed)
        return self._time("POST /v1/pagerduty/ROUTE", ask)


def _record(kind: Callable[..., SelfReport], band: int, time_us: int, **fields: int) -> bytes:
    return encode(kind(patient_id=patient_of(band), time=from_us(time_us), **fields))


def _daily_summary(band: int, time_us: int) -> bytes:
    steps = time_us // CHUNK_US % 20_000  # so that none is a repeat
    return encode(DailySummary(patient_id=patient_of(band), date=from_us(time_us).date(), steps=steps))
