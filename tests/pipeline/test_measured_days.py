"""A week that is built on kept days is the very week that all of the epochs give."""

from dataclasses import astuple
from functools import partial
from zoneinfo import ZoneInfo

import numpy as np
import pytest
from more_itertools import consume
from sqlalchemy import func, select

from moodwatch.epochs import COLUMN, Epochs
from moodwatch.events import Episode, EpochBlock, Known, Profile, ZoneChange
from moodwatch.features import REACH_US, History, NeededInputs, WeekBuilder, day_span_us, days_reaching
from moodwatch.models import Detector
from moodwatch.pipeline import Rules, export_patient, rewind, take_in, weeks
from moodwatch.pipeline.stages import Turn, run_stages
from moodwatch.pipeline.weeks import DueWeek
from moodwatch.simulation import simulate_patient
from moodwatch.store import reading, schema
from moodwatch.store.data import (
    SCORER,
    KeptDays,
    Progress,
    measured_days,
    read_epochs,
    read_records,
    write_epochs,
    write_progress,
)
from moodwatch.store.erasure import erase_patient
from moodwatch.times import (
    DAY_US,
    EPOCH_US,
    HOUR_US,
    MAX_TIME_US,
    fixed_zone,
    from_us,
)

RULES = Rules("import")  # in which a failure is raised
HOME = ZoneInfo("Europe/Oslo")
WORN = simulate_patient(seed=3, index=0, weeks=12).epochs
START_US = int(WORN.start_us[0])


class Clinic:
    """One patient with a wristband. Each week that the scorer builds is compared with a fresh one."""

    def __init__(self, store, monkeypatch, seed=0):
        self.store, self.rng = store, np.random.default_rng(seed)
        self.now_us = self.worn_until_us = START_US
        self.scores = self.epochs_read = 0
        self.while_drafting = []
        monkeypatch.setattr(weeks, "read_epochs", self.read_epochs)
        monkeypatch.setattr(weeks, "DueWeek", self.check)
        self.send(Profile(patient_id="p1", timezone=HOME.key))
        self.live(25)

    def read_epochs(self, *arguments):
        found = read_epochs(*arguments)
        self.epochs_read += len(found[0])
        while self.while_drafting:
            self.while_drafting.pop()()
        return found

    def check(self, week, *rest):
        np.testing.assert_equal(contents(week), contents(WeekBuilder(self.all).week_at(week.time_us)))
        self.scores += 1
        return DueWeek(week, *rest)

    def live(self, days=1):
        """Brings the new epochs but for a few hours, and scores what falls due."""
        self.now_us += days * DAY_US
        is_new = (WORN.start_us >= self.worn_until_us) & (WORN.start_us < self.now_us)
        is_new &= WORN.start_us // (4 * HOUR_US) % 11 > 0
        new = Epochs(WORN.start_us[is_new], WORN.values[is_new])
        if len(new):
            self.send(EpochBlock.pack("p1", new, new.start_us + EPOCH_US), self.worn_until_us)
            self.worn_until_us = self.now_us
        with reading(self.store) as db:
            self.all = History("p1", read_records(db, "p1", MAX_TIME_US), *read_epochs(db, "p1"))
        turn = Turn(RULES, Detector(), self.now_us)
        consume(run_stages(turn, partial(reading, self.store), self.store.begin))

    def reset_clock(self, days):
        self.now_us -= days * DAY_US
        with self.store.begin() as db:
            write_progress(db, SCORER, 0, Progress(through_us=self.now_us))
            rewind(db, self.now_us)

    def send(self, event, known_at_us=None):
        with self.store.begin() as db:
            take_in(db, [Known(event, known_at_us or self.soon_us())], RULES)

    def soon_us(self):
        return self.now_us + int(self.rng.integers(1, 3 * DAY_US))

    def earlier_us(self):
        return int(self.rng.integers(START_US, self.now_us - 3 * DAY_US)) // EPOCH_US * EPOCH_US

    def other_epochs(self, known_at_us=None):
        """Some hours that are new, or new versions. Without a time, they are known as they end."""
        start_us = self.earlier_us()
        epochs = WORN.on_grid(start_us, start_us + 5 * HOUR_US)
        epochs.values[:, COLUMN["activity"]] = self.rng.uniform(0, 200, len(epochs))
        times_us = np.full(len(epochs), known_at_us) if known_at_us else epochs.start_us + EPOCH_US + 1
        return EpochBlock.pack("p1", epochs, times_us)

    def usable_at(self, time_us):
        with reading(self.store) as db:
            return set(KeptDays(db, "p1", NeededInputs("p1", self.all.records, [time_us]), time_us).usable)

    def count(self, table):
        with reading(self.store) as db:
            return db.scalar(select(func.count()).select_from(table))


