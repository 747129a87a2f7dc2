"""What a condition's status says: whether the patient had the condition, and whether they still have."""

import re
from functools import lru_cache
from typing import Literal

from moodwatch.io.omop.cdm import Block
from moodwatch.io.omop.vocabulary import STATUS_COLUMN, Vocabulary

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
