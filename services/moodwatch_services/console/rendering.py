"""Turns a template into a page. Everything that goes into one is escaped."""

from typing import get_args
from urllib.parse import urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from moodwatch.alerts import MAX_LEAD_DAYS
from moodwatch.events import LIMITS, SCALES, SELF_HARM, SYSTEM, Outcome, Polarity
from moodwatch.features import MEASURES
from moodwatch_services.console import wording
from moodwatch_services.console.passwords import MIN_CHARACTERS
from moodwatch_services.console.plots.canvas import histogram
from moodwatch_services.console.plots.measures import (
    actogram,
    daily_plot,
    rating_plot,
    risk_plots,
    signal_plot,
)
from moodwatch_services.console.programme import MIN_DRIFT_PATIENTS
from moodwatch_services.console.ratings import (
    RATED_FIELDS,
    RATINGS_SHOWN,
    band_of,
    bands_of,
    points_of,
    rated_on,
)


def url(path: str, **query: object) -> str:
    """A patient's id goes in the query, where any character is safe."""
    given = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(given)}" if given else path


TEMPLATES = Environment(
    loader=PackageLoader("moodwatch_services.console"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters |= {write.__name__: write for write in wording.FILTERS}
TEMPLATES.globals |= {
    **{
        helper.__name__: helper
        for helper in (
            *(url, zip, actogram, daily_plot, histogram, rating_plot, risk_plots, signal_plot),
            *(band_of, bands_of, points_of, rated_on),
        )
    },
    "QUEUE_TITLES": wording.QUEUE_TITLES,
    "SIGNAL_TITLES": wording.SIGNAL_TITLES,
    "MEASURE_TITLES": wording.MEASURE_TITLES,
    "MAX_LEAD_DAYS": MAX_LEAD_DAYS,
    "MIN_DRIFT_PATIENTS": MIN_DRIFT_PATIENTS,
    "MIN_CHARACTERS": MIN_CHARACTERS,
    "OUTCOMES": get_args(Outcome),
    "POLARITIES": get_args(Polarity),
    "DEVICE_MEASURES": [own.name for own in MEASURES if own.plotted and own.source != "self_report"],
    "SELF_REPORT_MEASURES": [own.name for own in MEASURES if own.plotted and own.source == "self_report"],
    "LIMITS": LIMITS,
    "RATED_FIELDS": RATED_FIELDS,
    "RATINGS_SHOWN": RATINGS_SHOWN,
    "SCALES": SCALES,
    "SELF_HARM": SELF_HARM,
    "SYSTEM": SYSTEM,
}


def compile_templates() -> None:
    for name in TEMPLATES.list_templates():
        TEMPLATES.get_template(name)


def page(request: Request, template: str, status: int = 200, /, **values: object) -> HTMLResponse:
    text = TEMPLATES.get_template(template).render(
        visitor=getattr(request.state, "visitor", None),
        path=request.url.path,
        done=wording.DONE.get(request.query_params.get("done", "")),
        **values,
    )
    return HTMLResponse(text, status)
