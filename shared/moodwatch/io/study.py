"""A study folder: patients, their records, and their recordings or epochs. See docs/reference/studies.md."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from hashlib import sha256
from operator import attrgetter
from os import PathLike
from pathlib import Path
from typing import cast
from urllib.parse import unquote

import numpy as np
import pandas as pd

from moodwatch.arrays import Int64s
from moodwatch.epochs import Epochs
from moodwatch.errors import InputError, MoodwatchError
from moodwatch.events import SYSTEM, Admission, Known, LimitChange, Profile, Record
from moodwatch.io.admissions import ADMISSIONS_FILE, DIAGNOSES_FILE, Admissions, read_admissions
from moodwatch.io.headers import did_you_mean
from moodwatch.io.roster import EnrolledZone, Roster
from moodwatch.io.study_epochs import check_epochs_file, read_epochs, split_epochs
from moodwatch.io.study_tables import (
    AS_RECEIVED,
    OMOP_FOLDER,
    PATIENTS_FILE,
    PROFILES_FILE,
    RECORD_TABLES,
    Rows,
    open_table,
    read_rows,
    to_records,
)
from moodwatch.io.tables import NamedFrame, Table, TableSource
from moodwatch.privacy import deidentified
from moodwatch.times import zone_named

_PARTS = (PATIENTS_FILE, *RECORD_TABLES, ADMISSIONS_FILE, DIAGNOSES_FILE, "recordings", "epochs")
_TABLE_SUFFIXES = (".csv", ".tsv", ".xls", ".xlsx", ".ods", ".parquet")
_FRAMES = Path("data frames")  # what messages and reports call a study that has no folder


@dataclass(frozen=True)
class _Patient:
    profile: Profile
    states_zone: bool  # if not, the profile's zone only serves to read the patient's times
    rows: dict[str, Rows]  # by file name
    epochs_file: TableSource | None
    recordings_folder: Path | None

    def digest(self) -> str:
        tables = [NamedFrame(name, pd.DataFrame(rows)) for name, rows in self.rows.items()]
        tables += [self.epochs_file] if isinstance(self.epochs_file, NamedFrame) else []
        return sha256(
            repr([self.profile, *((own.name, own.digest()) for own in tables)]).encode()
        ).hexdigest()


@dataclass(frozen=True, repr=False)
class Study:
    """A study whose tables have all been checked. Epochs and recordings stay on disk until asked for."""

    path: Path
    notices: list[str]  # for the user, such as a column that was ignored; reading recordings adds to them
    _patients: dict[str, _Patient]
    admissions: Admissions | None = None
    parts: Mapping[str, TableSource] = field(
        default_factory=dict
    )  # by their names in a folder, in lower case
    site_limits: tuple[Known[LimitChange], ...] = ()  # the changes for every patient, as they became known

    def __repr__(self) -> str:
        # A notebook saves what it shows, and the rows hold notes that are not yet de-identified.
        return f"<Study of {self.path}: {len(self._patients):,} patients, {len(self.notices):,} notices>"

    @property
    def patient_ids(self) -> list[str]:
        return sorted(self._patients)

    @property
    def is_simulated(self) -> bool:
        """True if any patient is."""
        return any(patient.profile.simulated for patient in self._patients.values())

    @property
    def frame_digests(self) -> list[str]:
        """Of each patient, if the study came as data frames and so has no file that shows a change."""
        return [self._patient(name).digest() for name in self.patient_ids if self.path == _FRAMES]

    def only(self, *patient_ids: str) -> "Study":
        """These patients alone. It pickles to the size of their rows, so hand this to a worker process."""
        patients = {name: self._patient(name) for name in patient_ids}
        admissions = self.admissions and self.admissions.only(*patient_ids)
        return Study(self.path, [], patients, admissions, site_limits=self.site_limits)

    def profile(self, patient_id: str) -> Profile:
        return self._patient(patient_id).profile

    def stated_profiles(self, patient_id: str) -> list[tuple[int, dict[str, object]]]:
        """Each version of the profile in order: when it was known, and the fields that the study fills in."""
        patient = self._patient(patient_id)
        assumed = set() if patient.states_zone or PROFILES_FILE in patient.rows else {"timezone"}
        return [
            (known.known_at_us, known.event.model_dump(exclude_unset=True, exclude=assumed))
            for known in self.records(patient_id, Profile)
        ]

    def records(self, patient_id: str, *models: type[Record], foresight: bool = True) -> list[Known[Record]]:
        """The profile and then every record, or those of `models`, in order of `known_at_us`, kind and key.

        Notes are de-identified. Without `foresight`, a row that has ended comes only whole, which is enough
        to know how things stand at the end.
        """
        patient = self._patient(patient_id)
        records: list[Known[Record]] = [] if PROFILES_FILE in patient.rows else [Known(patient.profile, 0)]
        for name, rows in patient.rows.items():
            if not models or RECORD_TABLES[name] in (Profile, *models):
                records += to_records(patient_id, rows, RECORD_TABLES[name], foresight)
        if self.admissions and (not models or Admission in models):
            records += self.admissions.records(patient_id)
        records = [Known(deidentified(known.event), known.known_at_us) for known in records]
        return sorted(records, key=attrgetter("known_at_us"))

    def epochs(self, patient_id: str) -> tuple[Epochs, Int64s]:
        """Versions of epochs in order of start and then of `known_at_us`, and when each was known."""
        patient = self._patient(patient_id)
        if patient.epochs_file is None:
            return Epochs.joined([]), np.empty(0, np.int64)
        return read_epochs(patient.epochs_file, patient.profile.zone)

    def recordings_folder(self, patient_id: str) -> Path | None:
        return self._patient(patient_id).recordings_folder

    def _patient(self, patient_id: str) -> _Patient:
        if isinstance(patient_id, str) and patient_id in self._patients:
            return self._patients[patient_id]
        such_as = "".join(f", such as {name!r}" for name in self.patient_ids[:1])
        raise InputError(self.path, f"has no patient {patient_id!r:.40}; ids are text{such_as}")


StudySource = str | PathLike[str] | Mapping[str, pd.DataFrame] | Study


def as_study(study: StudySource, timezone: str | None = None) -> Study:
    """A study as it is, or else what `read_study` makes of a folder or of data frames."""
    return study if isinstance(study, Study) else read_study(study, timezone)


def read_study(
    path: str | PathLike[str] | Mapping[str, pd.DataFrame],
    timezone: str | None = None,
    *,
    only: Collection[str] = _PARTS,
    enrolled_zone: EnrolledZone | None = None,
) -> Study:
    """Read and check a study, from its folder or from data frames.

    Parameters
    ----------
    path
        A study folder, or data frames by the names of its tables: "patients", "ema", "daily" and so on.
        "epochs" is one frame for all patients, with a `patient_id` column.
    timezone
        The IANA zone of patients who have none in their table and no `enrolled_zone`. By default, UTC.
    only
        The parts to read, by their names in a folder.
    enrolled_zone
        Gives a patient's zone in a running system, or None.

    Raises
    ------
    InputError
        With the table, the row and the cause.

    Examples
    --------
    >>> import pandas as pd
    >>> ema = pd.DataFrame({"patient_id": ["007"], "time": ["2024-01-01 10:00"], "mood": [50]})
    >>> read_study({"ema": ema}, "Europe/Oslo").patient_ids
    ['007']
    """
    if not isinstance(path, str | PathLike | Mapping):
        raise MoodwatchError(
            f"got a {type(path).__name__}; a study is a folder's path, or data frames by the names of its"
            " tables, as in {'ema': frame}"
        )
    notices: list[str] = []
    folder = _FRAMES if isinstance(path, Mapping) else Path(path)
    found = _name_frames(path) if isinstance(path, Mapping) else _find_parts(folder, notices)
    parts = {name: entry for name, entry in found.items() if name in only}
    roster = Roster(zone_named(timezone or "UTC"), enrolled_zone)
    if PATIENTS_FILE in parts:
        roster.read(parts[PATIENTS_FILE], notices)

    rows: defaultdict[str, dict[str, Rows]] = defaultdict(dict)
    site_limits: tuple[Known[LimitChange], ...] = ()
    for name, model in RECORD_TABLES.items():
        if name in parts:
            table = open_table(parts[name], model)
            if model is LimitChange:
                table, site_limits = _split_off_site_limits(table, timezone)
            roster.admit_rows(table)
            for patient_id, own_rows in read_rows(table, model, roster.zones()).items():
                rows[patient_id][name] = own_rows
            notices += table.notices

    admissions = None
    if ADMISSIONS_FILE in parts:
        table = open_table(parts[ADMISSIONS_FILE], Admission)
        roster.admit_rows(table)
        admissions = read_admissions(table, parts.get(DIAGNOSES_FILE), roster.zones(), notices)
    elif DIAGNOSES_FILE in parts:
        raise InputError(parts[DIAGNOSES_FILE], f"needs an {ADMISSIONS_FILE} that says whose they are")

    recordings = (
        per_patient(folder / own.name, "", roster, notices) if (own := parts.get("recordings")) else {}
    )
    epochs = _epochs_by_patient(parts["epochs"], roster, notices) if "epochs" in parts else {}
    ignored_columns: dict[str, str] = {}
    for file in epochs.values():
        # Files from one source share their columns, so each remark is made once.
        for notice in check_epochs_file(file):
            ignored_columns.setdefault(notice.removeprefix(str(file)), notice)
    notices += ignored_columns.values()

    if not roster.profiles:
        raise InputError(folder, "; ".join(["holds no patients", *notices]))
    notices += roster.lookalike_notices()
    notices += _zone_notices(folder, roster, timezone)
    with_stated_zone = roster.with_own_zone.union(roster.without_zone() if timezone else ())
    if (folder / OMOP_FOLDER).is_dir():
        # Such a study gives everyone the zone of a database's clocks, which need not be where they live.
        with_stated_zone -= roster.enrolled_zones.keys()
    patients = {
        name: _Patient(profile, name in with_stated_zone, rows[name], epochs.get(name), recordings.get(name))
        for name, profile in roster.profiles.items()
    }
    return Study(folder, notices, patients, admissions, parts, site_limits)


def _split_off_site_limits(
    table: Table, timezone: str | None
) -> tuple[Table, tuple[Known[LimitChange], ...]]:
    """The patients' rows, and the changes in the rows that name no patient."""
    is_sites = table.cells["patient_id"].isin(["", SYSTEM])
    if not is_sites.any():
        return table, ()
    sites = replace(table, cells=table.cells[is_sites].assign(patient_id=SYSTEM))
    if AS_RECEIVED not in table:  # in a table that somebody typed, the id may have been forgotten
        rows = ", ".join(map(str, sites.cells.index))
        table.notices.append(f"{table.path}: these rows name no patient, and so hold for everybody: {rows}")
    own_rows = read_rows(sites, LimitChange, {SYSTEM: zone_named(timezone or "UTC")})[SYSTEM]
    changes = (
        Known(cast(LimitChange, deidentified(known.event)), known.known_at_us)
        for known in to_records(SYSTEM, own_rows, LimitChange, foresight=False)
    )
    return replace(table, cells=table.cells[~is_sites]), tuple(sorted(changes, key=attrgetter("known_at_us")))


