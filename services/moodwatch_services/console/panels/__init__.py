"""Panels of the patient page that other models own.

A panel is a module here with a `TITLE` and `panel(db, chart, now_us)`, which gives None or an object for the
template of the same name in templates/panels. The chart holds every clinical record, but only the last four
weeks of self-reports and daily summaries.
"""

import logging
from dataclasses import dataclass
from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType

from sqlalchemy import Engine

from moodwatch.features import Chart
from moodwatch.store import reading

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Panel:
    title: str
    content: object | None  # None if it failed


def panel_modules() -> dict[str, ModuleType]:
    return {found.name: import_module(f"{__name__}.{found.name}") for found in iter_modules(__path__)}


def fill_panels(store: Engine, chart: Chart, now_us: int) -> dict[str, Panel]:
    panels = {}
    for name, module in panel_modules().items():
        try:
            with reading(store) as db:
                if (content := module.panel(db, chart, now_us)) is not None:
                    panels[name] = Panel(module.TITLE, content)
        except Exception as error:
            # A side model must not keep a clinician from an alert. The message may quote a record.
            log.error("the %s panel failed: %s", name, type(error).__name__)
            panels[name] = Panel(module.TITLE, None)
    return panels
