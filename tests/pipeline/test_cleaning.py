from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

from moodwatch.events import Known
from moodwatch.pipeline import close_epochs
from moodwatch.signals.cleaner import clean_epochs
from moodwatch.store.data import list_rejections, read_chunks, read_epochs
from moodwatch.times import DAY_US, EPOCH_US, HOUR_US, MINUTE_US, SECOND_US
from tests.bench import Bench
from tests.timelines import at_us, chunks, wristband

START_US = at_us(0, 14)


def test_an_epoch_closes_as_soon_as_its_margin_has_arrived(bench):
    bench.feed(chunks(START_US, 350))
    assert bench.advance(START_US + 359 * SECOND_US) == []

    bench.feed(chunks(START_US, 360)[-1:])
    [block] = bench.advance(START_US + 360 * SECOND_US)

    epochs, known_at_us = block.unpack()
    assert (epochs.start_us.tolist(), known_at_us.tolist()) == ([START_US], [START_US + 360 * SECOND_US])
    assert epochs["heart_rate_bpm"] == pytest.approx([72], abs=1)


def test_an_epoch_closes_at_its_deadline_when_the_patient_goes_silent(bench):
    bench.feed(chunks(START_US, 200))
    bench.advance(START_US + HOUR_US)

    _, known_at_us = bench.read(read_epochs, "p1")
    assert known_at_us.tolist() == [START_US + EPOCH_US + 10 * MINUTE_US]


def test_late_samples_add_one_version_and_keep_the_old(bench):
    sent = chunks(START_US, 360)
    bench.feed(sent[:10])
    bench.advance(START_US + HOUR_US)
    bench.feed(Known(late.event, START_US + 2 * HOUR_US + index + 1) for index, late in enumerate(sent[10:]))
    bench.advance(START_US + 3 * HOUR_US)

    versions, known_at_us = bench.read(read_epochs, "p1", START_US, START_US + EPOCH_US)
    assert known_at_us.tolist() == [START_US + 15 * MINUTE_US, START_US + 2 * HOUR_US + MINUTE_US]
    assert versions["worn"][0] < versions["worn"][1] == 1


@settings(max_examples=8)
@given(span_s=st.integers(20, 400), random=st.randoms(use_true_random=True))
def test_chunk_size_order_duplicates_and_restarts_leave_the_final_epochs_alone(span_s, random):
    events = [known.event for known in chunks(START_US, 900, span_s)]
    events += random.sample(events, 2)
    random.shuffle(events)
    arrivals_us = sorted(START_US + random.randrange(900, 3000) * SECOND_US for _ in events)

    with TemporaryDirectory() as folder:
        bench = Bench(Path(folder))
        bench.feed(map(Known, events, arrivals_us), eagerly=True)
        bench.advance(START_US + DAY_US)
        final = bench.read(read_epochs, "p1")[0].newest()

    expected = clean_epochs(wristband(START_US, 900), START_US + EPOCH_US * np.arange(3))
    np.testing.assert_array_equal(final.values, expected.values)


def test_versions_do_not_depend_on_when_a_worker_got_to_them(tmp_path):
    rng = np.random.default_rng(1)
    sent = [
        Known(known.event, known.known_at_us + int(rng.exponential(200 * SECOND_US)))
        for known in chunks(START_US, 1200, 30)
    ]
    prompt, tardy = Bench(tmp_path / "prompt"), Bench(tmp_path / "tardy")
    prompt.feed(sent, eagerly=True)
    tardy.feed(sent)
    for bench in (prompt, tardy):
        bench.advance(START_US + 3 * HOUR_US)

    assert len(prompt.outcome()["epochs"]) > 4
    assert prompt.outcome() == tardy.outcome()


def test_live_patients_go_before_an_uploaded_backlog(bench):
    now_us = START_US + DAY_US
    bench.submit([known.event for known in chunks(START_US, 1800, 300, "backlog")], now_us)
    bench.feed(chunks(now_us, 360, 60, "live"))

    blocks = bench.read(close_epochs, now_us + 6 * MINUTE_US, 2, bench.rules)

    assert [block.patient_id for block in blocks] == ["live"]


@pytest.mark.parametrize(
    ("delay_us", "cause"), [(8 * DAY_US, "need an import"), (-400 * DAY_US, "check the sender's clock")]
)
def test_a_wrong_clock_is_rejected_and_moves_nobody_elses_time(bench, delay_us, cause):
    wrong = chunks(START_US - delay_us, 10, patient_id="wrong")[0].event
    [rejection] = bench.submit([wrong, chunks(START_US, 10)[0].event], START_US + 10 * SECOND_US)

    assert cause in rejection.reason
    assert bench.read(lambda db: list(list_rejections(db))) == [rejection]
    assert bench.advance(START_US + MINUTE_US) == []
    assert [block.patient_id for block in bench.advance(START_US + HOUR_US)] == ["p1"]


def test_raw_samples_expire_and_epochs_stay(bench):
    bench.feed(chunks(START_US, 360, 60))
    bench.run_until(START_US + 6 * DAY_US)
    assert len(bench.read(read_chunks, "p1", 0, START_US + DAY_US)) == 6

    bench.run_until(START_US + 8 * DAY_US)
    assert bench.read(read_chunks, "p1", 0, START_US + DAY_US) == []
    assert len(bench.outcome()["epochs"]) == 2
