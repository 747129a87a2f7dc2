"""Each finished day of a wristband as it was measured, so that a score need not read its epochs again."""

from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import date

from sqlalchemy import Connection, bindparam, select

from moodwatch.features import CODE_FINGERPRINT, NeededInputs, day_span_us, days_reaching
from moodwatch.store.data.epochs import read_epoch_writes
from moodwatch.store.database import Row, digest, insert_rows
from moodwatch.store.schema import measured_days

_KEPT = select(measured_days.c.day, measured_days.c.inputs, measured_days.c.body).where(
    measured_days.c.patient_id == bindparam("patient_id"),
    measured_days.c.day >= bindparam("first_day"),
    measured_days.c.measured_us <= bindparam("time_us"),
)


class KeptDays:
    """One patient's. Make it before reading their epochs: a write in between then spoils what is measured."""

    def __init__(self, db: Connection, patient_id: str, needed: NeededInputs, first_time_us: int) -> None:
        self._patient_id, self._needed = patient_id, needed
        self._writes: Counter[int] = Counter()  # in each day's reach
        for midnight_us, writes in read_epoch_writes(db, patient_id, needed.from_us):
            for ordinal in days_reaching(midnight_us):
                self._writes[ordinal] += writes
        asked = {"patient_id": patient_id, "first_day": min(needed.days), "time_us": first_time_us}
        self.usable: dict[int, bytes] = {
            ordinal: body
            for ordinal, inputs, body in db.execute(_KEPT, asked).all()
            if ordinal in needed.days
            and needed.has_one_zone(date.fromordinal(ordinal))
            and inputs == self._inputs(ordinal)
        }

    def rows(self, finished: Mapping[int, bytes], time_us: int) -> list[Row]:
        """What to write, so that these days are kept too."""
        return [(self._patient_id, day, time_us, self._inputs(day), body) for day, body in finished.items()]

    def _inputs(self, ordinal: int) -> int:
        """Changes with anything that the day's measures depend on."""
        zone = self._needed.zone_on(day := date.fromordinal(ordinal))
        # The span shows a change in the zone's own rules.
        return digest(f"{CODE_FINGERPRINT} {zone} {day_span_us(day, zone)} {self._writes[ordinal]}".encode())


def write_measured_days(db: Connection, rows: Sequence[Row]) -> None:
    insert_rows(db, measured_days, rows, "replace")
