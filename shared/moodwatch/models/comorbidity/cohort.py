"""A study's admissions as a table, the codes that each holds, and what the model is to tell of each."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd
from scipy import sparse

from moodwatch.arrays import Bools, Int64s
from moodwatch.errors import InputError
from moodwatch.events import HRV_SUMMARIES, Admission, Assessment, Episode, MoodState
from moodwatch.features import Chart, state_from_ratings, state_of
from moodwatch.icd import SYSTEM_NAMES, System, category_of, chapter_of, icd10_title
from moodwatch.io import (
    ADMISSIONS_FILE,
    DIAGNOSES_FILE,
    Study,
    merge_repeats,
    read_codes,
    read_labels,
    read_table,
)
from moodwatch.models.comorbidity.settings import PAPER_MIN_CODES, Kind, Selection
from moodwatch.times import DAY_US, HORIZON_US, MAX_TIME_US, to_us

# ICD-9 scatters what ICD-10 has in F30 to F39.
_MOOD_CODES: dict[System, tuple[str, ...]] = {
    "icd10": ("F3",),
    "icd9": ("296", "298.0", "300.4", "301.1", "311"),
}
_TIMES = ("admitted", "discharged", "consulted")
_NUMBERS = ("ymrs", "hamd", "mmse", *HRV_SUMMARIES)
_IS_FEMALE = {"female": 1, "f": 1, "woman": 1, "male": 0, "m": 0, "man": 0}
_ADULT_YEARS = 18
UNLABELLED = -1
MAX_CLASSES = 20
_FOLLOW_UP_US = 21 * DAY_US  # a later rating says too little about the week after discharge


class Code(NamedTuple):
    system: Literal[System, "group"]
    name: str

    @property
    def chapter(self) -> str | None:
        return None if self.system == "group" else chapter_of(self.name, self.system)

    @property
    def title(self) -> str:
        """ICD-9 has no titles here, so its chapter stands in."""
        if self.system == "group":
            return self.name
        title = icd10_title(self.name) if self.system == "icd10" else None
        return title or f"{self.chapter} ({SYSTEM_NAMES[self.system]} chapter)"


def node_of(system: System, code: str, groups: Mapping[str, str]) -> Code:
    group = group_of(system, code, groups)
    return Code("group", group) if group else Code(system, category_of(code))


def group_of(system: str, code: str, groups: Mapping[str, str]) -> str | None:
    """The group of the longest listed code that this one begins with."""
    beginnings = (f"{system}:{code[:length]}" for length in range(len(code), 2, -1))
    return next((groups[key] for key in beginnings if key in groups), None)


def is_mood_code(system: System, code: str) -> bool:
    return code.startswith(_MOOD_CODES[system])


def labels_of(codes: Sequence[Code]) -> list[str]:
    """Each code's name, with its system where another has the same."""
    uses = Counter(code.name for code in codes)
    return [code.name if uses[code.name] == 1 else f"{code.name} ({code.system})" for code in codes]


def read_groups(path: Path) -> dict[str, str]:
    """From a CSV file with the columns code, system and group."""
    table = read_table(path, ("code", "system", "group"))
    table.refuse((table.cells["group"] == "").to_numpy(bool), "group", "is missing")
    rows = {**read_codes(table), "group": table.cells["group"].to_numpy(object)}
    rows = merge_repeats(path, rows, ("system", "code"), table.cells.index.to_numpy())
    return dict(zip(rows["system"] + ":" + rows["code"], rows["group"], strict=True))


@dataclass(frozen=True)
class AdmissionCohort:
    path: Path
    table: pd.DataFrame  # an admission a row, in order of patient; `patient` numbers them
    codes: list[Code]  # sorted
    diagnoses: pd.DataFrame  # `row` of the table, `column` in `codes`, `is_mood` and `is_early`
    selection: Selection
    left_out: int  # admissions that the selection did not take

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def holds(self) -> sparse.csr_array:
        """(admissions, codes), of zeros and ones."""
        places = self.diagnoses["row"].to_numpy(np.int32), self.diagnoses["column"].to_numpy(np.int32)
        counts = sparse.csr_array((np.ones(len(self.diagnoses)), places), (len(self), len(self.codes)))
        return counts.sign()

    @property
    def patient(self) -> Int64s:
        return self.table["patient"].to_numpy(np.int64)

    @property
    def name(self) -> str:
        return self.path.resolve().name

    @property
    def is_simulated(self) -> bool:
        return bool(self.table["simulated"].any())

    def with_diagnoses(self, kept: "pd.Series[bool]") -> "AdmissionCohort":
        return replace(self, diagnoses=self.diagnoses[kept])


