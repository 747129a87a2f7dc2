"""Brings back to the present whatever a wrong clock has dated later. No input is lost."""

from sqlalchemy import Column, Connection, Table, Text, cast, delete, func, insert, literal, select, update

from moodwatch.epochs import DueEpoch
from moodwatch.events import Enrollment, Known
from moodwatch.store.data.agenda import Wakeup, schedule_epochs, schedule_wakeups
from moodwatch.store.data.estimates import DueEstimate, schedule_estimates
from moodwatch.store.data.records import in_order_of_arrival, parse_record, write_records
from moodwatch.store.data.results import read_scores
from moodwatch.store.data.standings import update_standings
from moodwatch.store.schema import care, pipeline
from moodwatch.store.schema.console import snapshots
from moodwatch.store.schema.estimates import due_estimates, estimates
from moodwatch.store.schema.models import model_switches
from moodwatch.times import MAX_TIME_US, MINUTE_US, SECOND_US, from_us, to_us


def rewind_inputs(db: Connection, now_us: int, closing_us: int) -> None:
    """They are known from now, and their work is due. An epoch closes `closing_us` after its start."""
    started = _clamp(db, pipeline.first_inputs.c.known_at_us, now_us)
    moved = _rewind_records(db, now_us) | _clamp(db, pipeline.chunks.c.known_at_us, now_us)
    moved |= _rewind_epochs(db, now_us, closing_us)
    schedule_wakeups(db, [Wakeup(patient_id, now_us, "score") for patient_id in started])
    for cause in ("onset", "action", "late_data"):
        schedule_wakeups(db, [Wakeup(patient_id, now_us + SECOND_US, cause) for patient_id in moved])

    db.execute(delete(estimates).where(estimates.c.time_us > now_us))
    later = db.execute(select(due_estimates).where(due_estimates.c.due_us > now_us)).all()
    schedule_estimates(db, {DueEstimate(row.kind, now_us + SECOND_US, row.patient_id) for row in later})


def withdraw_scores(db: Connection, now_us: int) -> int:
    """Scores dated after now are moved aside, since their times will come and need scores of their own."""
    scores = pipeline.scores
    is_early = scores.c.time_us > now_us
    early = select(scores.c.patient_id, scores.c.time_us, literal(now_us), scores.c.body).where(is_early)
    db.execute(insert(pipeline.withdrawn_scores).from_select(list(pipeline.withdrawn_scores.columns), early))
    owners: list[str] = list(db.scalars(delete(scores).where(is_early).returning(scores.c.patient_id)))
    for patient_id in set(owners):
        db.execute(delete(care.standings).filter_by(patient_id=patient_id))
        update_standings(db, read_scores(db, patient_id))
    for table in (care.suppressions, snapshots):
        db.execute(delete(table).where(table.c.time_us > now_us))
    return len(owners)


def restart_schedules(db: Connection, now_us: int) -> set[str]:
    """Returns the patients whose next score is to be worked out anew, from now."""
    wakeups = pipeline.wakeups
    db.execute(update(wakeups).where(wakeups.c.held_until_us > now_us).values(held_until_us=None))
    later = delete(wakeups).where(wakeups.c.cause == "score", wakeups.c.due_us > now_us)
    patient_ids: set[str] = set(db.scalars(later.returning(wakeups.c.patient_id)))
    schedule_wakeups(db, [Wakeup(patient_id, now_us, "score") for patient_id in patient_ids])
    return patient_ids


def rewind_bookkeeping(db: Connection, now_us: int) -> None:
    """How far the roles have come, when the pager tries again, and from when a model scores."""
    routes, deliveries, pagings = care.routes.c, care.deliveries.c, care.pagings.c
    for column in (pipeline.progress.c.through_us, pagings.due_us, deliveries.due_us, deliveries.queued_us):
        _clamp(db, column, now_us)
    for column in (routes.not_before_us, routes.paced_us, routes.last_sent_us, pipeline.time_jumps.c.to_us):
        _clamp(db, column, now_us)
    db.execute(delete(pipeline.time_jumps).where(pipeline.time_jumps.c.from_us >= now_us))

    times_us = model_switches.c.time_us
    db.execute(
        delete(model_switches).where(
            times_us >= now_us, times_us < select(func.max(times_us)).scalar_subquery()
        )
    )
    _clamp(db, times_us, now_us)


def latest_score_us(db: Connection) -> int:
    return db.scalar(select(func.max(care.standings.c.time_us))) or 0


def _clamp(db: Connection, column: Column[int], limit_us: int) -> set[str]:
    """Returns the patients of the rows that it changed. The end of time stands for never, and stays."""
    table: Table = column.table
    change = update(table).where(column > limit_us, column < MAX_TIME_US).values({column: limit_us})
    return set(db.scalars(change.returning(table.c.get("patient_id", literal("")))))


def _rewind_records(db: Connection, now_us: int) -> set[str]:
    records = pipeline.records
    later = delete(records).where(records.c.known_at_us > now_us)
    batch = []
    for known_at_us, body in sorted(
        db.execute(later.returning(records.c.known_at_us, cast(records.c.body, Text)))
    ):
        record = parse_record(body)
        # A command dates a change of status by the same wrong clock.
        if isinstance(record, Enrollment) and abs(to_us(record.time) - known_at_us) < MINUTE_US:
            record = record.model_copy(update={"time": from_us(now_us)})
        batch.append(Known(record, now_us))
    write_records(db, in_order_of_arrival(db, batch))
    return {known.event.patient_id for known in batch}


def _rewind_epochs(db: Connection, now_us: int, closing_us: int) -> set[str]:
    dues = pipeline.due_epochs
    for row in db.execute(delete(dues).where(dues.c.due_us > now_us).returning(dues)).all():
        due_us = max(now_us, min(row.due_us, row.start_us + closing_us))
        schedule_epochs(db, row.lane, [DueEpoch(row.patient_id, row.start_us, due_us)])

    epochs, newer = pipeline.epochs, pipeline.epochs.alias()
    is_replaced = select(newer.c.start_us).where(
        newer.c.patient_id == epochs.c.patient_id,
        newer.c.start_us == epochs.c.start_us,
        newer.c.known_at_us > epochs.c.known_at_us,
    )
    db.execute(delete(epochs).where(epochs.c.known_at_us >= now_us, is_replaced.exists()))
    return _clamp(db, epochs.c.known_at_us, now_us)
