"""Conditions become the diagnoses of stays, and those that tell of a mood episode become episodes."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import groupby
from sqlite3 import Connection

import numpy as np

from moodwatch.events.admissions import MAX_DIAGNOSES
from moodwatch.icd import SYSTEM_NAMES, System, category_of, dotted, icd10_title
from moodwatch.omop.cdm import NO_DATE, Block, Cdm
from moodwatch.omop.episodes import RECOVERY_US, Span, join_episodes, meaning_of_code, meaning_of_name
from moodwatch.omop.ledger import Remark
from moodwatch.omop.visits import Stay
from moodwatch.omop.vocabulary import Concept, Vocabulary, concept_columns
from moodwatch.readers.wall_clock import NO_TIME_US

ICD_VOCABULARIES: dict[str, System] = {
    "ICD9CM": "icd9",
    **dict.fromkeys(("ICD10", "ICD10CM", "ICD10GM", "ICD10CN", "CIM10", "KCD7"), "icd10"),
}
_TABLE = "condition_occurrence"
_REPEAT = "its stay has the code already, so the two are merged"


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
        self._mentions: defaultdict[str, list[Span]] = defaultdict(list)
        self._systems: set[System] = set()
        self._last_us = NO_TIME_US
        scratch.execute("CREATE TABLE codes (visit, icd10, icd9, origin)")

    def read(self) -> None:
        required = ["person_id", "condition_concept_id", "condition_start_date"]
        times = ["condition_start_datetime", "condition_end_date", "condition_end_datetime"]
        for block in self._cdm.blocks(
            _TABLE, required, ["visit_occurrence_id", *concept_columns(_TABLE)[1:], *times]
        ):
            self.take(block)

    def take(self, block: Block) -> None:
        """Also for observations, which is where the CDM puts many codes of history and circumstance."""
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
        is_used = self._note_mentions(block, found, names.tolist(), stays) if block.name == _TABLE else False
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
                may_go_on = not episode.has_end and episode.end_us + RECOVERY_US > self._last_us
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
        self, block: Block, found: list[dict[System, str]], names: list[str], stays: list[Stay | None]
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
        is_used = is_telling & (starts_us != NO_TIME_US)
        people = block["person_id"].tolist()
        ends_us = block.where(is_used).ends_us("condition_end", starts_us[is_used]).tolist()
        for row, end_us in zip(np.flatnonzero(is_used).tolist(), ends_us, strict=True):
            meaning, stay, day_end_us = meanings[row], stays[row], int(day_ends_us[row])
            assert meaning
            discharged_us, hospitalized = (
                (stay.discharged_us, stay.is_inpatient) if stay else (NO_TIME_US, False)
            )
            has_end = end_us != NO_TIME_US or (hospitalized and discharged_us != NO_TIME_US)
            # A stay's codes are set at discharge, whatever date they carry.
            known_at_us = max(day_end_us, discharged_us)
            end_us = known_at_us if end_us == NO_TIME_US else end_us
            span = Span(int(starts_us[row]), end_us, known_at_us, meaning, hospitalized, has_end)
            self._mentions[people[row]].append(span)
        return list(is_used)

    def _leave_out(self, table: str, reason: str, code: str, rows: int) -> None:
        self._cdm.ledger.note(Remark(table, "left out", reason), {code: rows})