def read_cohort(study: Study, selection: Selection) -> AdmissionCohort:
    if study.admissions is None or "code" not in study.admissions.diagnoses:
        lacking = DIAGNOSES_FILE if study.admissions else ADMISSIONS_FILE
        raise InputError(study.path, f"has no {lacking}")
    table = _with_patients(pd.DataFrame(study.admissions.latest()), study)
    found = pd.DataFrame(study.admissions.diagnoses)
    found = found[found["withdrawn_at_us"] == MAX_TIME_US]
    row = pd.Index(table["admission_id"]).get_indexer(pd.Index(found["admission_id"]))
    pairs = found[["system", "code"]]
    which = pairs.groupby(["system", "code"], sort=False).ngroup().to_numpy(np.int64)
    distinct = list(pairs.drop_duplicates().itertuples(index=False, name=None))

    plain = [f"{system}:{category_of(code)}" for system, code in distinct]
    categories = np.unique(plain, return_inverse=True)[1]
    per_admission = pd.DataFrame({"row": row, "category": categories[which]}).drop_duplicates()["row"]
    taken = _is_taken(table, np.bincount(per_admission, minlength=len(table)), selection)

    nodes = [node_of(system, code, selection.groups) for system, code in distinct]
    columns = {code: column for column, code in enumerate(sorted(set(nodes)))}
    # A missing time is the least of integers, so nothing is early in an undated admission.
    rated_us = table["rated"].to_numpy("datetime64[us]").view(np.int64)
    diagnoses = pd.DataFrame(
        {
            "row": (taken.cumsum() - 1)[row],
            "column": np.array([columns[node] for node in nodes], np.int64)[which],
            "is_mood": np.array([is_mood_code(*pair) for pair in distinct], bool)[which],
            "is_early": found["known_at_us"].to_numpy() <= rated_us[row],
        }
    )[taken[row]]
    table = table[taken].reset_index(drop=True)
    return AdmissionCohort(study.path, table, list(columns), diagnoses, selection, int((~taken).sum()))


def days_between(first: Any, last: Any) -> "pd.Series[float]":
    """Of two columns of times, or of a column and one time."""
    days: pd.Series[float] = (last - first) / pd.Timedelta(days=1)
    return days


def _with_patients(table: pd.DataFrame, study: Study) -> pd.DataFrame:
    absent = {
        **dict.fromkeys(_TIMES, np.datetime64("NaT", "us")),
        **dict.fromkeys(_NUMBERS, np.nan),
        "state": None,
    }
    table = table.assign(**{name: blank for name, blank in absent.items() if name not in table})
    table["patient"], patient_ids = table["patient_id"].factorize()
    profiles = [study.profile(str(patient_id)) for patient_id in patient_ids.tolist()]
    traits = [
        (p.birth_year, _IS_FEMALE.get((p.sex or "").lower()), p.deprivation, p.isolated) for p in profiles
    ]
    birth_year, *rest = np.array(traits, np.float64).reshape(-1, 4)[table["patient"]].T
    table["female"], table["deprivation"], table["isolated"] = rest

    table["simulated"] = np.array([profile.simulated for profile in profiles], bool)[table["patient"]]
    table["local"] = table["admitted"]
    zones = np.array([profile.timezone for profile in profiles], object)[table["patient"]]
    for zone, admitted in table["admitted"].groupby(zones):
        local = admitted.dt.tz_localize("UTC").dt.tz_convert(str(zone))
        table.loc[admitted.index, "local"] = local.dt.tz_localize(None)
    table["age"] = table["local"].dt.year - birth_year
    table["stay_days"] = days_between(table["admitted"], table["discharged"])
    table["rated"] = table["consulted"].fillna(table["admitted"])
    return table


def _is_taken(table: pd.DataFrame, categories: Int64s, selection: Selection) -> Bools:
    taken = categories >= selection.min_codes
    if selection.paper_cohort:
        was_seen = table[["consulted", "ymrs", "hamd", "state"]].notna().any(axis=1)
        is_barred = (table["age"] < _ADULT_YEARS) | (table["stay_days"] <= 1)
        taken &= (categories >= PAPER_MIN_CODES) & (was_seen & ~is_barred).to_numpy()
    return taken


