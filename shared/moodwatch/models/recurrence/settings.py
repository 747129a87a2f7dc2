"""The models that a bundle can hold, and how hard their settings are searched for."""

from dataclasses import dataclass
from itertools import product
from typing import Literal, NamedTuple, get_args

Candidate = Literal["logistic", "counting_rgcn", "rgcn"]
CANDIDATES: tuple[Candidate, ...] = get_args(Candidate)
TITLES: dict[Candidate, str] = {
    "logistic": "Logistic, counts and means",
    "counting_rgcn": "R-GCN that counts",
    "rgcn": "R-GCN",
}
SEEDS = (42, 43, 44)


class Setting(NamedTuple):
    learning_rate: float
    dropout: float
    weight_decay: float


PAPER_SETTING = Setting(1e-3, 0.2, 1e-4)
FULL_GRID = tuple(Setting(*values) for values in product((5e-4, 1e-3), (0.1, 0.2, 0.3), (0.0, 1e-4, 1e-3)))
# Between them, these hold every value of the full grid.
SHORT_GRID = (PAPER_SETTING, Setting(1e-3, 0.1, 0.0), Setting(5e-4, 0.2, 1e-4), Setting(1e-3, 0.3, 1e-3))


@dataclass(frozen=True)
class Effort:
    grid: tuple[Setting, ...] = SHORT_GRID
    epochs: int = 200
    patience: int = 20
    batch_size: int = 64
