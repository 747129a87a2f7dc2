"""What moodwatch says about a patient."""

from typing import Annotated, Literal

from pydantic import Field

from moodwatch.events.base import Event, MoodState, Name, Polarity, Time

Share = Annotated[float, Field(ge=0, le=1)]
Direction = Literal["depressive", "manic"]
AlertKind = Literal["onset", "review", "technical"]


class Score(Event):
    type: Literal["score"] = "score"
    time: Time
    status: Literal["scored", "review", "insufficient_data"]
    scorer: Name
    onset_risk: Share | None = None
    # The detector's risk only orders weeks; a trained model's is a probability.
    risk_scale: Literal["ranking", "probability"]
    alert_threshold: Share
    onset_risk_sd: float | None = None
    polarity: Direction | None = None
    state_probabilities: dict[MoodState, Share] | None = None
    entropy_nats: float | None = None
    reasons: tuple[str, ...] = ()
    # How much lower a trained model puts the risk without each group of inputs, largest first.
    influences: dict[str, float] | None = None
    episode_polarity: Polarity | None = None  # of an episode that touches the scored week
    silent: bool = False  # nothing usable has come for days
    paused: bool = False  # raises no alert
    trained_on_simulated: bool = False
    live: bool = False  # false for history, which pages nobody


class OnsetConfirmed(Event):
    """Tells the alert policy of an onset, in order with the patient's scores."""

    type: Literal["onset_confirmed"] = "onset_confirmed"
    episode_id: Name
    onset: Time
    polarity: Polarity


class Alert(Event):
    """Sent when raised, and again under the same id when it gains or changes its lead time."""

    type: Literal["alert"] = "alert"
    alert_id: Name
    time: Time
    kind: AlertKind
    polarity: Direction | None = None
    onset_risk: Share | None = None
    risk_scale: Literal["ranking", "probability"]
    reasons: tuple[str, ...]
    live: bool = False
    episode_id: Name | None = None
    onset: Time | None = None
    lead_time_days: float | None = None