@dataclass(frozen=True)
class Target:
    kind: Kind
    name: str
    classes: list[str]  # of two, the second is the event
    labels: Int64s  # for each admission, its place in `classes` or UNLABELLED

    def rarest_of_patients(self, cohort: AdmissionCohort) -> "pd.Series[int]":
        """For each patient, how rare their rarest class is: 0 for none, and 1 for the commonest."""
        counts = np.bincount(self.labels[self.labels != UNLABELLED])
        rarity = np.append(np.argsort(np.argsort(-counts, kind="stable")) + 1, 0)
        return pd.Series(rarity[self.labels]).groupby(cohort.patient).max()


def state_target(cohort: AdmissionCohort) -> Target:
    return _target("state", "mood state", _states(cohort), list(get_args(MoodState)))


def onset_target(cohort: AdmissionCohort, study: Study) -> Target:
    """Only for a patient who was euthymic, and was seen again. Silence does not count as staying well."""
    outcomes: list[str | None] = [None] * len(cohort)
    is_at_risk = (pd.Series(_states(cohort)) == "euthymic") & cohort.table["discharged"].notna()
    discharges_us = cohort.table["discharged"].to_numpy("datetime64[us]").view(np.int64)
    patient_ids = cohort.table["patient_id"][is_at_risk]
    charts = {patient_id: Chart(patient_id, study.records(patient_id)) for patient_id in set(patient_ids)}
    for chart in charts.values():
        chart.advance(MAX_TIME_US)
    records_episodes = any(chart.all_of(Episode) for chart in charts.values())
    for row, patient_id in zip(patient_ids.index, patient_ids, strict=True):
        outcomes[row] = _onset_after(int(discharges_us[row]), charts[patient_id], records_episodes)
    return _target("onset", "onset within 7 days of discharge", outcomes, ["false", "true"])


def label_target(cohort: AdmissionCohort, study: Study, column: str) -> Target:
    assert study.admissions
    labels = read_labels(study.admissions.path, column).reindex(cohort.table["admission_id"])
    counts = labels.value_counts().sort_index().sort_values(ascending=False, kind="stable")
    if len(counts) > MAX_CLASSES:
        cause = f"{column} has {len(counts):,} different values, and a label may have {MAX_CLASSES}"
        raise InputError(study.admissions.path, cause)
    classes = ["false", "true"] if set(counts.index) == {"false", "true"} else counts.index.tolist()
    return _target("label", column, labels.tolist(), classes)


def _target(kind: Kind, name: str, labels: Sequence[str | None], classes: list[str]) -> Target:
    found = set(labels)
    present = [label for label in classes if label in found]
    places = {label: place for place, label in enumerate(present)}
    return Target(
        kind, name, present, np.array([places.get(label or "", UNLABELLED) for label in labels], np.int64)
    )


def _states(cohort: AdmissionCohort) -> list[str | None]:
    ratings = cohort.table[["state", "ymrs", "hamd"]].itertuples(index=False, name=None)
    return [state if pd.notna(state) else state_from_ratings(ymrs, hamd) for state, ymrs, hamd in ratings]


def _onset_after(discharged_us: int, chart: Chart, records_episodes: bool) -> str | None:
    spans = chart.episode_spans_in_hindsight()
    if spans.latest_touching(discharged_us, discharged_us):
        return None
    onsets_us: list[int] = spans.start_us.tolist()
    ill_us, well_us = onsets_us.copy(), list[int]()
    rated: list[Assessment | Admission] = [*chart.all_of(Assessment), *chart.all_of(Admission)]
    for rating in rated:
        time = rating.time if isinstance(rating, Assessment) else rating.consulted or rating.admitted
        if time and (state := state_of(rating)):
            (well_us if state == "euthymic" else ill_us).append(to_us(time))
    if any(0 < time_us - discharged_us <= HORIZON_US for time_us in ill_us):
        return "true"
    first_us = min((t for t in (*ill_us, *well_us) if t >= discharged_us + HORIZON_US), default=None)
    if first_us is None:
        return None
    if first_us - discharged_us > _FOLLOW_UP_US:
        return "false" if records_episodes else None
    # Whoever is ill at the first look after the week may have fallen ill within it. A dated onset tells.
    return "false" if first_us in (*well_us, *onsets_us) else None
