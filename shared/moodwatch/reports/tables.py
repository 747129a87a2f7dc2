"""Scores and alerts as the rows of a table."""

from pathlib import Path
from typing import TYPE_CHECKING, get_args

from moodwatch.events import Alert, MoodState, Score

if TYPE_CHECKING:
    import pandas as pd

_STATE_COLUMNS = [f"p_{state}" for state in get_args(MoodState)]
SCORE_COLUMNS = (
    *("patient_id", "time", "status", "onset_risk", "risk_scale", "alert_threshold", "onset_risk_sd"),
    "polarity",
    *_STATE_COLUMNS,
    *("entropy_nats", "episode_polarity", "reasons", "scorer", "trained_on_simulated", "influences"),
)
ALERT_COLUMNS = (
    *("patient_id", "time", "kind", "polarity", "reasons", "lead_time_days", "onset"),
    *("onset_risk", "risk_scale", "alert_id", "status", "round", "causes", "raised_by"),
)
_ESCAPED = r"^'('*[-=+@\t\r])"  # the apostrophe that keeps a spreadsheet from running a cell
_TIME_COLUMNS = ("time", "onset")
_FLOAT_COLUMNS = (
    "onset_risk",
    "alert_threshold",
    "onset_risk_sd",
    *_STATE_COLUMNS,
    "entropy_nats",
    "lead_time_days",
)


def result_row(result: Score | Alert) -> dict[str, object]:
    row = {**vars(result), "reasons": "; ".join(result.reasons)}
    if isinstance(result, Alert):
        return row | {"causes": "; ".join(result.causes)}
    influences = "; ".join(f"{inputs} {amount:+z.4f}" for inputs, amount in (result.influences or {}).items())
    states = result.state_probabilities or {}
    return row | {f"p_{state}": share for state, share in states.items()} | {"influences": influences}


def read_results(path: Path) -> "pd.DataFrame":
    """A table of scores or alerts. Its types do not depend on its rows, and an id such as 007 stays text."""
    import pandas as pd

    table = pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""])
    for name in table.columns:
        if name in _TIME_COLUMNS:
            table[name] = pd.to_datetime(table[name], utc=True, format="ISO8601").dt.as_unit("us")
        elif name in _FLOAT_COLUMNS:
            table[name] = table[name].astype("float64")
        elif name == "round":
            table[name] = table[name].astype("int64")
        elif name == "trained_on_simulated":
            table[name] = table[name] == "true"
        else:
            table[name] = table[name].str.replace(_ESCAPED, r"\1", regex=True)
    return table