def _zone_notices(folder: Path, roster: Roster, timezone: str | None) -> Iterator[str]:
    if timezone is None and (zoneless := roster.without_zone()):
        yield (
            f"{folder}: no time zone is given for {_some_of(zoneless)}, so their days and any times without"
            f" an offset are read as UTC; give one in {PATIENTS_FILE} or with --timezone"
        )
    elsewhere = {name for name, zone in roster.enrolled_zones.items() if zone != timezone}
    if timezone and (overruled := sorted(elsewhere - roster.with_own_zone)):
        yield (
            f"{folder}: --timezone does not apply to {_some_of(overruled)}, whose times without an offset are"
            " read in the zone in which they are enrolled"
        )


def _some_of(patient_ids: list[str]) -> str:
    return patient_ids[0] + (f" and {len(patient_ids) - 1:,} more" if len(patient_ids) > 1 else "")


def _find_parts(folder: Path, notices: list[str]) -> dict[str, Path]:
    parts: dict[str, Path] = {}
    entries = _entries(folder)
    for entry in entries:
        name = entry.name.lower()
        if name in parts:
            raise InputError(folder, f"holds both {parts[name].name} and {entry.name}")
        if name in _PARTS:
            parts[name] = entry
        else:
            hint = did_you_mean(name, _PARTS)
            if hint or entry.suffix.lower() in _TABLE_SUFFIXES:
                notices.append(f"{entry}: ignored, as no part of a study has this name{hint}")
    if not parts:
        raise InputError(folder, f"holds none of a study's {', '.join(_PARTS)}" if entries else "is empty")
    return parts


