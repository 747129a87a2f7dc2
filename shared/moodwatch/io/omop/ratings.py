"""Totals of the YMRS, the Hamilton and the MMSE. They are found by name, since sites code them locally."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from moodwatch.io.omop.cdm import NO_DATE, Block, Cdm
from moodwatch.io.omop.conditions import ICD_VOCABULARIES, Conditions
from moodwatch.io.omop.ledger import Remark
from moodwatch.io.omop.source import Filter
from moodwatch.io.omop.visits import Stay
from moodwatch.io.omop.vocabulary import Vocabulary, concept_columns
from moodwatch.io.wall_clock import NO_TIME_US

MAX_POINTS = {"ymrs": 60, "hamd": 76, "mmse": 30}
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
_OTHER = "not a total of the YMRS, Hamilton or MMSE"


def scale_named(name: str) -> str | None:
    for scale, pattern in _NAMES.items():
        rest, found = re.subn(pattern, "", name.lower())
        if found and not _FILLERS.sub("", rest):
            return scale
    return None


def read_ratings(
    cdm: Cdm, vocabulary: Vocabulary, stays: dict[str, Stay], conditions: Conditions
) -> Iterator[tuple[object, ...]]:
    """The rows of assessments.csv. A stay also gets its first rating on each scale."""
    ratings: defaultdict[tuple[str, int, str], list[tuple[float, int, str, str]]] = defaultdict(list)
    for table in ("measurement", "observation"):
        for block, scales in _rating_blocks(cdm, table, vocabulary, conditions):
            points, (times_us, known_at_us) = block.table.numbers("value_as_number"), block.times_us(table)
            in_range = (points >= 0) & (points <= [MAX_POINTS[scale] for scale in scales])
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
        is_first_of_stay = stay is not None and scale not in stay.ratings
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
        yield patient_id, time_us, totals.get("ymrs"), totals.get("hamd"), known_us


def _rating_blocks(
    cdm: Cdm, table: str, vocabulary: Vocabulary, conditions: Conditions
) -> Iterator[tuple[Block, list[str]]]:
    """The source picks the few rows that may matter. The others are only counted."""
    standard, source, value = concept_columns(table)
    scales = {
        key: scale for key, concept in vocabulary.concepts.items() if (scale := scale_named(concept.name))
    }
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
