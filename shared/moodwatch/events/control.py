"""Messages about the system itself."""

from typing import Literal

from moodwatch.events.base import Result, Time


class Tick(Result):
    """Proves that time has passed on a partition, even when no patient sends anything."""

    type: Literal["tick"] = "tick"
    version: Literal[1] = 1


class Rejection(Result):
    """Says that a record was set aside. The record itself waits in the store under `rejection_id`."""

    type: Literal["rejection"] = "rejection"
    version: Literal[1] = 1
    rejection_id: str
    time: Time
    topic: str
    patient_id: str | None = None
    reason: str