def contents(week):
    grids = [grid and grid.values for grid in (week.epochs, *week.onset_epochs)]
    return week.recent, week.is_comparable, week.sources, astuple(week.baseline), grids


def late_epochs(clinic):
    known_at_us = clinic.soon_us()
    clinic.send(clinic.other_epochs(known_at_us), known_at_us)


def an_import(clinic):
    clinic.send(clinic.other_epochs())


def a_cleaner_that_writes_meanwhile(clinic):
    def write():
        with clinic.store.begin() as db:
            write_epochs(db, [clinic.other_epochs(clinic.now_us + 1)])

    clinic.while_drafting.append(write)
    with clinic.store.begin() as db:
        db.execute(schema.measured_days.delete())  # so that it races with the measuring of every day


def an_outage(clinic):
    late_epochs(clinic)
    a_journey(clinic)
    clinic.live(4)


def a_journey(clinic):
    offset_s = 1800 * int(clinic.rng.integers(-24, 29))
    clinic.send(ZoneChange(patient_id="p1", time=from_us(clinic.earlier_us()), utc_offset_s=offset_s))


def a_move(clinic):
    clinic.send(Profile(patient_id="p1", timezone=clinic.rng.choice(["Asia/Tokyo", "America/Lima"])))


def an_episode_or_its_correction(clinic):
    start, end = (from_us(time_us) for time_us in clinic.earlier_us() + np.array([0, 2 * DAY_US]))
    clinic.send(Episode(patient_id="p1", episode_id="e1", start=start, end=end, polarity="manic"))


def a_clock_reset(clinic):
    """The days that were kept meanwhile come again, and their epochs are then known at another time."""
    clinic.live(5)
    clinic.reset_clock(5)


MISHAPS = [
    *(late_epochs, an_import, a_cleaner_that_writes_meanwhile, an_outage, a_journey, a_move),
    *(an_episode_or_its_correction, a_clock_reset),
]


@pytest.mark.parametrize("seed", range(2))
def test_kept_days_change_no_week_whatever_happens(any_bench, monkeypatch, seed):
    clinic = Clinic(any_bench.store, monkeypatch, seed)
    for mishap in clinic.rng.permutation(2 * MISHAPS):
        mishap(clinic)
        clinic.live()
        clinic.live()
    assert clinic.scores > 50
    assert clinic.count(schema.measured_days) > 50


@pytest.fixture
def clinic(bench, monkeypatch):
    return Clinic(bench.store, monkeypatch)


def test_a_move_that_is_taken_back_during_an_outage_counts_for_the_scores_in_between(clinic):
    for days, offset_s in ((1, -8 * 3600), (3, from_us(START_US).astimezone(HOME).utcoffset().seconds)):
        move = ZoneChange(patient_id="p1", time=from_us(START_US), utc_offset_s=offset_s)
        clinic.send(move, clinic.now_us + days * DAY_US)
    clinic.live(5)


def test_a_clock_reset_puts_out_of_date_the_days_whose_epochs_it_brings_forward(clinic):
    clinic.send(clinic.other_epochs(clinic.now_us + HOUR_US))
    clinic.live()
    then_us = clinic.now_us
    before = clinic.usable_at(then_us)
    clinic.reset_clock(1)
    assert set() < clinic.usable_at(then_us) < before


def test_a_day_is_not_used_before_the_time_at_which_it_was_measured(clinic):
    assert clinic.usable_at(clinic.now_us)
    assert not clinic.usable_at(clinic.now_us - 2 * DAY_US)


@pytest.mark.parametrize("offset_h", [-12, 14])
def test_a_days_reach_holds_all_that_it_depends_on_in_any_zone(offset_h):
    day = from_us(START_US).date()
    start_us, end_us = day_span_us(day, fixed_zone(offset_h * 3600))
    for time_us in (start_us - REACH_US, end_us + REACH_US):
        assert day.toordinal() in days_reaching(time_us)


def test_other_code_measures_every_day_afresh_and_once(clinic, monkeypatch):
    def days_read():
        clinic.epochs_read = 0
        clinic.live()
        return clinic.epochs_read * EPOCH_US / DAY_US

    assert days_read() < 8
    monkeypatch.setattr(measured_days, "CODE_FINGERPRINT", "another")
    assert days_read() > 20
    assert days_read() < 8


def test_exports_leave_them_out_and_erasure_removes_them(clinic, tmp_path):
    tables = schema.measured_days, schema.epoch_writes
    assert all(map(clinic.count, tables))
    with clinic.store.begin() as db:
        export_patient(db, "p1", tmp_path / "out")
        erase_patient(db, "p1", clinic.now_us)
    assert not {file.stem for file in (tmp_path / "out").rglob("*")} & {table.name for table in tables}
    assert not any(map(clinic.count, tables))
