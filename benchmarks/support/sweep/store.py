"""The operator's commands on an embedded store, and the embedded runner's own work."""

import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from sqlalchemy import func, select

from moodwatch.events import SelfReport
from moodwatch.models import Detector
from moodwatch.pipeline import Rules, stored_patients
from moodwatch.store import open_embedded, reading, wakeups
from moodwatch.store.data import list_rejections
from moodwatch.times import DAY_US, HOUR_US, MINUTE_US, from_us, wall_clock_us
from moodwatch_services.demo import BUNDLE
from moodwatch_streams.embedded import EmbeddedRunner
from support.sweep.timing import MOODWATCH, SIZES, Size, Timing, time_call, time_command

_SEED = 7121
_WEEKS = 10  # a score reads no further back, except during an episode
_PATIENTS = {"small": 2, "usual": 15, "tenfold": 150}
_WRISTBANDS = {"small": 1, "usual": 2, "tenfold": 20}
_ROWS = {"small": 10, "usual": 1000, "tenfold": 10_000}


def run(scratch: Path) -> Iterator[Timing]:
    yield time_command("init, the first time", "small", "a new store", "init", "--data", scratch / "new")
    for size in SIZES:
        for job in (_history, _samples, _roster, _rejected):
            _moodwatch("init", "--data", data := scratch / "job" / "data")
            yield from job(size, data.parent, data)
            shutil.rmtree(data.parent)


def _moodwatch(*arguments: object) -> None:
    subprocess.run([MOODWATCH, *map(str, arguments)], check=True, capture_output=True)


def _command(size: Size, input: str, data: Path, interface: str, *arguments: object) -> Timing:
    return time_command(interface, size, input, *interface.split(), *arguments, "--data", data)


def _history(size: Size, folder: Path, data: Path) -> Iterator[Timing]:
    input, study = f"{_PATIENTS[size]} patients, {_WEEKS} weeks", folder / "study"
    command = partial(_command, size, input, data)
    _moodwatch("simulate", "--out", study, "--patients", _PATIENTS[size], "--weeks", _WEEKS, "--seed", _SEED)
    yield command("publish --import", study)

    store = open_embedded(data)
    with reading(store) as db:
        patient = stored_patients(db)[0]
        now_us = db.scalar(select(func.max(wakeups.c.due_us)).filter_by(cause="score")) + 1 - DAY_US
    runner = EmbeddedRunner(store, Rules("live"), lambda: now_us)

    def noon() -> None:
        nonlocal now_us
        now_us += DAY_US
        assert sum(output.type == "score" for output in runner.advance(Detector())) >= _PATIENTS[size]

    runner.advance(Detector())  # whoever stopped sending early is brought up to the last day
    if size == "small":
        noon()  # a running system has loaded its code
    yield time_call("embedded runner: one noon's scores", size, input, noon, repeats=1)
    store.dispose()

    yield command("export", "--out", folder / "export")
    if size != "usual":
        for line in (
            ("init",),
            *(("gateway add", "phones"), ("gateway assign", "phones", patient), ("gateway list",)),
            *(("gateway unassign", "phones", patient), ("gateway revoke", "phones")),
            *(("team add", "north"), ("team assign", "north", patient), ("team list",)),
            *(("team unassign", patient), ("team remove", "north")),
            *(("model use", BUNDLE), ("model list",), ("patient enroll", "new", "--timezone", "Europe/Oslo")),
            *((f"patient {verb}", patient) for verb in ("show", "pause", "resume", "discharge")),
            *(("patient export", patient, "--out", folder / "one"), ("patient erase", patient, "--yes")),
        ):
            yield command(*line)


def _samples(size: Size, folder: Path, data: Path) -> Iterator[Timing]:
    input, study = f"{_WRISTBANDS[size]} patient-days of E4 samples", folder / "study"
    recipe = "--patients", _WRISTBANDS[size], "--weeks", 1, "--raw-days", 1, "--seed", _SEED
    _moodwatch("simulate", "--out", study, *recipe)
    shutil.rmtree(study / "epochs", ignore_errors=True)  # only an import takes these
    yield _command(size, input, data, "publish --shift", study)
    runner = EmbeddedRunner(store := open_embedded(data), Rules("live"), lambda: wall_clock_us() + HOUR_US)
    yield time_call("embedded runner: a backlog", size, input, partial(runner.advance, Detector()), repeats=1)
    store.dispose()


def _roster(size: Size, folder: Path, data: Path) -> Iterator[Timing]:
    rows = "".join(f"p{number},Europe/Oslo,{1950 + number % 50}\n" for number in range(_ROWS[size]))
    (roster := folder / "patients.csv").write_text(f"patient_id,timezone,birth_year\n{rows}")
    yield _command(size, f"{_ROWS[size]:,} patients", data, "patient enroll --from", roster)


def _rejected(size: Size, folder: Path, data: Path) -> Iterator[Timing]:
    """Self-reports from a phone whose clock was a day ahead, which can be used by now."""
    command = partial(_command, size, f"{_ROWS[size]:,} rejected records", data)
    last_us = wall_clock_us()
    times = (from_us(last_us - number * MINUTE_US // 10) for number in range(_ROWS[size]))
    runner = EmbeddedRunner(store := open_embedded(data), Rules("live"), lambda: last_us - DAY_US)
    runner.submit([SelfReport(patient_id="p1", time=time, mood=50) for time in times])
    with reading(store) as db:
        first = next(list_rejections(db)).rejection_id
    store.dispose()
    yield command("rejected list")
    yield command("rejected save", first, "--out", folder / "saved")
    yield command("rejected drop", first)
    yield command("rejected resend")
