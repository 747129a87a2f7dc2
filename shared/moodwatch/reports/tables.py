"""Scores and alerts as the rows of a table."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, get_args

from moodwatch.alerts import MAX_LEAD_DAYS
from moodwatch.events import Alert, MoodState, Opening, Score
from moodwatch.times import DAY_US, to_us

if TYPE_CHECKING:
    import pandas as pd

_STATE_COLUMNS = [f"p_{state}" for state in get_args(MoodState)]
SCORE_COLUMNS = (
    *("patient_id", "time", "status", "onset_risk", "risk_scale", "alert_threshold", "onset_risk_sd"),
    "polarity",
    *_STATE_COLUMNS,
    *("entropy_nats", "episode_polarity", "reasons", "scorer", "trained_on_simulated", "influences"),
    *("opposite_risk", "limits"),
)
ALERT_COLUMNS = (
    *("patient_id", "time", "kind", "polarity", "reasons", "lead_time_days", "onset"),
    *("onset_risk", "risk_scale", "alert_id", "status", "round", "causes", "raised_by", "limit"),
)
_ESCAPED = r"^'('*[-=+@\t\r])"  # the apostrophe that keeps a spreadsheet from running a cell
_TIME_COLUMNS = ("time", "onset")
_FLOAT_COLUMNS = (
    "onset_risk",
    "opposite_risk",
    "alert_threshold",
    "onset_risk_sd",
    *_STATE_COLUMNS,
    "entropy_nats",
    "lead_time_days",
)


def score_rows(scores: Iterable[Score]) -> Iterator[dict[str, object]]:
    for score in scores:
        influences = (f"{inputs} {amount:+z.4f}" for inputs, amount in (score.influences or {}).items())
        yield {
            **vars(score),
            **{f"p_{state}": share for state, share in (score.state_probabilities or {}).items()},
            "reasons": "; ".join(score.reasons),
            "influences": "; ".join(influences),
            "limits": "; ".join(dict.fromkeys(breach.limit for breach in score.breaches or ())),
        }


def alert_rows(alerts: Iterable[Alert]) -> Iterator[dict[str, object]]:
    """A row for each time that one of a patient's alerts opened, in order of time."""
    openings = [(alert, opening) for alert in alerts for opening in alert.openings]
    for alert, opening in sorted(openings, key=lambda pair: pair[1].time):
        lead_days = _lead_days(alert, opening)
        yield {
            **vars(alert),
            **opening._asdict(),
            "reasons": "; ".join(opening.reasons),
            "limit": "; ".join(opening.limits),
            "causes": "; ".join(alert.causes),
            "lead_time_days": lead_days,
            "onset": alert.onset if lead_days else None,
        }


def _lead_days(alert: Alert, opening: Opening) -> float | None:
    """An opening that came too early, too late or by a safety limit did not warn of the alert's onset."""
    if alert.onset is None or opening.limits:
        return None
    days = (to_us(alert.onset) - to_us(opening.time)) / DAY_US
    return days if 0 < days <= MAX_LEAD_DAYS else None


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
