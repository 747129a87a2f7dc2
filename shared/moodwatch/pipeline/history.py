"""The stages on a virtual clock, for replaying a study or importing it into a live store."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import chain, groupby
from operator import attrgetter

import numpy as np
from more_itertools import constrained_batches, consume
from sqlalchemy import Connection, Engine

from moodwatch.epochs import Epochs
from moodwatch.events import Alert, EpochBlock, Input, Known, Score
from moodwatch.features import History
from moodwatch.io import Study
from moodwatch.models import Scorer
from moodwatch.pipeline.alerting import raise_alerts
from moodwatch.pipeline.intake import take_in
from moodwatch.pipeline.rules import Rules, Schedule
from moodwatch.pipeline.stages import Turn, run_stages
from moodwatch.pipeline.weeks import confirm_onsets
from moodwatch.store import open_scratch, reading, refuse_erased
from moodwatch.store.data import Output, hold_wakeups, lock_progress, read_alerts, read_scores
from moodwatch.times import DAY_US, MINUTE_US, wall_clock_us

# The stages give the same results in any stride. A long one reads the baseline's days less often.
_STRIDE_US = 400 * DAY_US
_EVENTS_PER_BATCH = 256
_BLOCK_US = DAY_US
_IMPORT_HOLD_US = 10 * MINUTE_US


def history_events(history: History) -> list[Known[Input]]:
    """Records and blocks of epochs in the order in which they began to be known."""
    return sorted([*history.records, *_epoch_blocks(history)], key=lambda known: known.known_at_us)


def last_monitored_us(history: History) -> int | None:
    times_us = [known.known_at_us for known in history.records if known.event.spec.starts_monitoring]
    return max([*times_us, *history.epochs_known_at_us.tolist()], default=None)


def run_history(
    db: Connection,
    history: History,
    until_us: int,
    model: Scorer,
    rules: Rules,
    on_output: Callable[[Output], None] = lambda _: None,
) -> None:
    """Take in all of the history, and issue the scores and alerts that fall due up to `until_us`."""
    for time_us in _take_in_history(db, history, until_us, rules):
        turn = Turn(rules, model, time_us, only_patient=history.patient_id)
        for output in run_stages(turn, lambda: nullcontext(db), lambda: nullcontext(db)):
            on_output(output)


def import_history(store: Engine, history: History, until_us: int, model: Scorer, rules: Rules) -> None:
    """As `run_history`, in a store that others are using, so the model runs outside any writing.

    The history is stored whole, and the live scorer leaves it alone for a while. If the import is cut
    short, that scorer makes up the rest.
    """
    patient_ids = [history.patient_id]

    def hold(db: Connection) -> None:
        hold_wakeups(db, patient_ids, until_us, wall_clock_us() + _IMPORT_HOLD_US)

    @contextmanager
    def writing() -> Iterator[Connection]:
        with store.begin() as db:
            lock_progress(db, "actions", 0)  # an erasure waits for it
            yield db
            hold(db)

    with store.begin() as db:
        refuse_erased(db, patient_ids)
        times_us = _take_in_history(db, history, until_us, rules)
        hold(db)
    for time_us in times_us:
        turn = Turn(rules, model, time_us, only_patient=history.patient_id)
        consume(run_stages(turn, partial(reading, store), writing))


def study_end_us(study: Study, last_data_us: int, schedule: Schedule) -> int:
    """Late enough for every patient to be scored once more, so that the last data counts too."""
    zones = {study.profile(patient_id).zone for patient_id in study.patient_ids}
    return max(schedule.first_from_us(last_data_us, zone) for zone in zones)


def replay_patient(
    history: History,
    until_us: int,
    model: Scorer,
    rules: Rules,
    on_output: Callable[[Output], None] = lambda _: None,
) -> tuple[list[Score], list[Alert]]:
    with open_scratch() as db:
        run_history(db, history, until_us, model, rules, on_output)
        # An onset confirmed after monitoring has ended still gives its alert a lead time.
        raise_alerts(db, confirm_onsets(history.patient_id, history.records))
        return read_scores(db, history.patient_id), read_alerts(db, history.patient_id)


def _take_in_history(db: Connection, history: History, until_us: int, rules: Rules) -> list[int]:
    """Returns the times through which to score it, one after another."""
    events = history_events(history)
    # What was known at one moment stays in one batch, since each batch reads that moment's records back.
    moments = (list(own) for _, own in groupby(events, attrgetter("known_at_us")))
    for batch in constrained_batches(moments, _EVENTS_PER_BATCH, strict=False):
        take_in(db, list(chain(*batch)), rules)
    first_us = next((known.known_at_us for known in events if known.event.spec.starts_monitoring), until_us)
    return sorted(range(until_us, first_us, -_STRIDE_US) or [until_us])


def _epoch_blocks(history: History) -> Iterator[Known[EpochBlock]]:
    """A block may arrive with its first version, since each version says from when it may be used."""
    order = np.argsort(history.epochs_known_at_us, kind="stable")
    known_at_us = history.epochs_known_at_us
    for rows in np.split(order, np.flatnonzero(np.diff(known_at_us[order] // _BLOCK_US)) + 1):
        if len(rows):
            versions = Epochs(history.epochs.start_us[rows], history.epochs.values[rows])
            yield Known(
                EpochBlock.pack(history.patient_id, versions, known_at_us[rows]), int(known_at_us[rows[0]])
            )
