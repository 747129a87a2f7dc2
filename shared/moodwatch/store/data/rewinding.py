"""Brings back to the present whatever a wrong clock has dated later. No input is lost."""

from sqlalchemy import Column, Connection, Table, Text, cast, delete, func, insert, literal, select, update

from moodwatch.epochs import DEADLINE_US, DueEpoch
from moodwatch.events import SYSTEM, Enrollment, Known, LimitChange
from moodwatch.store import schema
from moodwatch.store.data.agenda import Wakeup, schedule_epochs, schedule_wakeups
from moodwatch.store.data.epochs import count_epoch_writes
from moodwatch.store.data.estimates import DueEstimate, schedule_estimates
from moodwatch.store.data.progress import ARRIVALS, SCORER, Progress, slowest_through_us, write_progress
from moodwatch.store.data.records import in_order_of_arrival, parse_record, write_records
from moodwatch.store.data.results import read_scores, update_standings
from moodwatch.store.schema import due_estimates, estimates, model_switches, snapshots
from moodwatch.times import EPOCH_US, LARGE_STEP_US, MAX_TIME_US, MINUTE_US, SECOND_US, from_us, to_us


def _rewind_inputs(db: Connection, now_us: int) -> None:
    """They are known from now, and their work is due."""
    started = _clamp(db, schema.first_inputs.c.known_at_us, now_us)
    moved = _rewind_records(db, now_us) | _clamp(db, schema.chunks.c.known_at_us, now_us)
    moved |= _rewind_epochs(db, now_us)
    schedule_wakeups(db, [Wakeup(patient_id, now_us, "score") for patient_id in started])
    for cause in ("onset", "action", "late_data"):
        schedule_wakeups(db, [Wakeup(patient_id, now_us + SECOND_US, cause) for patient_id in moved])

    db.execute(delete(estimates).where(estimates.c.time_us > now_us))
    later = db.execute(select(due_estimates).where(due_estimates.c.due_us > now_us)).all()
    schedule_estimates(db, {DueEstimate(row.kind, now_us + SECOND_US, row.patient_id) for row in later})


def withdraw_scores(db: Connection, now_us: int) -> int:
    """Scores dated after now are moved aside, since their times will come and need scores of their own."""
    scores = schema.scores
    is_early = scores.c.time_us > now_us
    early = select(scores.c.patient_id, scores.c.time_us, literal(now_us), scores.c.body).where(is_early)
    db.execute(insert(schema.withdrawn_scores).from_select(list(schema.withdrawn_scores.columns), early))
    owners: list[str] = list(db.scalars(delete(scores).where(is_early).returning(scores.c.patient_id)))
    for patient_id in set(owners):
        db.execute(delete(schema.standings).filter_by(patient_id=patient_id))
        update_standings(db, read_scores(db, patient_id))
    for table in (schema.suppressions, snapshots):
        db.execute(delete(table).where(table.c.time_us > now_us))
    return len(owners)


def restart_schedules(db: Connection, now_us: int) -> set[str]:
    """Returns the patients whose next score is to be worked out anew, from now."""
    wakeups = schema.wakeups
    db.execute(update(wakeups).where(wakeups.c.held_until_us > now_us).values(held_until_us=None))
    later = delete(wakeups).where(wakeups.c.cause == "score", wakeups.c.due_us > now_us)
    patient_ids: set[str] = set(db.scalars(later.returning(wakeups.c.patient_id)))
    schedule_wakeups(db, [Wakeup(patient_id, now_us, "score") for patient_id in patient_ids])
    return patient_ids


def rewind_bookkeeping(db: Connection, now_us: int) -> None:
    """How far the roles have come, when the pager tries again, and from when a model scores."""
    routes, deliveries, escalations = schema.routes.c, schema.deliveries.c, schema.escalations.c
    for column in (
        schema.progress.c.through_us,
        escalations.due_us,
        deliveries.due_us,
        deliveries.queued_us,
    ):
        _clamp(db, column, now_us)
    for column in (routes.not_before_us, routes.paced_us, routes.last_sent_us, schema.time_jumps.c.to_us):
        _clamp(db, column, now_us)
    db.execute(delete(schema.time_jumps).where(schema.time_jumps.c.from_us >= now_us))

    times_us = model_switches.c.time_us
    db.execute(
        delete(model_switches).where(
            times_us >= now_us, times_us < select(func.max(times_us)).scalar_subquery()
        )
    )
    _clamp(db, times_us, now_us)


def latest_score_us(db: Connection) -> int:
    return db.scalar(select(func.max(schema.standings.c.time_us))) or 0


def _clamp(db: Connection, column: Column[int], limit_us: int) -> set[str]:
    """Returns the patients of the rows that it changed. The end of time stands for never, and stays."""
    table: Table = column.table
    change = update(table).where(column > limit_us, column < MAX_TIME_US).values({column: limit_us})
    return set(db.scalars(change.returning(table.c.get("patient_id", literal("")))))


def _rewind_records(db: Connection, now_us: int) -> set[str]:
    records = schema.records
    later = delete(records).where(records.c.known_at_us > now_us)
    batch = []
    for known_at_us, body in sorted(
        db.execute(later.returning(records.c.known_at_us, cast(records.c.body, Text)))
    ):
        record = parse_record(body)
        # A command dates a change of status or of a limit by the same wrong clock.
        if isinstance(record, Enrollment | LimitChange) and abs(to_us(record.time) - known_at_us) < MINUTE_US:
            record = record.model_copy(update={"time": from_us(now_us)})
        batch.append(Known(record, now_us))
    write_records(db, in_order_of_arrival(db, batch))
    return {known.event.patient_id for known in batch} - {SYSTEM}


def _rewind_epochs(db: Connection, now_us: int) -> set[str]:
    dues = schema.due_epochs
    for row in db.execute(delete(dues).where(dues.c.due_us > now_us).returning(dues)).all():
        due_us = max(now_us, min(row.due_us, row.start_us + EPOCH_US + DEADLINE_US))
        schedule_epochs(db, row.partition, [DueEpoch(row.patient_id, row.start_us, due_us)])

    epochs, newer = schema.epochs, schema.epochs.alias()
    is_replaced = select(newer.c.start_us).where(
        newer.c.patient_id == epochs.c.patient_id,
        newer.c.start_us == epochs.c.start_us,
        newer.c.known_at_us > epochs.c.known_at_us,
    )
    db.execute(delete(epochs).where(epochs.c.known_at_us >= now_us, is_replaced.exists()))
    early = select(epochs.c.patient_id, epochs.c.start_us).where(epochs.c.known_at_us > now_us)
    count_epoch_writes(db, db.execute(early))
    return _clamp(db, epochs.c.known_at_us, now_us)


def has_early_arrivals(db: Connection, now_us: int) -> bool:
    """Whether a command or a gateway was started while the clock was ahead, beside a scorer that was not."""
    marks_us = slowest_through_us(db)
    is_scorers_time = abs(marks_us.get(SCORER, 0) - now_us) < LARGE_STEP_US
    return is_scorers_time and marks_us.get(ARRIVALS, 0) >= now_us + LARGE_STEP_US


def rewind_arrivals(db: Connection, now_us: int) -> None:
    _rewind_inputs(db, now_us)
    write_progress(db, ARRIVALS, 0, Progress(through_us=now_us))
