"""Stores what arrives, and puts on the agenda the work that follows from it."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from sqlalchemy import Connection, Engine

from moodwatch.alerts import Fault
from moodwatch.events import (
    SYSTEM,
    Action,
    Assessment,
    Chunk,
    DailySummary,
    Enrollment,
    Episode,
    EpochBlock,
    Input,
    Known,
    LimitChange,
    Record,
    Rejection,
    SelfReport,
    encode,
    input_topic_of,
    is_name,
    usable_from_us,
)
from moodwatch.pipeline.alerting import report_faults
from moodwatch.pipeline.estimates import schedule_estimates
from moodwatch.pipeline.isolation import isolate
from moodwatch.pipeline.rules import Rules
from moodwatch.privacy import deidentified, deidentified_payload
from moodwatch.store import erased_among, hold_off_erasure
from moodwatch.store.data import (
    Wakeup,
    in_order_of_arrival,
    known_among,
    names_in_record,
    note_first_inputs,
    reject,
    schedule_epochs,
    schedule_wakeups,
    stamp_arrival,
    write_epochs,
    write_records,
)
from moodwatch.times import CLOCK, DAY_US, HOUR_US, MINUTE_US, ceil_to, to_us, wall_clock_us

MAX_CLOCK_LEAD_US = HOUR_US
_UNSTORED = "moodwatch failed to store some of this patient's data, and has set it aside. Tell your operator"


def take_in(
    db: Connection, batch: Sequence[Known[Input]], rules: Rules, partition: int = 0
) -> list[Rejection]:
    """Returns what was set aside. Of a record's versions, the later in `batch` is the later."""
    erased = erased_among(db, (known.event.patient_id for known in batch))
    refused, accepted = [], []
    for known in batch:
        if known.event.patient_id in erased:
            continue
        if reason := refusal(known, rules):
            refused.append((known, reason))
        else:
            accepted.append(known)

    if failed := isolate("storing", accepted, partial(_store, db, partition), rules, db).failed:
        refused += [(known, "moodwatch failed to store it; see the log") for known in failed]
        faults = [Fault(known.event.patient_id, "storing_failed", _UNSTORED) for known in failed]
        report_faults(db, faults, failed[-1].known_at_us)
    rejections = []
    for known, reason in refused:
        event = known.event
        rejections += set_aside(
            db, encode(event), input_topic_of(event), event.patient_id, known.known_at_us, reason
        )
    return rejections


def take_in_now(
    store: Engine, events: Sequence[Input], rules: Rules, clock_us: Callable[[], int] = wall_clock_us
) -> list[Rejection]:
    """Without a broker. Returns once the events are on disk, and they are known from this moment."""
    with store.begin() as db:
        now_us = stamp_arrival(db, clock_us())
        return take_in(db, [Known(event, now_us) for event in events], rules)


def set_aside(
    db: Connection, payload: bytes, topic: str, patient_id: str | None, time_us: int, reason: str
) -> list[Rejection]:
    """Keep a record that cannot be used, unless it names an erased patient."""
    hold_off_erasure(db)
    if erased_among(db, names := names_in_record(db, payload, patient_id)):
        return []
    if not (patient_id and is_name(patient_id)):
        # Now, since de-identifying the payload may take the id out of it.
        known = known_among(db, names)
        patient_id = known.pop() if len(known) == 1 else None
    return [
        reject(
            db,
            deidentified_payload(payload),
            topic=topic,
            patient_id=patient_id,
            time_us=time_us,
            reason=reason,
        )
    ]


def refusal(known: Known[Input], rules: Rules) -> str | None:
    """Why a well-formed event cannot be taken in, or None if it can."""
    event = known.event
    if isinstance(event, LimitChange):
        is_sent = rules.mode == "live"
        return "a limit is changed in the console or with `moodwatch limit`" if is_sent else None
    if event.patient_id == SYSTEM:
        return f"the id {SYSTEM} stands for the system itself"
    if isinstance(event, EpochBlock) and rules.mode == "live":
        return "cleaned epochs say when they were known, so they need an import"
    if isinstance(event, Action) and rules.mode == "live":
        return "an action is taken by a signed-in clinician, or comes with an import"
    # While the machine's clock and our own disagree, either may be right.
    earliest_us, latest_us = sorted((known.known_at_us, known.known_at_us + CLOCK.step_us()))
    if isinstance(event, Chunk) and event.start_us < earliest_us - rules.raw_retention_days * DAY_US:
        return f"samples older than {rules.raw_retention_days} days need an import"
    if isinstance(event, Chunk | SelfReport):
        time_us = event.end_us if isinstance(event, Chunk) else to_us(event.time)
        if time_us > latest_us + MAX_CLOCK_LEAD_US:
            return "dated more than an hour after it arrived; check the sender's clock"
    return None


