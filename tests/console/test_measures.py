"""What the patient page says of a wearer whose sleep and gaps are known."""

import re
from datetime import UTC, datetime, time, timedelta

import numpy as np
import pytest

from moodwatch.epochs import COLUMN, Epochs
from moodwatch.models import Detector
from moodwatch.pipeline import Rules, run_history
from moodwatch.store import open_scratch
from moodwatch.store.care import assign_team
from moodwatch.store.data import read_snapshots
from moodwatch.times import EPOCH_US, HOUR_US, to_us, wall_clock_us
from tests.timelines import history, reports

DAYS = 24


@pytest.fixture(scope="module")
def wearer():
    """Sleeps from 23:00 to 07:00, but only from 03:00 three nights ago. One gap is short, one long."""
    zero = datetime.combine(datetime.now(UTC).date() - timedelta(days=DAYS), time.min, UTC)
    start_us = np.arange(to_us(zero), wall_clock_us() - EPOCH_US, EPOCH_US)
    hour = (start_us - start_us[0]) / HOUR_US

    def between(days_ago, first_h, last_h):
        return (hour >= 24 * (DAYS - days_ago) + first_h) & (hour < 24 * (DAYS - days_ago) + last_h)

    asleep = ((hour + 1) % 24 < 8) & ~between(3, -1, 3)
    epochs, noise = Epochs.masked(start_us), np.random.default_rng(0).normal(size=len(hour))
    for name, values in {
        "worn": 1,
        "still": asleep,
        "activity": np.where(asleep, 3, 60) + noise,
        "heart_rate_bpm": np.where(asleep, 56, 76) + noise,
    }.items():
        epochs.values[:, COLUMN[name]] = values
    kept = ~between(2, 14, 15) & ~between(4, 13, 19)
    return history(reports(range(DAYS - 2), zero=zero), Epochs(start_us[kept], epochs.values[kept]))


@pytest.fixture(scope="module")
def shown(clinic, wearer):
    with clinic.store.begin() as db:
        run_history(db, wearer, wall_clock_us(), Detector(), Rules("import"))
        assign_team(db, "north", ["p1"])
    return clinic.client("nora").get("/api/patient?id=p1").json()


def days_ago(count):
    return (datetime.now(UTC).date() - timedelta(days=count)).isoformat()


def test_the_actogram_shows_sleep_and_tells_a_gap_from_rest(shown):
    nights = {night["day"]: night for night in shown["wristband"]["nights"]}
    assert (nights[days_ago(5)]["asleep"], nights[days_ago(5)]["sleep_hours"]) == ([[-1, 7]], 8)
    short = nights[days_ago(3)]
    assert (short["asleep"], short["sleep_hours"], short["missing"]) == ([[3, 7]], 4, [[-11, -5]])
    assert short["activity"].count(None) == 6 * 4


def test_a_short_gap_is_imputed_and_a_long_one_is_missing(shown):
    week = shown["wristband"]["signals"]["heart_rate_bpm"]
    assert sum(week["imputed"]) == 2
    assert week["values"].count(None) == 12
    assert week["measured_share"] == pytest.approx(1 - 7 / 168, abs=0.002)
    assert set(shown["wristband"]["signals"]) == {"activity", "heart_rate_bpm"}


def test_daily_measures_stand_against_the_patients_own_baseline(shown):
    sleep, mood = shown["daily"]["sleep_hours"], shown["daily"]["mood"]
    assert (sleep["usual"][2], sleep["values"][-4], sleep["values"][-20]) == (8, 4, 8)
    assert sleep["values"][-4] < sleep["usual"][0]
    assert (mood["usual"][2], mood["values"][-2]) == (pytest.approx(50.5, abs=0.2), None)
    assert shown["days_covered"] == {"self_reports": 5}


def test_the_page_marks_each_of_them_by_shape(clinic, shown):
    text = clinic.client("nora").get("/patient?id=p1").text
    assert text.count("<title>Imputed</title>") == 2 * 2
    assert re.search(r'<use href="#low"[^>]*><title>\d+ \w+: 4</title>', text)
    assert not re.search(r"\bnan\b", text)


def test_replay_keeps_no_snapshot(wearer):
    with open_scratch() as db:
        run_history(db, wearer, wall_clock_us(), Detector(), Rules("replay"))
        assert read_snapshots(db, ["p1"]) == {}
