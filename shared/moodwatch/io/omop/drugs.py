"""Drug exposures as medications."""

import re
from collections.abc import Iterator
from functools import lru_cache
from sqlite3 import Connection

from moodwatch.events import OTHER_DRUG_CLASS
from moodwatch.io.omop.cdm import NO_DATE, Cdm
from moodwatch.io.omop.ledger import Remark
from moodwatch.io.omop.vocabulary import Vocabulary, concept_columns
from moodwatch.io.wall_clock import NO_TIME_US

_TABLE = "drug_exposure"
_MAX_NAME_CHARACTERS = 255
_CLASSES = {
    "lithium": "lithium",
    "anticonvulsant": "valpro|divalproex|lamotrigine|carbamazepine|oxcarbazepine",
    "antipsychotic": "quetiapine|olanzapine|clozapine|asenapine|piprazole|sidone|cariprazine|lumateperone"
    "|risperidone|paliperidone|iloperidone|haloperidol|chlorpromazine|amisulpride",
    "antidepressant": "fluoxetine|paroxetine|duloxetine|vortioxetine|sertraline|citalopram|fluvoxamine|faxine"
    "|bupropion|mirtazapine|trazodone|triptyline|ipramine",
}


@lru_cache(maxsize=100_000)
def drug_class(name: str) -> str | None:
    """None for a drug that only a code names, which could be anything."""
    name = name.lower().removeprefix("concept ")
    unlisted = OTHER_DRUG_CLASS if re.search(r"[a-z]{5}", name) else None
    return next((kind for kind, pattern in _CLASSES.items() if re.search(pattern, name)), unlisted)


def read_medications(cdm: Cdm, vocabulary: Vocabulary, scratch: Connection) -> Iterator[tuple[object, ...]]:
    """A study has one row for a patient, a time and a drug, so exposures wait in `scratch` to be merged."""
    scratch.execute("CREATE TABLE drugs (person, start_us, drug, end_us, known_at_us)")
    standard, *sources = concept_columns(_TABLE)
    times = ["drug_exposure_start_datetime", "drug_exposure_end_date", "drug_exposure_end_datetime"]
    for block in cdm.blocks(_TABLE, ["person_id", standard, "drug_exposure_start_date"], [*sources, *times]):
        names, concepts, values = vocabulary.names(block), block[standard], block[sources[1]]
        by_id = ("concept " + concepts).mask(concepts.isin(["", "0"]), "")
        drugs = names.mask(names == "", values.mask(values == "", by_id))
        drugs = drugs.str.replace(r"[\x00-\x20]+", " ", regex=True).str[:_MAX_NAME_CHARACTERS].str.strip()
        block = block.without(drugs == "", "it names no drug")
        block = block.without(block.times_us("drug_exposure_start")[0] == NO_TIME_US, NO_DATE)
        rows = block["person_id"].index
        block.remark(
            names[rows] == "", "its concept is not in the concept table, so a code names the drug", drugs
        )
        starts_us, known_at_us = block.times_us("drug_exposure_start")
        ends_us = block.ends_us("drug_exposure_end", starts_us)
        columns = block["person_id"], starts_us, drugs[rows], ends_us, known_at_us
        scratch.executemany(
            "INSERT INTO drugs VALUES (?, ?, ?, ?, ?)", zip(*(c.tolist() for c in columns), strict=True)
        )

    merged = "SELECT person, start_us, drug, max(end_us), known_at_us, count(*) FROM drugs GROUP BY 1, 2, 3"
    repeat = Remark(_TABLE, "changed", "merged with another of the same drug and start, up to the later end")
    for person, start_us, drug, end_us, known_us, count in scratch.execute(merged):
        cdm.ledger.note(repeat, {"": count - 1})
        yield person, start_us, drug, end_us, drug_class(drug), known_us
