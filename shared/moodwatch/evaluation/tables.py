"""Scores and alerts as CSV."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import get_args

from moodwatch.events import Alert, MoodState, Score

SCORE_COLUMNS = (
    *(
        "patient_id",
        "time",
        "status",
        "onset_risk",
        "risk_scale",
        "alert_threshold",
        "onset_risk_sd",
        "polarity",
    ),
    *(f"p_{state}" for state in get_args(MoodState)),
    *("entropy_nats", "episode_polarity", "reasons", "scorer", "trained_on_simulated", "influences"),
)
ALERT_COLUMNS = (
    *("patient_id", "time", "kind", "polarity", "reasons", "lead_time_days", "onset"),
    *("onset_risk", "risk_scale", "alert_id", "status", "round", "causes", "raised_by"),
)
# A negative number is no formula. Apostrophes already there get one more, so that a reader can take one off.
_FORMULA = re.compile(r"(?!-\d+\Z)'*[-=+@\t\r]")

WriteRows = Callable[[Iterable[Mapping[str, object]]], None]


def result_row(result: Score | Alert) -> dict[str, object]:
    row = {**vars(result), "reasons": "; ".join(result.reasons)}
    if isinstance(result, Alert):
        return row | {"causes": "; ".join(result.causes)}
    influences = "; ".join(f"{inputs} {amount:+z.4f}" for inputs, amount in (result.influences or {}).items())
    states = result.state_probabilities or {}
    return row | {f"p_{state}": share for state, share in states.items()} | {"influences": influences}


@contextmanager
def csv_table(path: Path, columns: Sequence[str]) -> Iterator[WriteRows]:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(columns)
        yield lambda rows: writer.writerows(
            [spreadsheet_cell(row.get(column)) for column in columns] for row in rows
        )


def spreadsheet_cell(value: object) -> object:
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dict | list):
        return json.dumps(value)
    if isinstance(value, str) and _FORMULA.match(value):
        return f"'{value}"  # or a spreadsheet would run it
    return value
