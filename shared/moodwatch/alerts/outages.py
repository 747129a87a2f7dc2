"""The technical alert about a patient's data. One outage is one alert, however it flickers."""

from moodwatch.alerts.lifecycle import Changes, PolicyState, Queue, Restraint, keep_current, queue_name
from moodwatch.events import Alert, Gap, Score, Step
from moodwatch.features import RUN_IN_DAYS
from moodwatch.times import DAY_US, day_in_words, to_us

FIRST_DATA_WITHIN_US = 3 * DAY_US
# How long data must have been back for its outage to be over, and for a total silence to be a new one.
STEADY_US, _NEW_SILENCE_US = 10 * DAY_US, 7 * DAY_US
_ONE_OUTAGE_US = 2 * DAY_US  # sources that stop together are found overdue within this of each other

_QUEUE = queue_name("technical", None)
_SILENCE = "silence"
_OVER_AT_ONCE = {"run_in", "model_failed", "narrow_scale"}
_LINGERS_US = {_SILENCE: _NEW_SILENCE_US, **dict.fromkeys(_OVER_AT_ONCE, 0)}
_UNEXPLAINED = {"no_data", "thin_data"}
_GAP_OF_SOURCE = {
    "wristband": "silent_device",
    "summary": "silent_device",
    "self_report": "missed_self_reports",
}
_SOURCE_WORDS = {
    "wristband": "the wristband has sent nothing since {}",
    "summary": "the tracker has not been worn, or has sent nothing, since {}",
    "self_report": "no self-report since {}",
}
_GAP_WORDS: dict[Gap, str] = {
    "not_worn": "the wristband sends data but is hardly worn",
    "no_nights": "the tracker counts steps, but has recorded no sleep for a week",
    "narrow_scale": "a self-report never passes 10 of 100: its scale is wrong, or the patient is very low",
    "model_failed": "the model failed on this patient's week, so the detector scored it. Tell your operator",
}
_BACK = ("the data is coming again, and this alert ends when it has done so for ten days",)


def weigh_gaps(state: PolicyState, score: Score, is_first: bool, changes: Changes) -> None:
    gaps, time_us = _gaps(state, score, is_first), to_us(score.time)
    queue = state.queues.get(_QUEUE)
    if not gaps and not state.troubles_us and (not queue or queue.alert.status == "resolved"):
        return
    troubles = _troubles(score, gaps)
    known_us = _known_us(state, queue, troubles, time_us)
    if score.onset_risk is not None and not score.silent:
        # While other data keeps the patient scored, a source may take the breaks that it is known for.
        troubles -= {outage.source for outage in score.outages or () if outage.habitual} - known_us.keys()
    state.troubles_us = {} if score.paused else known_us | dict.fromkeys(troubles, time_us)
    news = troubles - known_us.keys()
    if known_us.keys() - _OVER_AT_ONCE:
        news -= _UNEXPLAINED | {"run_in"}  # the team knows why there is too little data

    if queue and queue.alert.status != "resolved":
        is_back_in_run_in = troubles == {"run_in"} == state.troubles_us.keys() and queue.alert.causes != gaps
        if not state.troubles_us or is_back_in_run_in:
            ending = "paused" if score.paused else "passed"
            changes.move(
                queue, Step.model_validate({"status": "resolved", "time": score.time, "cause": ending})
            )
        else:
            keep_current(queue, score, changes)
            if _take_in(queue, score, gaps, news, changes):
                news = set()
    if not troubles:
        return
    if restraint := "paused" if score.paused else None if news else _restraint(queue, score, gaps):
        changes.suppress(score, "technical", restraint)
    else:
        alert = state.new_alert(score, "technical", None, _reasons(score, gaps), causes=gaps, may_share=True)
        changes.replace(state, alert)


def _gaps(state: PolicyState, score: Score, is_first: bool) -> tuple[Gap, ...]:
    time_us = to_us(score.time)
    if score.onset_risk is not None:
        if state.run_in_since_us is not None:
            state.run_in_since_us = None
        return score.gaps
    if is_first:
        state.run_in_since_us = time_us
    if score.gaps:
        return score.gaps
    grace_us = FIRST_DATA_WITHIN_US if score.silent else RUN_IN_DAYS * DAY_US
    if state.run_in_since_us is not None and time_us < state.run_in_since_us + grace_us:
        return ("run_in",)
    return ("no_data",) if score.silent else ("thin_data",)


def _troubles(score: Score, gaps: tuple[Gap, ...]) -> set[str]:
    """Each source counts for itself. That nothing at all comes is news even if each was known to falter."""
    sources = {outage.source for outage in score.outages or ()}
    troubles = set[str]([*sources, *gaps]) - {_GAP_OF_SOURCE[source] for source in sources}
    return troubles | {_SILENCE} if score.silent and troubles - _OVER_AT_ONCE else troubles


def _known_us(state: PolicyState, queue: Queue | None, troubles: set[str], time_us: int) -> dict[str, int]:
    """When each trouble that the team has heard of, and that is not over, was last seen."""
    if queue is None:
        return {}
    alert = queue.alert
    if alert.status == "resolved" and not (troubles and queue.ruled_until_us):
        queue.ruled_until_us = 0  # the next trouble is a new one
        return {}
    if state.troubles_us is None:  # the alert is all that is left of the state
        return {one: time_us for one in troubles if _GAP_OF_SOURCE.get(one, one) in (*alert.causes, _SILENCE)}
    return {
        trouble: seen_us
        for trouble, seen_us in state.troubles_us.items()
        if trouble in troubles or time_us - seen_us < _LINGERS_US.get(trouble, STEADY_US)
    }


def _take_in(queue: Queue, score: Score, gaps: tuple[Gap, ...], news: set[str], changes: Changes) -> bool:
    """Keeps an open alert true. Returns whether it now tells the news, which then needs no page."""
    alert = queue.alert
    if news:
        is_fresh = alert.awaits_answer and to_us(score.time) - to_us(alert.time) <= _ONE_OUTAGE_US
        if not is_fresh or _OVER_AT_ONCE & {*news, *alert.causes}:
            return False
        changes.amend(queue, causes=tuple(dict.fromkeys((*alert.causes, *gaps))))
    reasons = _BACK if gaps in ((), ("run_in",)) and alert.causes != gaps else _reasons(score, gaps)
    if reasons != alert.reasons and (news or score.outages or _BACK in (reasons, alert.reasons)):
        changes.restate(queue, reasons=reasons)
    return True


def _restraint(queue: Queue | None, score: Score, gaps: tuple[Gap, ...]) -> Restraint | None:
    if queue is None:
        return None
    alert: Alert = queue.alert
    if alert.status != "resolved":
        return "snoozed" if alert.status == "snoozed" else "already_open"
    # A team may accept that one source has stopped, but is reminded that a patient cannot be scored.
    is_unwatched = (score.onset_risk is None and gaps != ("run_in",)) or "model_failed" in gaps
    return None if is_unwatched and to_us(score.time) >= queue.ruled_until_us else "resolved"


def _reasons(score: Score, gaps: tuple[Gap, ...]) -> tuple[str, ...]:
    stopped = [_SOURCE_WORDS[one.source].format(day_in_words(one.last_day)) for one in score.outages or ()]
    shortfall = score.reasons if score.onset_risk is None else ()
    return (*stopped, *(_GAP_WORDS[gap] for gap in gaps if gap in _GAP_WORDS), *shortfall)
