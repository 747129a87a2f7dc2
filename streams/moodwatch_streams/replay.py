"""The stages on a virtual clock, for replaying a study or importing it into a live store."""

from collections.abc import Iterator

import numpy as np
from sqlalchemy import Connection

from moodwatch.epochs import Epochs
from moodwatch.events import Alert, EpochBlock, Input, Known, Score
from moodwatch.features.history import History
from moodwatch.models.scorer import Scorer
from moodwatch.readers.study import Study
from moodwatch.store.database import open_scratch
from moodwatch.store.results import read_alerts, read_scores
from moodwatch.times import DAY_US
from moodwatch_streams.rules import Rules, Schedule
from moodwatch_streams.stages.alerting import raise_alerts
from moodwatch_streams.stages.forwarding import confirm_onsets
from moodwatch_streams.stages.intake import Monitoring, take_in
from moodwatch_streams.stages.scoring import score_patients

# The stages give the same results in any stride. A long one reads the baseline's epochs less often.
_STRIDE_US = 400 * DAY_US
_EVENTS_PER_BATCH = 256
_BLOCK_US = DAY_US


def history_events(history: History) -> list[Known[Input]]:
    """Records and blocks of epochs in the order in which they began to be known."""
    return sorted([*history.records, *_epoch_blocks(history)], key=lambda known: known.known_at_us)


def last_monitored_us(history: History) -> int | None:
    times_us = [known.known_at_us for known in history.records if isinstance(known.event, Monitoring)]
    return max([*times_us, *history.epochs_known_at_us.tolist()], default=None)


def run_history(db: Connection, history: History, until_us: int, model: Scorer, rules: Rules) -> None:
    """Take in all of the history, and issue the scores and alerts that fall due up to `until_us`."""
    events = history_events(history)
    for first in range(0, len(events), _EVENTS_PER_BATCH):
        take_in(db, events[first : first + _EVENTS_PER_BATCH], rules)
    first_us = next((known.known_at_us for known in events if isinstance(known.event, Monitoring)), until_us)
    for time_us in reversed(range(until_us, first_us, -_STRIDE_US) or [until_us]):
        raise_alerts(db, score_patients(db, [history.patient_id], time_us, model, rules, time_us))


def study_end_us(study: Study, last_data_us: int, schedule: Schedule) -> int:
    """Late enough for every patient to be scored once more, so that the last data counts too."""
    zones = {study.profile(patient_id).zone for patient_id in study.patient_ids}
    return max(schedule.first_from_us(last_data_us, zone) for zone in zones)


def replay_patient(
    history: History, until_us: int, model: Scorer, rules: Rules
) -> tuple[list[Score], list[Alert]]:
    with open_scratch() as db:
        run_history(db, history, until_us, model, rules)
        # An onset confirmed after monitoring has ended still gives its alert a lead time.
        raise_alerts(db, confirm_onsets(history.patient_id, history.records))
        return read_scores(db, history.patient_id), read_alerts(db, history.patient_id)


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
