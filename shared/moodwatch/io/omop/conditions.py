"""Conditions become the diagnoses of stays, and those that tell of a mood episode become episodes."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from sqlite3 import Connection
from typing import Literal

import numpy as np

from moodwatch.arrays import Int64s
from moodwatch.events import MAX_DIAGNOSES, OPEN_EPISODE_US
from moodwatch.icd import SYSTEM_NAMES, System, category_of, dotted, icd10_title
from moodwatch.io.omop.cdm import (
    NO_DATE,
    NO_END_DAY_US,
    STATUS_COLUMN,
    Block,
    Cdm,
    Concept,
    Remark,
    Vocabulary,
    concept_columns,
)
from moodwatch.io.omop.episodes import (
    RECOVERY_US,
    CodedEpisode,
    Meaning,
    join_episodes,
    meaning_of_code,
    meaning_of_name,
)
from moodwatch.io.omop.visits import Stay, last_ongoing_day_us
from moodwatch.io.spellings import NO_TIME_US
from moodwatch.times import DAY_US

Status = Literal["unconfirmed", "history", "resolved", "present"]
STATUS_COLUMNS = (STATUS_COLUMN, "condition_status_source_value")

# By id, since many exports have no concept table. The range is the whole Condition Status domain.
_CONCEPTS: dict[str, Status] = {
    **dict.fromkeys(map(str, range(32890, 32912)), "present"),
    **dict.fromkeys(("", "0", "4203942", "4230359"), "present"),  # none; the older admitting and final
    "32892": "unconfirmed",  # to be diagnosed by a procedure
    "32899": "unconfirmed",  # preliminary
    "4033240": "unconfirmed",  # the older preliminary
    "32906": "resolved",
    "4188893": "history",
}
# The domain has no concept for an excluded diagnosis, so sites bring their own. The first that fits counts.
_WORDS: dict[Status, str] = {
    "unconfirmed": r"rul(e|ed|ing).?out|\br/o\b|exclu(ded|sion)|refuted|negated|absent|error|erroneous"
    r"|deleted|(un|not.)confirmed|preliminary|provisional|differential|suspect|possible|probable|working",
    "history": r"history|\bh/o\b",
    "resolved": r"(?<!un)(?<!not.)resolved|inactive",
}
ICD_VOCABULARIES: dict[str, System] = {
    "ICD9CM": "icd9",
    **dict.fromkeys(("ICD10", "ICD10CM", "ICD10GM", "ICD10CN", "CIM10", "KCD7"), "icd10"),
}
_TABLE = "condition_occurrence"
_REPEAT = "its stay has the code already, so the two are merged"
_UNCONFIRMED = "its status says that it was excluded, or not confirmed"
_RESOLVED = "it is resolved and has no end, so it can end an episode but begins none"


def read_statuses(block: Block, vocabulary: Vocabulary) -> list[Status]:
    """A status that cannot be understood counts as none, and goes into the ledger."""
    concepts, values = (block[column] for column in STATUS_COLUMNS)
    names = concepts.map(vocabulary.name_of)
    reason = "its status is not in the concept table, so only the status's source value is heeded"
    block.remark(~concepts.isin(_CONCEPTS) & (names == ""), reason, concepts)
    return list(map(_status, concepts.tolist(), names.tolist(), values.tolist()))


@lru_cache(maxsize=10_000)
def _status(concept_id: str, name: str, source_value: str) -> Status:
    words = f"{name}; {source_value}".lower().replace("diagnosis of exclusion", "")
    for status, pattern in _WORDS.items():
        if _CONCEPTS.get(concept_id) == status or re.search(pattern, words):
            return status
    return "present"


@lru_cache(maxsize=100_000)
def readings(source: Concept | None, value: str) -> dict[System, str]:
    """What the code would be in each system that it can belong to. Some E and V codes fit both."""
    systems = list(SYSTEM_NAMES) if source is None and len(value) >= 3 else []
    if source and source.vocabulary in ICD_VOCABULARIES:
        systems, value = [ICD_VOCABULARIES[source.vocabulary]], source.code
    found = {}
    for system in systems:
        with suppress(ValueError):
            found[system] = dotted(value, system)
    if source is None and "icd10" in found and not icd10_title(category_of(found["icd10"])):
        del found["icd10"]
    return found


class Conditions:
    """Codes wait in `scratch`, since one that fits both systems is settled by the others of its stay."""

    def __init__(self, cdm: Cdm, vocabulary: Vocabulary, stays: dict[str, Stay], scratch: Connection) -> None:
        self._cdm, self._vocabulary, self._stays, self._scratch = cdm, vocabulary, stays, scratch
        self._mentions: defaultdict[str, list[CodedEpisode]] = defaultdict(list)
        self._systems: set[System] = set()
        self._last_us = NO_TIME_US
        self._extraction_days_us = cdm.extraction_days_us or last_ongoing_day_us(stays, cdm.zone)
        scratch.execute("CREATE TABLE codes (visit, icd10, icd9, origin)")

    def read(self) -> None:
        required = ["person_id", "condition_concept_id", "condition_start_date"]
        times = ["condition_start_datetime", "condition_end_date", "condition_end_datetime"]
        optional = ["visit_occurrence_id", *concept_columns(_TABLE)[1:], *times, *STATUS_COLUMNS]
        for block in self._cdm.blocks(_TABLE, required, optional):
            statuses = read_statuses(block, self._vocabulary)
            is_unconfirmed = [status == "unconfirmed" for status in statuses]
            block = block.without(is_unconfirmed, _UNCONFIRMED, block["condition_source_value"])
            if len(block):
                self.take(block, [status for status in statuses if status != "unconfirmed"])

    def take(self, block: Block, statuses: Sequence[Status] = ()) -> None:
        """Also for observations, which hold many codes of history and circumstance, and have no status."""
        _, source_ids, values = (block[column] for column in concept_columns(block.name))
        names, visits = self._vocabulary.names(block), block["visit_occurrence_id"].tolist()
        found = list(map(readings, map(self._vocabulary.concepts.get, source_ids.tolist()), values.tolist()))
        stays = [
            stay if (stay := self._stays.get(visit)) and stay.patient_id == person else None
            for visit, person in zip(visits, block["person_id"].tolist(), strict=True)
        ]
        self._systems.update(system for own in found if len(own) == 1 for system in own)
        self._scratch.executemany(
            "INSERT INTO codes VALUES (?, ?, ?, ?)",
            (
                (visit, own.get("icd10"), own.get("icd9"), block.name)
                for visit, own, stay in zip(visits, found, stays, strict=True)
                if own and stay
            ),
        )
        has_code, in_stay = np.array([[bool(own) for own in found], [stay is not None for stay in stays]])
        is_used = (
            self._note_mentions(block, found, names.tolist(), stays, statuses)
            if block.name == _TABLE
            else False
        )
        shown = (values + " " + names.mask(names == values, "")).str.strip()
        block.without(~has_code & np.logical_not(is_used), "no ICD-9 or ICD-10 code", shown)
        block.without(
            has_code & ~in_stay & np.logical_not(is_used), "not part of a stay; see --all-visits", shown
        )

    def diagnoses(self) -> Iterator[tuple[str, str, System]]:
        every_row = self._scratch.execute(
            "SELECT *, count(*) FROM codes GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3"
        )
        for visit, group in groupby(every_row, key=lambda row: row[0]):
            rows = [
                (
                    {system: code for system, code in zip(SYSTEM_NAMES, codes, strict=True) if code},
                    table,
                    count,
                )
                for _, *codes, table, count in group
            ]
            systems = {system for own, _, _ in rows if len(own) == 1 for system in own} or self._systems
            kept: dict[tuple[str, System], None] = {}
            for own, table, count in rows:
                system, *others = own if len(own) == 1 or len(systems) != 1 else systems
                if others:
                    self._leave_out(table, "its code fits both ICD-9 and ICD-10", own["icd10"], count)
                elif len(kept) == MAX_DIAGNOSES:
                    self._leave_out(table, f"its stay has over {MAX_DIAGNOSES} codes", own[system], count)
                else:
                    repeats = count - ((own[system], system) not in kept)
                    self._cdm.ledger.note(Remark(table, "changed", _REPEAT), {"": repeats})
                    kept[own[system], system] = None
            yield from ((visit, *diagnosis) for diagnosis in kept)

    def episodes(self) -> Iterator[tuple[object, ...]]:
        for patient_id, mentions in sorted(self._mentions.items()):
            for episode in join_episodes(mentions):
                is_recent = episode.end_us + RECOVERY_US > self._last_us
                may_go_on = not episode.has_end and (episode.is_ongoing or is_recent)
                end_us = None if may_go_on else episode.end_us
                yield (
                    patient_id,
                    episode.start_us,
                    end_us,
                    episode.meaning,
                    episode.hospitalized,
                    episode.known_at_us,
                )

    def _note_mentions(
        self,
        block: Block,
        found: list[dict[System, str]],
        names: list[str],
        stays: list[Stay | None],
        statuses: Sequence[Status],
    ) -> list[bool]:
        """Returns which rows went into an episode."""
        meanings = [
            meaning_of_code(*next(iter(own.items()))) if own else meaning_of_name(name)
            for own, name in zip(found, names, strict=True)
        ]
        values, (starts_us, day_ends_us) = (
            block["condition_source_value"],
            block.times_us("condition_start"),
        )
        self._last_us = max(self._last_us, int(starts_us.max()))
        is_vague = np.array([meaning == "unspecified" for meaning in meanings])
        is_telling = np.array([meaning is not None for meaning in meanings]) & ~is_vague
        block.remark(is_vague, "a bipolar code that names no polarity, so it makes no episode", values)
        block.remark(is_telling & (starts_us == NO_TIME_US), f"{NO_DATE}, so it makes no episode", values)
        is_past = np.array([status == "history" for status in statuses])
        block.remark(is_telling & is_past, "its status is history, so it makes no episode", values)
        is_used = is_telling & ~is_past & (starts_us != NO_TIME_US)
        people = block["person_id"].tolist()
        ends = _read_ends(block.where(is_used), starts_us[is_used], self._extraction_days_us)
        for row, (end_us, goes_on) in zip(np.flatnonzero(is_used).tolist(), ends, strict=True):
            meaning = meanings[row]
            assert meaning
            span = _span(meaning, int(starts_us[row]), int(day_ends_us[row]), end_us, goes_on, stays[row])
            if statuses[row] == "resolved" and not span.has_end:
                span = replace(span, end_us=int(day_ends_us[row]), only_ends=True)
                self._cdm.ledger.note(Remark(_TABLE, "changed", _RESOLVED), {values.iloc[row]: 1})
            self._mentions[people[row]].append(span)
        return list(is_used)

    def _leave_out(self, table: str, reason: str, code: str, rows: int) -> None:
        self._cdm.ledger.note(Remark(table, "left out", reason), {code: rows})


def _read_ends(block: Block, starts_us: Int64s, extraction_days_us: list[int]) -> list[tuple[int, bool]]:
    """Each condition's end, and whether that only says that the condition was still going on."""
    end_days_us = block.days_us("condition_end")
    # The CDM lets a condition's one known date stand for its end too.
    is_repeat = end_days_us == block.days_us("condition_start")
    is_extraction = np.isin(end_days_us, extraction_days_us) & ~is_repeat
    block.remark(is_repeat, "its end only repeats its date, so it counts as having none")
    block.remark(is_extraction, "its end is the day of the extraction, so it counts as having none")
    ends_us = np.where(is_repeat, NO_TIME_US, block.ends_us("condition_end", starts_us))
    return list(zip(ends_us.tolist(), (is_extraction | (end_days_us == NO_END_DAY_US)).tolist(), strict=True))


