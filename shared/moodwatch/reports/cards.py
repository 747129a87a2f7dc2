"""What every model card says in the same words."""

from collections.abc import Iterable, Sequence

from moodwatch.models import Provenance

NOT_VALIDATED = "It is research software that supports a clinician's decision, with no clinical validation."


def data_line(origin: Provenance, sizes: str) -> str:
    return f"- Data: `{origin.study}`, of {'simulated' if origin.simulated else 'real'} patients: {sizes}."


def simulation_caution(origin: Provenance) -> list[str]:
    caution = "- It learned the simulator's assumptions. Its figures say nothing about real patients."
    return [caution] if origin.simulated else []


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """Markdown, with a blank line after it."""
    return [*(f"| {' | '.join(cells)} |" for cells in (headings, ["---"] * len(headings), *rows)), ""]
