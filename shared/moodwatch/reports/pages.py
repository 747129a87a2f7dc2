"""Renders a report, which is one HTML file that loads nothing from anywhere, and its figures as JSON."""

import dataclasses
import json
from typing import Any

import numpy as np
from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from moodwatch.metrics import Estimate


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
