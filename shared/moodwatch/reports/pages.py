"""Renders reports, each one HTML file that loads nothing from anywhere, their JSON, and model cards."""

import dataclasses
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from moodwatch.metrics import Estimate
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


def render_page(package: str, template: str, /, **context: Any) -> str:
    """`template` lies in `package`'s templates folder. It may extend base.html and import parts.html."""
    pages = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("moodwatch.reports")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.filters |= {"number": number, "percent": percent, "p_value": p_value}
    return pages.get_template(template).render(context)


def number(value: float | None, digits: int = 0) -> str:
    return "n/a" if value is None else f"{value:z,.{digits}f}"


def percent(share: float | None, digits: int = 0) -> str:
    return "n/a" if share is None else f"{share:z.{digits}%}"


def with_interval(figure: Estimate, digits: int = 3) -> str:
    interval = (
        "" if figure.low is None else f" ({number(figure.low, digits)} to {number(figure.high, digits)})"
    )
    return number(figure.value, digits) + interval


def p_value(p: float | None) -> str:
    return "< 0.001" if p is not None and p < 0.001 else number(p, 3)


def as_json(figures: Any) -> str:
    """Dataclasses become objects and arrays lists. NaN is refused, since JSON has no such number."""
    return json.dumps(figures, indent=2, allow_nan=False, default=_plain) + "\n"


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else dataclasses.asdict(value)
