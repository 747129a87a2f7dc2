"""Whether each role keeps up, by the marks that it leaves in the store."""

from collections.abc import Iterator

from sqlalchemy import Connection

from moodwatch.store.gateways import list_gateways
from moodwatch.store.health import read_health
from moodwatch.times import MINUTE_US, wall_clock_us
from moodwatch_services.doctor.census import count_monitored
from moodwatch_services.doctor.findings import Finding, failed, ok, skipped, warning
from moodwatch_services.pager.heartbeat import STALLED_AFTER_US
from moodwatch_services.settings import ServerSettings
from moodwatch_streams.topics import TOPICS_OF_ROLE


def check(db: Connection, settings: ServerSettings) -> Iterator[Finding]:
    if settings.clock == "virtual":
        yield skipped("a virtual clock moves only with `moodwatch publish`")
        return
    health, now_us = read_health(db), wall_clock_us()
    # Before the first patient, a role that has not started makes nobody miss a page.
    trouble = failed if count_monitored(db) else warning
    # The embedded runner does the work of four roles, and leaves the scorer's mark.
    marks = TOPICS_OF_ROLE if settings.database_url else {"scorer": TOPICS_OF_ROLE["scorer"]}
    keeping_up: list[str] = []
    for role, topics in {**marks, "pager": ("pager",)}.items():
        through_us = min(health.through_us.get(topic, 0) for topic in topics)
        start = f"Start `moodwatch serve {role}`" if settings.database_url else "Start `moodwatch serve`"
        if role == "scorer" and settings.database_url and len(keeping_up) < 2:
            start = f"It waits for the cleaner and the recorder, so mend those first. {start}"
        if not through_us:
            yield trouble(f"the {role} has not run yet", f"{start}.")
        elif through_us < now_us - STALLED_AFTER_US:
            yield failed(
                f"the {role} has stopped or is behind, by {(now_us - through_us) // MINUTE_US:,} min",
                f"{start}. If it runs, read its log, and add processes if it is busy.",
            )
        else:
            keeping_up.append(role)
    if keeping_up:
        yield ok(f"keeping up: {', '.join(keeping_up)}")
    if health.rejected_records:
        yield warning(f"rejected records: {health.rejected_records:,}", "See `moodwatch rejected list`.")
    for gateway, is_valid, patients in list_gateways(db):
        if patients and not is_valid:
            yield warning(
                f"the gateway {gateway.name} is revoked, and still has patients: {patients:,}",
                "Give it a new token with `moodwatch gateway add`, or assign them to another.",
            )
