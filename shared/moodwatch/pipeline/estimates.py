"""Runs a side model when its inputs arrive, on what was known at that moment.

Unlike the other stages it takes the store and not a transaction. The model runs outside any, so that
one that is slow or fails holds no lock that a daily score needs.
"""

import json
import logging
from collections.abc import Iterable
from functools import partial
from typing import Any

from sqlalchemy import Connection, Engine
from sqlalchemy.exc import DBAPIError

from moodwatch.epochs import Epochs
from moodwatch.events import Episode, Input, Known
from moodwatch.models import Past, SideModel, epochs_known_by
from moodwatch.pipeline.rules import Rules
from moodwatch.store import erased_among, reading
from moodwatch.store.data import (
    DueEstimate,
    Kind,
    StoredEstimate,
    estimates,
    lock_progress,
    read_epochs,
    read_records,
)
from moodwatch.times import to_us

log = logging.getLogger(__name__)

# The types of record that each kind of model reads, besides the profile and the phone's time zone.
INPUT_TYPES: dict[Kind, tuple[str, ...]] = {
    "recurrence": ("episode", "medication"),
    "comorbidity": ("admission",),
}
# Each estimate reads the whole history, and only the latest is shown. An import must not bring thousands.
_BACKLOG = 16


def schedule_estimates(db: Connection, batch: Iterable[Known[Input]]) -> None:
    """A profile counts too, since it says who is simulated and may come last."""
    estimates.schedule_estimates(
        db,
        {
            DueEstimate(kind, due_us, known.event.patient_id)
            for known in batch
            for kind, types in INPUT_TYPES.items()
            if known.event.type in types or known.event.type == "profile"
            for due_us in _due_times_us(known)
        },
    )


def schedule_renewals(store: Engine, kind: Kind, model: SideModel, time_us: int) -> None:
    """A new model need not wait for each patient's next input, and a failure gets another try."""
    with reading(store) as db:
        patient_ids = estimates.patients_to_estimate_anew(db, kind, model.info.name, INPUT_TYPES[kind])
    with store.begin() as db:
        _hold_off_erasure(db)
        kept = set(patient_ids) - erased_among(db, patient_ids)
        estimates.schedule_estimates(db, (DueEstimate(kind, time_us, patient_id) for patient_id in kept))


def make_next_estimate(store: Engine, kind: Kind, model: SideModel, through_us: int, rules: Rules) -> bool:
    """Returns whether one was due. Everything known by `through_us` must be in the store.

    Of a patient's backlog, only the latest `_BACKLOG` estimates are made.
    """
    with reading(store) as db:
        if (due := estimates.next_due_estimate(db, kind, through_us)) is None:
            return False
        due = estimates.skip_to_recent(db, due, through_us, _BACKLOG)
    estimate = _estimate(store, model, due, rules)
    with store.begin() as db:
        _hold_off_erasure(db)
        if estimates.take_due_estimate(db, due) and estimate:
            previous = estimates.latest_estimate(db, due.patient_id, kind, due.due_us)
            if previous is None or previous._replace(time_us=due.due_us) != estimate:
                estimates.write_estimate(db, estimate)
    return True


def _due_times_us(known: Known[Input]) -> set[int]:
    """An episode whose end is dated after its arrival, as by a fast clock, finishes only then."""
    end = known.event.end if isinstance(known.event, Episode) else None
    return {known.known_at_us, max(known.known_at_us, to_us(end) if end else 0)}


def _is_barred(model: SideModel, past: Past, rules: Rules) -> bool:
    return model.info.trained_on_simulated and rules.mode != "replay" and not past.chart().profile.simulated


def _estimate(store: Engine, model: SideModel, due: DueEstimate, rules: Rules) -> StoredEstimate | None:
    details: dict[str, Any] | None
    try:
        with reading(store) as db:
            types = *INPUT_TYPES[due.kind], "profile", "zone_change"
            records = read_records(db, due.patient_id, due.due_us, types)
        past = Past(due.patient_id, due.due_us, records, partial(_epochs_known, store, due))
        if _is_barred(model, past, rules) or (details := model.predict([past])[0]) is None:
            return None
        details = json.loads(json.dumps(details, allow_nan=False))  # as the store would give it back
    except DBAPIError:
        raise
    except Exception as error:
        # The message is left out, because it may quote a record.
        log.error("the %s model failed on one patient: %s", due.kind, type(error).__name__)
        details = None
    return StoredEstimate(
        due.patient_id, due.kind, due.due_us, model.info.name, model.info.trained_on_simulated, details
    )


def _epochs_known(store: Engine, due: DueEstimate, start_us: int, end_us: int) -> Epochs:
    with reading(store) as db:
        versions, known_at_us = read_epochs(db, due.patient_id, start_us, end_us)
    return epochs_known_by(versions, known_at_us, due.due_us)


def _hold_off_erasure(db: Connection) -> None:
    """Erasure waits for whoever holds a row of progress."""
    lock_progress(db, "estimates", 0)
