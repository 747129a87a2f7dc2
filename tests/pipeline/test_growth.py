"""No work grows faster than a patient's history, and a score reads only the days that it uses."""

from datetime import UTC, date, datetime
from types import SimpleNamespace

import numpy as np
import pytest

from moodwatch.alerts import credit_onset
from moodwatch.epochs import Epochs
from moodwatch.events import (
    Alert,
    Assessment,
    DailySummary,
    Enrollment,
    Episode,
    EpochBlock,
    Known,
    Medication,
    Note,
    OnsetConfirmed,
    Profile,
    ZoneChange,
)
from moodwatch.features import Timeline, WeekBuilder
from moodwatch.metrics import outcome_of
from moodwatch.models import Detector
from moodwatch.pipeline import Rules, make_next_estimate, take_in, weeks
from moodwatch.pipeline.history import replay_patient
from moodwatch.store import open_scratch
from moodwatch.store.data import latest_estimate, read_epochs, write_epochs, write_onsets
from moodwatch.times import DAY_US, EPOCH_US, MAX_TIME_US
from tests.bench import Bench
from tests.growth import LINEAR, growth
from tests.timelines import at, at_us, episode, history, reports, score


def on(day, kind, **fields):
    return Known(kind(patient_id="p1", **fields), at_us(day))


def brief_episode(day):
    return on(day, Episode, episode_id=str(day), start=at(day), end=at(day), polarity="manic")


# Each gives one of the records that come several times a day.
BUSY = {
    "episodes": brief_episode,
    "open episodes": lambda day: on(day, Episode, episode_id=str(day), start=at(day), polarity="manic"),
    "ratings": lambda day: on(day, Assessment, time=at(day), state="euthymic"),
    "notes": lambda day: on(day, Note, time=at(day), text="seen"),
    "summaries": lambda day: on(day, DailySummary, date=at(day - 1).date(), steps=day),
    "offsets": lambda day: on(day, ZoneChange, time=at(day), utc_offset_s=1800 * round(day % 2)),
}


def busy(record_on, days):
    return history([*reports(range(days)), *(record_on(step / 8) for step in range(8 * days))])


@pytest.mark.parametrize("record_on", BUSY.values(), ids=BUSY)
def test_a_replayed_day_costs_no_more_after_a_long_history(record_on):
    def work_of_a_week(days):
        builder = WeekBuilder(busy(record_on, days))
        builder.week_at(at_us(days - 1))
        return lambda: builder.week_at(at_us(days))

    assert growth(work_of_a_week, 70) < 1.1


