"""Tells people of records that Kafka dropped before anybody had read them."""

import logging

from sqlalchemy import Connection

from moodwatch.alerts import Fault
from moodwatch.events import SYSTEM
from moodwatch.pipeline import report_faults
from moodwatch.times import wall_clock_us
from moodwatch_streams.metrics import LOST_RECORDS

log = logging.getLogger(__name__)


def report_loss(db: Connection, topic: str, partition: int, offsets: range) -> None:
    """A few of the offsets may have been ticks, or the ends of transactions. Nobody can tell any more."""
    reason = (
        f"Kafka dropped {len(offsets):,} records before they were read: offsets {offsets[0]} to {offsets[-1]}"
        f" of {topic}, partition {partition}"
    )
    if topic == "scores":
        reason += ". The store still had them, so no alert is lost"
    report_faults(db, [Fault(SYSTEM, "lost_records", reason)], wall_clock_us())
    log.error("%s", reason)
    LOST_RECORDS.labels(topic).inc(len(offsets))