def _store(db: Connection, partition: int, batch: Sequence[Known[Input]]) -> list[Known[Input]]:
    chunks: list[Known[Chunk]] = []
    blocks: list[Known[EpochBlock]] = []
    records: list[Known[Record]] = []
    for known in batch:
        if isinstance(known.event, Chunk):
            chunks.append(Known(known.event, known.known_at_us))
        elif isinstance(known.event, EpochBlock):
            blocks.append(Known(known.event, known.known_at_us))
        else:
            records.append(Known(deidentified(known.event), known.known_at_us))
    if chunks:
        _take_chunks(db, chunks, partition)
    write_epochs(db, (known.event for known in blocks))
    write_records(db, records := in_order_of_arrival(db, records))
    stored: list[Known[Input]] = [*chunks, *blocks, *records]
    schedule_wakeups(db, {*_first_scores(db, stored), *_follow_ups(stored)})
    schedule_estimates(db, stored)
    return stored


def _take_chunks(db: Connection, chunks: Sequence[Known[Chunk]], partition: int) -> None:
    # These are slow to import, and a command that sends one record needs neither.
    from moodwatch.signals import epochs_due
    from moodwatch.store.data import write_chunks

    write_chunks(db, chunks)
    schedule_epochs(db, partition, {due for known in chunks for due in epochs_due(known)})


def _first_scores(db: Connection, batch: Sequence[Known[Input]]) -> list[Wakeup]:
    earliest_us: dict[tuple[str, str], int] = {}
    for known in batch:
        if known.event.spec.starts_monitoring:
            key = known.event.patient_id, known.event.type
            earliest_us[key] = min(known.known_at_us, earliest_us.get(key, known.known_at_us))
    return note_first_inputs(db, earliest_us) if earliest_us else []


def _follow_ups(batch: Sequence[Known[Input]]) -> Iterator[Wakeup]:
    for known in batch:
        if isinstance(known.event, Episode):
            yield Wakeup(known.event.patient_id, known.known_at_us, "onset")
            if (onset_us := to_us(known.event.start)) > known.known_at_us:
                yield Wakeup(known.event.patient_id, onset_us, "onset")
        elif isinstance(known.event, Action | Enrollment):
            yield Wakeup(
                known.event.patient_id, usable_from_us(Known(known.event, known.known_at_us)), "action"
            )
        elif isinstance(known.event, Assessment):
            # A rating that is dated ahead is judged on arrival, or once it is within a day of its time.
            judged_us = max(known.known_at_us, to_us(known.event.time) - DAY_US)
            yield Wakeup(known.event.patient_id, judged_us, "rating")
        for time_us in recheck_times_us(known):
            yield Wakeup(known.event.patient_id, time_us, "late_data")


_LATE_AFTER_US = 30 * MINUTE_US
# An upload is given time to finish and be cleaned, and brings one look rather than one for each chunk.
_SETTLE_US = 5 * MINUTE_US
_RECHECK_STEP_US = 15 * MINUTE_US


def recheck_times_us(known: Known[Input]) -> set[int]:
    """When to look whether this event has changed a week that was scored without it."""
    event, delay_limit_us = known.event, known.known_at_us - _LATE_AFTER_US
    arrivals_us: Iterable[int] = ()
    if isinstance(event, EpochBlock):
        versions, known_at_us = event.unpack()
        arrivals_us = known_at_us[known_at_us - _LATE_AFTER_US > versions.start_us + HOUR_US].tolist()
    elif (
        isinstance(event, DailySummary)
        or (isinstance(event, Chunk) and event.start_us + HOUR_US < delay_limit_us)
        or (isinstance(event, SelfReport) and to_us(event.time) < delay_limit_us)
    ):
        arrivals_us = [known.known_at_us]
    return {ceil_to(arrival_us + _SETTLE_US, _RECHECK_STEP_US) for arrival_us in arrivals_us}