def test_rechecks_for_late_data_cost_in_proportion_to_their_number():
    def prepare(days):
        resent = [
            on(hour / 24, DailySummary, date=at(hour // 24).date(), steps=1) for hour in range(24 * days)
        ]
        patient = history(resent)
        return lambda: replay_patient(patient, at_us(days), Detector(), Rules("replay"))

    assert growth(prepare, 15) < LINEAR


def test_records_that_were_known_at_one_moment_cost_in_proportion_to_their_number():
    def prepare(size):
        patient = history([Known(known.event, at_us(0)) for known in reports(range(-size, 0))])
        return lambda: replay_patient(patient, at_us(0), Detector(), Rules("replay"))

    assert growth(prepare, 1500) < LINEAR


def test_a_patients_outcome_costs_in_proportion_to_their_ratings_and_episodes():
    def prepare(days):
        patient = history([BUSY[kind](day) for day in range(days) for kind in ("ratings", "open episodes")])
        scores = [score(day, 0.1) for day in range(days)]
        return lambda: outcome_of(patient, scores, [], {}, at_us(days), 1)

    assert growth(prepare, 20) < LINEAR


def test_measured_days_do_not_pile_up():
    def work_of_a_step(days):
        epochs = Epochs.masked(np.array([at_us(days)]))
        timeline = Timeline(epochs, epochs.start_us)
        for day in range(days):
            timeline.advance(at_us(day + 1))
            timeline.day(at(day).date(), Profile(patient_id="p1").zone)
        return lambda: timeline.advance(at_us(days + 1))

    assert growth(work_of_a_step, 100) < 1.1


def test_matching_onsets_costs_in_proportion_to_onsets_and_alerts():
    def prepare(size):
        common = {"patient_id": "p1", "polarity": "manic"}
        onsets = [OnsetConfirmed(episode_id=str(i), onset=at(20 * i + 3), **common) for i in range(size)]
        common |= {"kind": "onset", "scorer": "test", "risk_scale": "ranking", "reasons": ()}
        alerts = [Alert(alert_id=str(i), time=at(20 * i), onset_risk=0.9, **common) for i in range(size)]

        def match():
            with open_scratch() as db:
                write_onsets(db, onsets, credit_onset(alerts, *onsets))

        return match

    assert growth(prepare, 100) < LINEAR


def test_a_backlog_of_estimates_costs_in_proportion_and_ends_with_the_latest(tmp_path_factory):
    info = SimpleNamespace(name="test", trained_on_simulated=False)
    model = SimpleNamespace(info=info, predict=lambda pasts: [{"n": len(past.records)} for past in pasts])
    benches = []

    def prepare(size):
        benches.append(bench := Bench(tmp_path_factory.mktemp("estimates")))
        drugs = [on(day, Medication, time=at(day), drug="lithium") for day in range(size)]
        bench.read(take_in, drugs, Rules("import"))

        def work_off():
            while make_next_estimate(bench.store, "recurrence", model, MAX_TIME_US, bench.rules):
                pass

        return work_off

    assert growth(prepare, 100) < LINEAR
    assert benches[-1].read(latest_estimate, "p1", "recurrence").details == {"n": 400}


@pytest.mark.parametrize("is_silent", [False, True])
@pytest.mark.parametrize(("start_day", "end_day"), [(-2200, None), (-170, None), (-600, -3), (-600, 60_000)])
def test_a_score_reads_its_baseline_once_and_then_only_its_week_and_the_onsets(
    tmp_path, monkeypatch, start_day, end_day, is_silent
):
    bench, days_read = Bench(tmp_path), []
    epochs = Epochs.masked(np.arange(at_us(-1200), at_us(-100 if is_silent else 0), DAY_US))
    bench.read(write_epochs, [EpochBlock.pack("p1", epochs, epochs.start_us + EPOCH_US)])
    bench.feed([episode(start_day, 0, end_day), on(0, Enrollment, time=at(0), status="active")])

    def counted(*arguments):
        found = read_epochs(*arguments)
        days_read[-1] += len(found[0])
        return found

    monkeypatch.setattr(weeks, "read_epochs", counted)
    for day in (1, 2):
        days_read.append(0)
        bench.advance(at_us(day))
    first, second = days_read
    assert 250 < first < 365 + 63 + 20
    assert second <= 2 * 8


def test_a_week_costs_no_more_for_the_days_on_which_nothing_was_recorded():
    def work_of_a_first_week(days):
        patient = history(reports([-days, -2, -1, 0]))
        return lambda: WeekBuilder(patient).week_at(at_us(0, 12))

    assert growth(work_of_a_first_week, 90) < 1.1


def test_dates_at_the_ends_of_time_leave_the_patient_scored():
    records = reports(range(14))
    for time in (datetime(1900, 1, 1, tzinfo=UTC), datetime(2199, 12, 31, 23, 59, tzinfo=UTC)):
        records += [
            on(0, Episode, episode_id=str(time.year), start=time, polarity="manic"),
            on(0, Assessment, time=time, state="euthymic"),
            on(0, Note, time=time, text="seen"),
            on(0, ZoneChange, time=time, utc_offset_s=19_817),
            on(0, DailySummary, date=date(time.year, time.month, time.day), steps=1),
        ]
    scores, _ = replay_patient(history(records), at_us(14), Detector(), Rules("replay"))
    assert scores == replay_patient(history(reports(range(14))), at_us(14), Detector(), Rules("replay"))[0]
