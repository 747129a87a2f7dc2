"""A study keeps an admission and its diagnoses in two tables, while an event holds both. This converts."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from moodwatch.events import Admission, Diagnosis, Known
from moodwatch.times import MAX_TIME_US, from_us, to_us

DIAGNOSIS_COLUMNS = ("admission_id", "code", "system", "known_at", "withdrawn_at")


class DatedDiagnosis(NamedTuple):
    diagnosis: Diagnosis
    known_at_us: int
    withdrawn_at_us: int = MAX_TIME_US

    def row(self, admission_id: str) -> dict[str, object]:
        withdrawn_at = from_us(self.withdrawn_at_us) if self.withdrawn_at_us < MAX_TIME_US else None
        cells = (
            admission_id,
            self.diagnosis.code,
            self.diagnosis.system,
            from_us(self.known_at_us),
            withdrawn_at,
        )
        return dict(zip(DIAGNOSIS_COLUMNS, cells, strict=True))


def as_known(rows: Sequence[Known[Admission]], dated: Sequence[DatedDiagnosis]) -> Iterator[Known[Admission]]:
    """One admission as it stood at each change. `rows` are its row and any corrections, oldest first."""
    moments_us = {
        *(row.known_at_us for row in rows),
        *(to_us(row.event.discharged) for row in rows if row.event.discharged),
        *(time_us for own in dated for time_us in (own.known_at_us, own.withdrawn_at_us)),
    }
    previous = None
    for now_us in sorted(time_us for time_us in moments_us if rows[0].known_at_us <= time_us < MAX_TIME_US):
        row = next(row.event for row in reversed(rows) if row.known_at_us <= now_us)
        under_way = row.discharged is not None and now_us < to_us(row.discharged)
        fields = row.model_dump(include={"patient_id", "admission_id", "admitted"} if under_way else None)
        fields["diagnoses"] = {
            own.diagnosis for own in dated if own.known_at_us <= now_us < own.withdrawn_at_us
        }
        if (admission := Admission.model_validate(fields)) != previous:
            yield Known(admission, now_us)
        previous = admission


def diagnosis_rows(versions: Iterable[Known[Admission]]) -> Iterator[dict[str, object]]:
    """The rows of diagnoses.csv for one patient's events, which come in the order known."""
    standing: dict[str, dict[Diagnosis, int]] = {}
    for known in versions:
        admission_id, now_us = known.event.admission_id, known.known_at_us
        before = standing.get(admission_id, {})
        after = standing[admission_id] = {own: before.get(own, now_us) for own in known.event.diagnoses}
        yield from (
            DatedDiagnosis(own, before[own], now_us).row(admission_id) for own in before if own not in after
        )
    for admission_id, kept in standing.items():
        yield from (DatedDiagnosis(*pair).row(admission_id) for pair in kept.items())