def _name_frames(frames: Mapping[str, pd.DataFrame]) -> dict[str, TableSource]:
    part_of = {part.removesuffix(".csv"): part for part in _PARTS if part != "recordings"}
    parts: dict[str, TableSource] = {}
    for key, frame in frames.items():
        name = str(key).lower().removesuffix(".csv")
        if name not in part_of:
            hint = did_you_mean(name, list(part_of)) or f"; a study has {', '.join(part_of)}"
            raise InputError(_FRAMES, f"no table is named {key!r}{hint}")
        if part_of[name] in parts:
            raise InputError(_FRAMES, f"two tables are named {name}")
        if not isinstance(frame, pd.DataFrame):
            raise InputError(key, f"is a {type(frame).__name__}, not a pandas data frame")
        parts[part_of[name]] = NamedFrame(name, frame)
    return parts


def _epochs_by_patient(source: TableSource, roster: Roster, notices: list[str]) -> Mapping[str, TableSource]:
    """A folder has a file for each patient, and a data frame has a column that says whose each row is."""
    if isinstance(source, Path):
        return per_patient(source, ".parquet", roster, notices)
    return split_epochs(source, roster, notices)


def per_patient(folder: Path, suffix: str, roster: Roster, notices: list[str]) -> dict[str, Path]:
    """The entries named after patients: files that end in `suffix` or, without one, folders."""
    found = {}
    for entry in _entries(folder):
        if not (entry.suffix.lower() == suffix if suffix else entry.is_dir()):
            expected = f"{entry.parent.name}/<patient_id>{suffix or '/'}"
            notices.append(f"{entry}: ignored, as it is not of the form {expected}")
            continue
        patient_id = entry.stem if suffix else entry.name
        if patient_id not in roster.profiles and unquote(patient_id) in roster.profiles:
            patient_id = unquote(patient_id)  # a file's name cannot hold every character of an id
        try:
            roster.admit(patient_id)
        except ValueError as error:
            raise InputError(entry, f"patient {patient_id!r} {error}") from None
        found[patient_id] = entry
    return found


def _entries(folder: Path) -> list[Path]:
    """The folder's contents, less what file managers and open spreadsheets leave there."""
    try:
        return sorted(
            entry for entry in folder.iterdir() if not entry.name.startswith((".", "~$", "__MACOSX"))
        )
    except FileNotFoundError:
        raise InputError(folder, "no such folder") from None
    except NotADirectoryError:
        raise InputError(folder, "is a file, not a folder") from None
    except OSError as error:
        raise InputError(folder, f"cannot be read: {error.strerror}") from None