def _span(
    meaning: Meaning, start_us: int, day_end_us: int, end_us: int, goes_on: bool, stay: Stay | None
) -> CodedEpisode:
    """One code, which lasts to its own end, or else as long as its stay, or else to the end of its day."""
    discharged_us, hospitalized = (stay.discharged_us, stay.is_inpatient) if stay else (NO_TIME_US, False)
    was_discharged = hospitalized and discharged_us != NO_TIME_US
    # A stay's codes are set at discharge, whatever date they carry.
    known_at_us = max(day_end_us, discharged_us)
    if stay and stay.is_ongoing and (end_us == NO_TIME_US or _is_at_extraction(end_us, stay)):
        end_us, goes_on = stay.last_seen_us, True
    elif goes_on and end_us > start_us + OPEN_EPISODE_US:
        end_us = NO_TIME_US  # problem lists keep a code for years, and it must not swallow later episodes
    if goes_on and not was_discharged:
        last_us = max(known_at_us, end_us)
        return CodedEpisode(
            start_us, last_us, known_at_us, meaning, hospitalized, has_end=False, is_ongoing=True
        )
    if goes_on or end_us == NO_TIME_US:
        return CodedEpisode(start_us, known_at_us, known_at_us, meaning, hospitalized, has_end=was_discharged)
    return CodedEpisode(start_us, end_us, known_at_us, meaning, hospitalized, has_end=True)


def _is_at_extraction(end_us: int, stay: Stay) -> bool:
    """A condition may have the same stand-in for an end as its ongoing stay, with or without the hour."""
    return stay.last_seen_us != NO_TIME_US and end_us > stay.last_seen_us - DAY_US
