"""Whether each role keeps up, by the marks that it leaves in the store."""

from collections.abc import Iterator
from typing import get_args

from sqlalchemy import Connection, func, select

from moodwatch.events import SYSTEM, SystemFault
from moodwatch.pipeline import read_limits
from moodwatch.store import count_open_failures, oldest_due_score_us, patient_teams, read_health, wakeups
from moodwatch.store.access import list_gateways
from moodwatch.times import in_words, wall_clock_us
from moodwatch_services.doctor.findings import Finding, failed, ok, skipped, warning
from moodwatch_services.settings import ServerSettings
from moodwatch_streams.stoppages import (
    HOW_TO_RESET,
    LONG_WAIT_US,
    role_marks_us,
    stalled_roles,
    store_ahead_us,
    system_faults,
)

_THEN_RESOLVE = "Then resolve the system's alert in the console."
_REMEDIES = {
    "lost_records": f"Check Kafka's retention, and have the senders send lost inputs again. {_THEN_RESOLVE}",
    "clock_step": f"Check NTP on every server and broker. {_THEN_RESOLVE}",
    "model_not_loaded": "Mend what the log names, or choose another with `moodwatch model use`.",
}


def count_monitored(db: Connection) -> dict[str | None, int]:
    """By team, of those who have a score to come. That leaves out the discharged."""
    teams = wakeups.outerjoin(patient_teams, patient_teams.c.patient_id == wakeups.c.patient_id)
    query = select(patient_teams.c.team, func.count(wakeups.c.patient_id.distinct())).select_from(teams)
    rows = db.execute(query.where(wakeups.c.cause == "score").group_by(patient_teams.c.team))
    return {team: count for team, count in rows}  # noqa: C416 (rows are not typed as pairs)


def check(db: Connection, settings: ServerSettings) -> Iterator[Finding]:
    if settings.clock == "virtual":
        yield skipped("a virtual clock moves only with `moodwatch publish`")
        return
    health, now_us = read_health(db), wall_clock_us()
    if ahead_us := store_ahead_us(db, now_us):
        yield failed(
            f"the store's time is {in_words(ahead_us)} ahead of this machine's clock",
            f"Put this clock right or, if it is right, {HOW_TO_RESET}.",
        )
    else:
        yield from _check_roles(db, settings, now_us)
    yield from _check_faults(db)
    if off := [
        name for name, (value, _) in read_limits(db, SYSTEM, now_us).in_force.items() if value is None
    ]:
        yield warning(
            f"safety limits that are off for the whole site: {', '.join(off)}",
            "`moodwatch limit list` says why, and `moodwatch limit reset` switches one on again.",
        )
    if health.rejected_records:
        yield warning(f"rejected records: {health.rejected_records:,}", "See `moodwatch rejected list`.")
    for gateway, is_valid, patients in list_gateways(db):
        if patients and not is_valid:
            yield warning(
                f"the gateway {gateway.name} is revoked, and still has patients: {patients:,}",
                "Give it a new token with `moodwatch gateway add`, or assign them to another.",
            )


def _check_roles(db: Connection, settings: ServerSettings, now_us: int) -> Iterator[Finding]:
    # Before the first patient, a role that has not started makes nobody miss a page.
    trouble = failed if count_monitored(db) else warning
    stalled = stalled_roles(db, now_us)
    for role, mark_us in stalled.items():
        start = f"Start `moodwatch serve {role}`" if settings.database_url else "Start `moodwatch serve`"
        if role == "scorer" and stalled.keys() & {"cleaner", "recorder"}:
            start = f"It waits for the cleaner and the recorder, so mend those first. {start}"
        if not mark_us:
            yield trouble(f"the {role} has not run yet", f"{start}.")
        else:
            yield failed(
                f"the {role} has stopped or is behind, by {in_words(now_us - mark_us)}",
                f"{start}. If it runs, read its log, and add processes if it is busy.",
            )
    keeping_up = [role for role in role_marks_us(db) if role not in stalled]
    if "scorer" in keeping_up and (wait_us := now_us - (oldest_due_score_us(db) or now_us)) > LONG_WAIT_US:
        keeping_up.remove("scorer")
        yield failed(
            f"a score is {in_words(wait_us)} late", "Read the scorer's log, and add scorers if it is busy."
        )
    if keeping_up:
        yield ok(f"keeping up: {', '.join(keeping_up)}")


def _check_faults(db: Connection) -> Iterator[Finding]:
    for alert, goes_on in system_faults(db):
        level = failed if goes_on or alert.fault == "lost_records" else warning
        # What was said of a clock earlier may no longer hold.
        reasons = alert.reasons[:1] if alert.fault == "clock_step" else alert.reasons
        yield level("; ".join(reasons), _REMEDIES[alert.fault or ""])
    for cause, count in count_open_failures(db).items():
        if cause not in get_args(SystemFault):
            yield failed(
                f"patients for whom {cause.replace('_', ' ')}: {count:,}",
                "The console's technical alerts show who, and the workers' logs show where.",
            )
