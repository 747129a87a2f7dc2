"""What a clinician fills in, and the event that it becomes."""

from collections.abc import Mapping
from datetime import UTC, date, datetime, time, timedelta
from typing import Annotated, Any, Literal

from pydantic import Field

from moodwatch.errors import MoodwatchError
from moodwatch.events import (
    LONGEST_SNOOZE,
    Action,
    Direction,
    Episode,
    Name,
    Outcome,
    Polarity,
    StrictModel,
    Time,
)
from moodwatch.features import Chart
from moodwatch.times import EARLIEST_YEAR, to_us
from moodwatch_services.console.wording import day

Act = Literal["acknowledge", "snooze", "resolve", "override", "episode"]
Day = Annotated[date, Field(gt=date(EARLIEST_YEAR, 1, 1))]
_HOUR = timedelta(hours=1)


class _ActionForm(StrictModel):
    """Who acts, and when, is not for the sender to say."""

    alert_id: Name | None = None
    note: str | None = None
    owner: Name | None = None
    hours: Annotated[int, Field(ge=1, le=LONGEST_SNOOZE // _HOUR)] | None = None
    outcome: Outcome | None = None
    score_time: Time | None = None
    verdict: Literal["not_at_risk", Direction] | None = None


class _EpisodeForm(StrictModel):
    episode_id: Name | None = None  # of one to end or correct
    polarity: Polarity
    start: Day
    end: Day | None = None
    withdrawn: bool = False  # it was entered in error


def action_from(fields: Mapping[str, Any], act: Act, patient_id: str, by: str, now: datetime) -> Action:
    form = _ActionForm.checked(fields)
    given = form.model_dump(exclude={"hours"}) | {"act": act, "patient_id": patient_id, "by": by, "time": now}
    if act == "snooze":
        given |= {"until": now + (form.hours or 24) * _HOUR, "owner": form.owner or by}
    if form.verdict not in (None, "not_at_risk"):
        given |= {"verdict": "at_risk", "polarity": form.verdict}
    return Action.checked(given)


def episode_from(fields: Mapping[str, Any], chart: Chart, now: datetime) -> Episode:
    """A correction keeps all that the form does not ask for."""
    zone, others = chart.profile.zone, {episode.episode_id: episode for episode in chart.all_of(Episode)}
    form = _EpisodeForm.checked(fields)
    earlier = others.pop(form.episode_id or "", None)
    if (form.episode_id or form.withdrawn) and not earlier:
        raise MoodwatchError("there is no such episode")
    if earlier and form.withdrawn:
        return earlier.model_copy(update={"withdrawn": True})

    def moment(given: date, wall_time: time, *known: datetime | None) -> datetime:
        """A time that is known for that day wins, so that it stays as it was, or two episodes meet."""
        if given > now.astimezone(zone).date():
            raise MoodwatchError("an episode's dates cannot lie in the future")
        on_that_day = (one for one in known if one and one.astimezone(zone).date() == given)
        return next(on_that_day, min(datetime.combine(given, wall_time, zone), now).astimezone(UTC))

    # From the day's start, so that an alert later on the same day is not taken for a warning.
    start = moment(
        form.start, time.min, earlier.start if earlier else None, *(other.end for other in others.values())
    )
    next_starts = (other.start for other in others.values() if other.start > start)
    end = form.end and moment(form.end, time(23, 59), earlier.end if earlier else None, *next_starts)
    assumed_ends = chart.episode_spans(to_us(now)).assumed_ends(to_us(now))
    for other in () if earlier else others.values():
        other_end = assumed_ends.get(other.episode_id, other.end or now)
        is_same_day = other.start.astimezone(zone).date() == form.start
        if is_same_day or (start < other_end and other.start < (end or now)):
            cause = f"this overlaps the {other.polarity} episode from {day(other.start, zone)}"
            raise MoodwatchError(f"{cause}; end or correct that one first")
    kept = earlier.model_dump() if earlier else {"episode_id": _new_id(start, others)}
    given = {"patient_id": chart.profile.patient_id, "polarity": form.polarity, "start": start, "end": end}
    return Episode.checked(kept | given)


def _new_id(start: datetime, taken: Mapping[str, Episode]) -> str:
    """It follows from the start, as in a study, so that sending the form twice records one episode."""
    episode_id = f"{start:%Y-%m-%dT%H:%M:%SZ}"
    while episode_id in taken:  # by an episode whose start has been corrected since
        episode_id += "+"
    return episode_id
