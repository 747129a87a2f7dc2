"""Whether medication changed from one episode to the next."""

from collections.abc import Sequence
from datetime import datetime
from itertools import pairwise

from moodwatch.events import Medication


def regimen_changes(medications: Sequence[Medication], moments: Sequence[datetime]) -> list[bool]:
    """For each moment, whether other drugs were being taken just before it than just before the last.

    Until the record begins the regimen is unknown, which is no change.
    """
    in_order = sorted(medications, key=lambda medication: medication.time)
    regimens = [_taken_before(moment, in_order) for moment in moments]
    return [False, *(before is not None and before != after for before, after in pairwise(regimens))]


def _taken_before(moment: datetime, in_order: Sequence[Medication]) -> set[str] | None:
    """A row holds until its end, or until a later row for the same drug."""
    latest = {row.drug.strip().casefold(): row for row in in_order if row.time < moment}
    if not latest:
        return None
    return {
        drug for drug, row in latest.items() if row.adherent is not False and (row.end or moment) >= moment
    }
