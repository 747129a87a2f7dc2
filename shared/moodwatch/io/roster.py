"""A study's patients, with their profiles."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import Any
from zoneinfo import ZoneInfo

from moodwatch.events import Profile
from moodwatch.io.study_tables import PATIENTS_FILE, merge_repeats, read_columns, table_columns, to_fields
from moodwatch.io.tables import Table, TableSource, read_table

EnrolledZone = Callable[[str], str | None]  # a patient's zone in a running system, by their id


def read_patients(path: TableSource, notices: list[str]) -> list[dict[str, Any]]:
    """The cells of each patient's row that are not empty, as fields of a profile."""
    table = read_table(path, ["patient_id"], table_columns(Profile)[1:])
    notices += table.notices
    rows = read_columns(table, Profile, table.cells.columns.tolist(), ZoneInfo("UTC"))
    return to_fields(merge_repeats(path, rows, ["patient_id"], table.cells.index.to_numpy()))


class Roster:
    """Who is in the study: those in patients.csv or, without that file, whoever appears."""

    def __init__(self, default_zone: ZoneInfo, enrolled_zone: EnrolledZone | None = None) -> None:
        self.profiles: dict[str, Profile] = {}
        self.with_own_zone: set[str] = set()
        self.enrolled_zones: dict[str, str] = {}
        self._default_zone = default_zone
        self._enrolled_zone = enrolled_zone
        self._closed = False

    def read(self, path: TableSource, notices: list[str]) -> None:
        for fields in read_patients(path, notices):
            self._add(fields)
        self._closed = True

    def admit(self, patient_id: str) -> None:
        """Raises ValueError with the rest of a sentence that begins with the id."""
        if patient_id in self.profiles:
            return
        if not patient_id:
            raise ValueError("is missing")
        if self._closed:
            alike = [known for known in self.profiles if loosely(known) == loosely(patient_id)]
            raise ValueError(
                f"is not in {PATIENTS_FILE}" + (f"; did you mean {alike[0]!r}?" if alike else "")
            )
        try:
            self._add({"patient_id": patient_id})
        except ValueError:
            raise ValueError("is too long for an id, or holds a control character") from None

    def admit_rows(self, table: Table) -> None:
        table.parsed("patient_id", self.admit)

    def zones(self) -> dict[str, ZoneInfo]:
        return {patient_id: profile.zone for patient_id, profile in self.profiles.items()}

    def without_zone(self) -> list[str]:
        return sorted(self.profiles.keys() - self.with_own_zone - self.enrolled_zones.keys())

    def lookalike_notices(self) -> list[str]:
        groups = defaultdict(list)
        for patient_id in self.profiles:
            groups[loosely(patient_id)].append(patient_id)
        alike = sorted(sorted(group) for group in groups.values() if len(group) > 1)
        return [f"{' and '.join(map(repr, group))} are read as different patients" for group in alike]

    def _add(self, fields: Mapping[str, object]) -> None:
        profile = Profile.model_validate({"timezone": self._default_zone.key, **fields})
        patient_id = profile.patient_id
        if zone := self._enrolled_zone and self._enrolled_zone(patient_id):
            self.enrolled_zones[patient_id] = zone
        if "timezone" in fields:
            self.with_own_zone.add(patient_id)
        elif zone:
            profile = profile.model_copy(update={"timezone": zone})
        self.profiles[patient_id] = profile


def loosely(patient_id: str) -> str:
    """What is left of an id after retyping, or after a spreadsheet took it for a number."""
    return patient_id.lower().removesuffix(".0").lstrip("0")
