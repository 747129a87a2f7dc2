"""The model card that travels with a bundle."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from moodwatch.models import Provenance

_NOT_VALIDATED = "It is research software that supports a clinician's decision, with no clinical validation."
_SIMULATED = "It learned the simulator's assumptions. Its figures say nothing about real patients."


@dataclass(frozen=True)
class ModelCard:
    """What one kind of model has to say. Every card has the same order and the same cautions."""

    title: str
    purpose: str
    sizes: str  # of the data
    facts: Sequence[str]
    figures: Sequence[str]  # lines of Markdown
    cautions: Sequence[str] = ()

    def markdown(self, origin: Provenance) -> str:
        who = "simulated" if origin.simulated else "real"
        data = f"Data: `{origin.study}`, of {who} patients: {self.sizes}."
        points = [data, *self.facts, *[_SIMULATED] * origin.simulated, *self.cautions]
        head = [f"# {self.title}", "", self.purpose, _NOT_VALIDATED, ""]
        return "\n".join([*head, *(f"- {point}" for point in points), "", *self.figures]).rstrip() + "\n"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """Markdown, with a blank line after it."""
    return [*(f"| {' | '.join(cells)} |" for cells in (headings, ["---"] * len(headings), *rows)), ""]
