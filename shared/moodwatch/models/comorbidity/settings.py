"""Which admissions and codes make up the network. The defaults are the paper's thresholds."""

from dataclasses import dataclass, field
from typing import Literal

Kind = Literal["state", "onset", "label"]  # of what a model is to tell
PAPER_MIN_CODES = 5
GIRVAN_NEWMAN_MAX_CODES = 100


@dataclass(frozen=True)
class Thresholds:
    min_admissions: int = 50  # for a code to be a node
    min_pairs: int = 30  # for two codes to be linked
    false_discovery_rate: float | None = None


@dataclass(frozen=True)
class Selection:
    min_codes: int = 0  # distinct categories that an admission needs
    paper_cohort: bool = False  # adults who stayed over a day, were rated, and have five categories
    groups: dict[str, str] = field(default_factory=dict)  # from `codes.read_groups`
