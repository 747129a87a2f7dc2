"""People, and their stays in hospital."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo

import numpy as np

from moodwatch.arrays import Bools, Int64s
from moodwatch.io.omop.cdm import NO_DATE, Block, Cdm, Vocabulary
from moodwatch.io.spellings import NO_TIME_US
from moodwatch.times import DAY_US, EARLIEST_YEAR, HOUR_US, LATEST_YEAR, local_date, local_time_us

_SEXES = {"8507": "male", "8532": "female"}
# Inpatient, emergency and inpatient, inpatient hospital, intensive care; emergency (two), observation room.
_INPATIENT_VISITS, _EMERGENCY_VISITS = ("9201", "262", "8717", "32037"), ("9203", "8870", "581385")
_HOSPITAL_WORDS = re.compile("inpatient|emergency room|intensive care", re.IGNORECASE)
_STILL_PATIENT = "32220"
# CDM 5.3 says "discharge", and 5.4 "discharged".
_DESTINATIONS = [
    f"{stem}_to_{kind}" for stem in ("discharge", "discharged") for kind in ("concept_id", "source_value")
]


@dataclass(slots=True)
class Stay:
    patient_id: str
    admitted_us: int
    discharged_us: int
    is_inpatient: bool
    is_ongoing: bool
    last_seen_us: int  # the visit's stated end, which for an ongoing stay is only the time of the extraction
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
        "visit_type_concept_id",
        *_DESTINATIONS,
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
        is_dated = admitted_us != NO_TIME_US
        ends_us = np.where(is_dated, block.ends_us("visit_end", admitted_us), NO_TIME_US)
        # The hour is for a day on which the clocks go back.
        is_inpatient = block["visit_concept_id"].isin(_INPATIENT_VISITS) | (
            ends_us > admitted_us + DAY_US + HOUR_US
        )
        is_ongoing = is_dated & _is_ongoing(block, ends_us, is_inpatient.to_numpy(bool))
        block.remark(is_ongoing & (ends_us != NO_TIME_US), "the stay was ongoing, so its end is left empty")
        discharged_us = np.where(is_ongoing, NO_TIME_US, ends_us)
        columns = block["person_id"], admitted_us, discharged_us, is_inpatient, is_ongoing, ends_us
        rows = zip(*(column.tolist() for column in columns), strict=True)
        stays.update(zip(block["visit_occurrence_id"], (Stay(*row) for row in rows), strict=True))
    return stays


def last_ongoing_day_us(stays: dict[str, Stay], zone: ZoneInfo) -> list[int]:
    """The day of the extraction, as `Block.days_us` gives days, if the end of an ongoing stay shows it."""
    last_us = max((stay.last_seen_us for stay in stays.values() if stay.is_ongoing), default=NO_TIME_US)
    return [] if last_us == NO_TIME_US else [local_time_us(local_date(last_us, zone), ZoneInfo("UTC"))]


def _is_ongoing(block: Block, ends_us: Int64s, is_inpatient: Bools) -> Bools:
    """The CDM requires an end, so an ongoing stay gets the day of the extraction, and not always a mark."""
    destinations = block.table.cells[_DESTINATIONS]
    has_destination = ~destinations.isin(["", "0"]).all(axis=1).to_numpy(bool)
    has_no_end = (ends_us == NO_TIME_US) | np.isin(block.days_us("visit_end"), block.cdm.extraction_days_us)
    has_not_left = destinations.isin([_STILL_PATIENT]).any(axis=1).to_numpy(bool) | (
        has_no_end & ~has_destination
    )
    is_marked = (block["visit_type_concept_id"] == _STILL_PATIENT).to_numpy(bool)
    return np.asarray(is_marked | (is_inpatient & has_not_left), bool)


def _is_overnight(block: Block) -> Bools:
    """Dates that a study cannot hold are in ISO form, so their text can be compared."""
    first_us, last_us = block.days_us("visit_start"), block.days_us("visit_end")
    is_later = (block["visit_end_date"].str[:10] > block["visit_start_date"].str[:10]).to_numpy(bool)
    return np.where(first_us == NO_TIME_US, is_later, last_us > first_us)
