"""People, and their stays in hospital."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from moodwatch.arrays import Bools
from moodwatch.omop.cdm import NO_DATE, Block, Cdm
from moodwatch.omop.vocabulary import Vocabulary
from moodwatch.readers.wall_clock import NO_TIME_US
from moodwatch.times import DAY_US, EARLIEST_YEAR, HOUR_US, LATEST_YEAR

_SEXES = {"8507": "male", "8532": "female"}
# Inpatient, emergency and inpatient, inpatient hospital, intensive care; emergency (two), observation room.
_INPATIENT_VISITS, _EMERGENCY_VISITS = ("9201", "262", "8717", "32037"), ("9203", "8870", "581385")
_HOSPITAL_WORDS = re.compile("inpatient|emergency room|intensive care", re.IGNORECASE)


@dataclass(slots=True)
class Stay:
    patient_id: str
    admitted_us: int
    discharged_us: int
    is_inpatient: bool
    ratings: dict[str, tuple[int, float]] = field(default_factory=dict)  # the first of each, and when


def read_people(cdm: Cdm) -> Iterator[tuple[str, str | None, int | None]]:
    """Each one's id, sex and year of birth. It fills `cdm.people`."""
    for block in cdm.blocks("person", ["person_id"], ["gender_concept_id", "year_of_birth"]):
        block = block.without(block["person_id"] == "", "no person_id")
        ids = block["person_id"]
        block = block.without(
            ids.duplicated() | np.array([person in cdm.people for person in ids], bool),
            "a repeated person_id",
        )
        cdm.people.update(block["person_id"].tolist())
        years, genders = block.table.numbers("year_of_birth"), block["gender_concept_id"]
        is_year = (years >= EARLIEST_YEAR) & (years < LATEST_YEAR)
        block.remark(~is_year, "no year of birth from 1900 to 2199, so it is left empty")
        block.remark(~genders.isin(_SEXES), "neither male nor female, so the sex is left empty", genders)
        for person, gender, year, is_usable in zip(block["person_id"], genders, years, is_year, strict=True):
            yield person, _SEXES.get(gender), int(year) if is_usable else None


def read_stays(cdm: Cdm, vocabulary: Vocabulary, all_visits: bool) -> dict[str, Stay]:
    """By visit id. A visit of any kind is a stay if it runs into another day."""
    stays: dict[str, Stay] = {}
    required = ["visit_occurrence_id", "person_id", "visit_concept_id", "visit_start_date"]
    optional = [
        "visit_source_concept_id",
        "visit_start_datetime",
        "visit_end_date",
        "visit_end_datetime",
    ]
    for block in cdm.blocks("visit_occurrence", required, optional):
        kinds, names = block["visit_concept_id"], vocabulary.names(block)
        is_stay = (
            kinds.isin(_INPATIENT_VISITS + _EMERGENCY_VISITS)
            | names.str.contains(_HOSPITAL_WORDS)
            | _is_overnight(block)
        )
        if not all_visits:
            reason = "not a stay in hospital; see --all-visits"
            block = block.without(~is_stay, reason, (kinds + " " + names).str.strip())
        ids = block["visit_occurrence_id"]
        is_taken = (ids == "") | ids.duplicated() | np.array([visit in stays for visit in ids], bool)
        block = block.without(is_taken, "a missing or repeated visit_occurrence_id")
        admitted_us = block.times_us("visit_start")[0]
        block.remark(admitted_us == NO_TIME_US, f"{NO_DATE}, so the admission is undated")
        discharged_us = np.where(
            admitted_us == NO_TIME_US, NO_TIME_US, block.ends_us("visit_end", admitted_us)
        )
        # The hour is for a day on which the clocks go back.
        is_inpatient = block["visit_concept_id"].isin(_INPATIENT_VISITS) | (
            discharged_us > admitted_us + DAY_US + HOUR_US
        )
        rows = zip(
            block["person_id"],
            admitted_us.tolist(),
            discharged_us.tolist(),
            is_inpatient.tolist(),
            strict=True,
        )
        stays.update(zip(block["visit_occurrence_id"], (Stay(*row) for row in rows), strict=True))
    return stays


def _is_overnight(block: Block) -> Bools:
    """Dates that a study cannot hold are in ISO form, so their text can be compared."""
    first_us, last_us = block.days_us("visit_start"), block.days_us("visit_end")
    is_later = (block["visit_end_date"].str[:10] > block["visit_start_date"].str[:10]).to_numpy(bool)
    return np.where(first_us == NO_TIME_US, is_later, last_us > first_us)
