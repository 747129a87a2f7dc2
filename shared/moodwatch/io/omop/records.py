"""The rows that each become one record of a study: ratings, medications and notes.

Totals of the YMRS, the Hamilton and the MMSE are found by name, since sites code them locally. Notes are
de-identified before they touch the disk.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from sqlite3 import Connection

import numpy as np
from more_itertools import sliced
from numpy.typing import NDArray

from moodwatch.events import MAX_NOTE_CHARACTERS, OTHER_DRUG_CLASS
from moodwatch.io.omop.cdm import NO_DATE, Block, Cdm, Concept, Filter, Remark, Vocabulary, concept_columns
from moodwatch.io.omop.conditions import ICD_VOCABULARIES, Conditions
from moodwatch.io.omop.visits import Stay
from moodwatch.io.spellings import NO_TIME_US
from moodwatch.privacy import redact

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
_PART_CHARACTERS = MAX_NOTE_CHARACTERS - 1  # a spreadsheet's guard may add one
_MAX_POINTS = {"ymrs": 60, "hamd": 76, "mmse": 30, "phq9": 27, "phq9_item9": 3}
STAY_SCALES = ("ymrs", "hamd", "mmse")
ASSESSMENT_SCALES = ("ymrs", "hamd", "phq9", "phq9_item9")
# By code alone, since a source's "PHQ9" is the total at one site and the ninth item at another.
_LOINC_SCALES = {"44261-6": "phq9", "44260-8": "phq9_item9"}
_NAMES = {
    "ymrs": "ymrs|young.mania",
    "hamd": "ham.?d|hdrs|hrsd|hamilton(?:.s)?(?:[^a-z0-9]|rating|scale|for|of|17.?items?|17)*depression",
    "mmse": "mmse|mini.?mental",
}
# A name with any other word is that of an item, a subscale or another version.
_FILLERS = re.compile(
    r"total|sum|scores?|rating|scale|state|status|exam(ination)?|folstein|17.?(items?)?|[\W_]"
)
_MMSE_TOTAL = "42869860"  # LOINC 72106-8
_OTHER = "not a total of the YMRS, Hamilton, PHQ-9 or MMSE"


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


def read_notes(cdm: Cdm) -> Iterator[tuple[str, int, str, int]]:
    long_note = Remark(
        "note", "changed", f"over {MAX_NOTE_CHARACTERS:,} characters, so it is cut into several"
    )
    for block in cdm.blocks("note", ["person_id", "note_date", "note_text"], ["note_datetime"]):
        block = block.without(block["note_text"] == "", "no text")
        block = block.without(block.times_us("note")[0] == NO_TIME_US, NO_DATE)
        times_us, known_at_us = (own.tolist() for own in block.times_us("note"))
        for person, time_us, text, known_us in zip(
            block["person_id"], times_us, block["note_text"], known_at_us, strict=True
        ):
            text = redact(text.replace("\0", " ").replace("\r\n", "\n").replace("\r", "\n"))
            cdm.ledger.note(long_note, {"": int(len(text) > _PART_CHARACTERS)})
            for part in filter(None, map(str.strip, sliced(text, _PART_CHARACTERS))):
                yield person, time_us, part, known_us


def scale_named(name: str) -> str | None:
    for scale, pattern in _NAMES.items():
        rest, found = re.subn(pattern, "", name.lower())
        if found and not _FILLERS.sub("", rest):
            return scale
    return None


def _scale_of(concept: Concept) -> str | None:
    by_code = _LOINC_SCALES.get(concept.code) if concept.vocabulary == "LOINC" else None
    return by_code or scale_named(concept.name)


def read_ratings(
    cdm: Cdm, vocabulary: Vocabulary, stays: dict[str, Stay], conditions: Conditions
) -> Iterator[tuple[object, ...]]:
    """The rows of assessments.csv. A stay also gets its first rating on each scale."""
    ratings: defaultdict[tuple[str, int, str], list[tuple[float, int, str, str]]] = defaultdict(list)
    for table in ("measurement", "observation"):
        for block, scales in _rating_blocks(cdm, table, vocabulary, conditions):
            points, (times_us, known_at_us) = block.table.numbers("value_as_number"), block.times_us(table)
            in_range = (points >= 0) & (points <= [_MAX_POINTS[scale] for scale in scales])
            block.without(~in_range, "a rating without a number in its scale's range")
            block.without(in_range & (times_us == NO_TIME_US), NO_DATE)
            people, visits = block["person_id"].tolist(), block["visit_occurrence_id"].tolist()
            for row in np.flatnonzero(in_range & (times_us != NO_TIME_US)).tolist():
                own = float(points[row]), int(known_at_us[row]), visits[row], table
                ratings[people[row], int(times_us[row]), scales[row]].append(own)

    assessments: defaultdict[tuple[str, int, int], dict[str, float]] = defaultdict(dict)
    for (patient_id, time_us, scale), rows in sorted(ratings.items()):
        value, known_us, visit, _ = max(rows)
        stay = stays[visit] if visit in stays and stays[visit].patient_id == patient_id else None
        is_first_of_stay = stay is not None and scale in STAY_SCALES and scale not in stay.ratings
        if any(other != value for other, *_ in rows):
            reason = "two different ratings at the same time"
        elif scale == "mmse" and not is_first_of_stay:
            reason = "an MMSE that is not the first of a stay"
        else:
            if stay and is_first_of_stay:
                stay.ratings[scale] = time_us, value
            if scale != "mmse":
                assessments[patient_id, time_us, known_us][scale] = value
            continue
        for *_, table in rows:
            cdm.ledger.note(Remark(table, "left out", reason), {scale: 1})
    for (patient_id, time_us, known_us), totals in assessments.items():
        yield patient_id, time_us, *map(totals.get, ASSESSMENT_SCALES), known_us


def _rating_blocks(
    cdm: Cdm, table: str, vocabulary: Vocabulary, conditions: Conditions
) -> Iterator[tuple[Block, list[str]]]:
    """The source picks the few rows that may matter. The others are only counted."""
    standard, source, value = concept_columns(table)
    scales = {key: scale for key, concept in vocabulary.concepts.items() if (scale := _scale_of(concept))}
    scales[_MMSE_TOTAL] = "mmse"
    codes = {
        key
        for key in vocabulary.uses[source]
        if key in vocabulary.concepts and vocabulary.concepts[key].vocabulary in ICD_VOCABULARIES
    }
    only = Filter(
        {standard: scales.keys(), source: scales.keys() | codes}, {value: "|".join(_NAMES.values())}
    )

    def scales_of(block: Block) -> NDArray[np.str_]:
        cells = zip(block[standard], block[source], block[value], strict=True)
        return np.array(
            [scales.get(a) or scales.get(b) or scale_named(name) or "" for a, b, name in cells], str
        )

    others = Counter(vocabulary.uses[standard])
    if table in cdm.source.tables:
        cdm.ledger.read[table] = others.total()
    optional = [source, value, f"{table}_datetime", "value_as_number", "visit_occurrence_id"]
    for block in cdm.blocks(table, ["person_id", standard, f"{table}_date"], optional, only):
        block = block.where((scales_of(block) != "") | block[source].isin(codes))
        others.subtract(block[standard].tolist())
        block = block.of_known_people()
        found = scales_of(block)
        if len(coded := block.where(found == "")):
            conditions.take(coded)
        yield block.where(found != ""), found[found != ""].tolist()
    named = {f"{key} {vocabulary.name_of(key)}".strip(): rows for key, rows in others.most_common()}
    cdm.ledger.note(Remark(table, "left out", _OTHER), named)
