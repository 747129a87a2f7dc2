"""Scores and alerts as the rows of a table."""

from typing import get_args

from moodwatch.events import Alert, MoodState, Score

SCORE_COLUMNS = (
    *("patient_id", "time", "status", "onset_risk", "risk_scale", "alert_threshold", "onset_risk_sd"),
    "polarity",
    *(f"p_{state}" for state in get_args(MoodState)),
    *("entropy_nats", "episode_polarity", "reasons", "scorer", "trained_on_simulated", "influences"),
)
ALERT_COLUMNS = (
    *("patient_id", "time", "kind", "polarity", "reasons", "lead_time_days", "onset"),
    *("onset_risk", "risk_scale", "alert_id", "status", "round", "causes", "raised_by"),
)


def result_row(result: Score | Alert) -> dict[str, object]:
    row = {**vars(result), "reasons": "; ".join(result.reasons)}
    if isinstance(result, Alert):
        return row | {"causes": "; ".join(result.causes)}
    influences = "; ".join(f"{inputs} {amount:+z.4f}" for inputs, amount in (result.influences or {}).items())
    states = result.state_probabilities or {}
    return row | {f"p_{state}": share for state, share in states.items()} | {"influences": influences}
