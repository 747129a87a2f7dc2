"""The concepts that a CDM's rows use. A whole vocabulary has millions, and many exports have next to none."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

from moodwatch.io.omop.cdm import Block, Cdm
from moodwatch.io.omop.source import Filter
from moodwatch.io.tables import Cells

# What the names of each table's concept columns begin with.
STEMS = {
    "visit_occurrence": "visit",
    "condition_occurrence": "condition",
    "drug_exposure": "drug",
    "measurement": "measurement",
    "observation": "observation",
}
STATUS_COLUMN = "condition_status_concept_id"


class Concept(NamedTuple):
    name: str
    vocabulary: str
    code: str


@dataclass(frozen=True)
class Vocabulary:
    concepts: dict[str, Concept]
    uses: dict[str, Counter[str]]  # rows with each concept, by column

    def names(self, block: Block) -> Cells:
        """The name of each row's standard concept, or else of its source concept, or else nothing."""
        stem = STEMS[block.name]
        standard, source = (block[f"{stem}{kind}_concept_id"].map(self.name_of) for kind in ("", "_source"))
        return standard.mask(standard == "", source)

    def name_of(self, concept_id: str) -> str:
        return self.concepts[concept_id].name if concept_id in self.concepts else ""


def concept_columns(table: str) -> list[str]:
    return [f"{STEMS[table]}_{column}" for column in ("concept_id", "source_concept_id", "source_value")]


def read_vocabulary(cdm: Cdm) -> Vocabulary:
    uses = {}
    for table in STEMS:
        cdm.on_rows(table)
        for column in concept_columns(table)[:2]:
            uses[column] = cdm.source.tally(table, column) if cdm.has(table, column) else Counter()
    if cdm.has("condition_occurrence", STATUS_COLUMN):
        uses[STATUS_COLUMN] = cdm.source.tally("condition_occurrence", STATUS_COLUMN)
    used = {concept_id for counts in uses.values() for concept_id in counts} - {"", "0"}
    columns = ("concept_id", "concept_name", "vocabulary_id", "concept_code")
    concepts = {
        concept_id: Concept(*rest)
        for block in cdm.blocks("concept", columns, only=Filter({"concept_id": used}))
        for concept_id, *rest in block.table.cells.itertuples(index=False, name=None)
    }
    return Vocabulary(concepts, uses)
