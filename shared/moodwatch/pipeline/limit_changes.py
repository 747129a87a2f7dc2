"""Changes a safety limit in a running system, and says which limits hold and who set them.

The site's changes are the records of the patient SYSTEM.
"""

from dataclasses import dataclass
from typing import NamedTuple

from sqlalchemy import Connection

from moodwatch.errors import MoodwatchError
from moodwatch.events import (
    LIMITS,
    SYSTEM,
    Known,
    LimitChange,
    LimitName,
    limits_in_force,
    standing_changes,
    usable_from_us,
)
from moodwatch.pipeline.intake import take_in
from moodwatch.pipeline.rules import Rules
from moodwatch.store import holds_patient
from moodwatch.store.data import (
    SCORER,
    furthest_through_us,
    lock_progress,
    read_records,
    stamp_between_scores,
)
from moodwatch.times import LARGE_STEP_US, MAX_TIME_US, from_us, to_us


class LimitInForce(NamedTuple):
    value: float | None  # None if it is switched off
    change: LimitChange | None  # that set it, the patient's or the site's; None for the default


@dataclass(frozen=True)
class HeldLimits:
    in_force: dict[LimitName, LimitInForce]
    changes: list[LimitChange]  # the patient's and the site's, oldest first
    version: int  # another with every change


def read_limits(db: Connection, patient_id: str, now_us: int) -> HeldLimits:
    """For one patient or, given SYSTEM, for the site."""
    # Another server's clock may be a little ahead. Only an import dates a change further ahead than that.
    until_us = max(now_us, furthest_through_us(db, SCORER)) + LARGE_STEP_US
    site = _changes(db, SYSTEM, until_us)
    own = [] if patient_id == SYSTEM else _changes(db, patient_id, until_us)
    values, standing = limits_in_force(site, own), standing_changes(site) | standing_changes(own)
    return HeldLimits(
        in_force={name: LimitInForce(values.get(name), standing.get(name)) for name in LIMITS},
        changes=sorted(site + own, key=lambda change: change.time),
        version=len(site) + len(own),
    )


def change_limit(db: Connection, change: LimitChange, seen_version: int | None = None) -> LimitInForce:
    """It holds for every score that is not yet issued. Returns what held before.

    `change.time` is the caller's clock. With `seen_version`, it is refused if a limit has changed since.
    """
    lock_progress(db, "actions", 0)  # an erasure waits for it, and so does another change
    if change.patient_id != SYSTEM and not holds_patient(db, change.patient_id):
        raise MoodwatchError(f"the store holds no patient {change.patient_id!r}")
    held = read_limits(db, change.patient_id, now_us := to_us(change.time))
    if seen_version not in (None, held.version):
        raise MoodwatchError("a limit has been changed since you opened this page; check them, and try again")
    before = held.in_force[change.limit]
    is_changed = before.change is not None and before.change.patient_id == change.patient_id
    if change.is_reset and not is_changed:
        whose = "the site" if change.patient_id == SYSTEM else "this patient"
        raise MoodwatchError(f"{change.limit} has not been changed for {whose}, so there is nothing to reset")

    # The latest change stands, so this one comes after the others whatever their servers' clocks said.
    known_at_us = max([stamp_between_scores(db, now_us), *(to_us(one.time) + 1 for one in held.changes)])
    dated = change.model_copy(update={"time": from_us(known_at_us)})
    # By the way of an import, so that all that follows from it is as in a replay.
    if rejections := take_in(db, [Known(dated, known_at_us)], Rules("import")):
        raise MoodwatchError(rejections[0].reason)
    return before


def _changes(db: Connection, patient_id: str, until_us: int) -> list[LimitChange]:
    return [
        known.event
        for known in read_records(db, patient_id, MAX_TIME_US, ["limit_change"])
        if isinstance(known.event, LimitChange) and usable_from_us(known) < until_us
    ]
