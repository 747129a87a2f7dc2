"""What may be passed on to the patient. It never decides what their care team is told."""

from moodwatch.events import Preference, Score


def is_confident(score: Score) -> bool:
    """A model gave a probability without abstaining, clear of the threshold by its own uncertainty."""
    if score.onset_risk is None or score.status != "scored" or score.risk_scale != "probability":
        return False
    return abs(score.onset_risk - score.alert_threshold) >= (score.onset_risk_sd or 0)


def may_share(preference: Preference | None, confident: bool) -> bool:
    """A patient who has not been asked is told of no prediction."""
    return preference == "all" or (preference == "confident" and confident)
