"""When a patient's scores raise, reopen and end alerts. A pure state machine, fed one score at a time."""

from typing import Any

from moodwatch.alerts.faults import clear_past_faults
from moodwatch.alerts.lead_time import MAX_LEAD_DAYS
from moodwatch.alerts.lifecycle import (
    Changes,
    PolicyState,
    Queue,
    Restraint,
    Suppression,
    end_snooze,
    queue_name,
)
from moodwatch.events import Alert, AlertKind, Ending, Gap, Preference, Reopening, Score, Step
from moodwatch.times import DAY_US, to_us

# An onset alert closes only when the risk falls well below the threshold, so that it cannot flap.
CLOSING_SHARE_OF_THRESHOLD = 0.7
REFRACTORY_US: dict[AlertKind, int] = {"onset": 7 * DAY_US, "review": 14 * DAY_US, "technical": 0}
# Odds, because a fixed rise would be out of reach near 1 and enormous near a threshold of 0.05.
WORSENING_ODDS_RATIO = 3.0
RUN_IN_US = 14 * DAY_US
FIRST_DATA_WITHIN_US = 3 * DAY_US

_NO_SINGLE_CAUSE = "several small changes together; no single measure stands out"
_GAP_WORDS: dict[Gap, str] = {
    "not_worn": "the wristband sends data but is hardly worn",
    "silent_device": "a device has sent nothing for two days",
    "missed_self_reports": "no self-report for three days",
    "model_failed": "the model failed on this patient's week, so the detector scored it. Tell your operator",
}


def is_confident(score: Score) -> bool:
    """A model gave a probability without abstaining, clear of the threshold by its own uncertainty."""
    if score.onset_risk is None or score.status != "scored" or score.risk_scale != "probability":
        return False
    return abs(score.onset_risk - score.alert_threshold) >= (score.onset_risk_sd or 0)


def may_share(preference: Preference | None, confident: bool) -> bool:
    """A patient who has not been asked is told of no prediction."""
    return preference == "all" or (preference == "confident" and confident)


def weigh_score(state: PolicyState, score: Score) -> Changes:
    """Move `state` on by one score and return all that follows. A score seen before does nothing."""
    changes, time_us = Changes(), to_us(score.time)
    if time_us <= state.last_score_us:
        return changes
    gaps = _gaps(state, score, time_us)
    state.last_score_us = time_us
    if state.live != score.live:
        state.live = score.live

    clear_past_faults(state, time_us, changes)
    for queue in state.open_queues():
        if queue.alert.fault:
            end_snooze(queue, score.time, changes)
        elif ending := _ending(queue, score, gaps, time_us):
            changes.move(queue, Step(status="resolved", time=score.time, cause=ending))
        else:
            _keep_current(queue, score, changes)
    if score.onset_risk is not None and score.onset_risk >= score.alert_threshold:
        _consider(state, score, "onset", (), changes)
    if score.status == "review":
        _consider(state, score, "review", (), changes)
    if gaps:
        _consider(state, score, "technical", gaps, changes)
    elif recovered := state.queues.get(queue_name("technical", None)):
        recovered.ruled_until_us = 0  # the next fault is a new one
    return changes


def _gaps(state: PolicyState, score: Score, time_us: int) -> tuple[Gap, ...]:
    if score.onset_risk is not None:
        if state.run_in_since_us is not None:
            state.run_in_since_us = None
        return score.gaps
    if state.last_score_us < 0:
        state.run_in_since_us = time_us
    if score.gaps:
        return score.gaps
    grace_us = FIRST_DATA_WITHIN_US if score.silent else RUN_IN_US
    if state.run_in_since_us is not None and time_us < state.run_in_since_us + grace_us:
        return ("run_in",)
    return ("no_data",) if score.silent else ("thin_data",)


def _is_switch(score: Score) -> bool:
    return score.episode_polarity == "depressive" and score.polarity == "manic"


def _ending(queue: Queue, score: Score, gaps: tuple[Gap, ...], time_us: int) -> Ending | None:
    alert = queue.alert
    if score.paused:
        return "paused"
    if time_us < queue.ruled_until_us:
        return None
    if alert.kind == "technical":
        is_pause_in_run_in = gaps == ("run_in",) and alert.causes != gaps
        return "passed" if not gaps or is_pause_in_run_in else None
    if score.onset_risk is None:
        # Missing data is no sign of recovery, but an old warning must not hide a new one.
        return "stale" if time_us - to_us(alert.opened) > MAX_LEAD_DAYS * DAY_US else None
    if alert.kind == "review":
        return None if score.status == "review" else "passed"
    if score.episode_polarity and not (alert.polarity == "manic" and _is_switch(score)):
        return "passed" if alert.is_switch and score.episode_polarity == "depressive" else "episode_recorded"
    return "passed" if score.onset_risk < CLOSING_SHARE_OF_THRESHOLD * score.alert_threshold else None


def _keep_current(queue: Queue, score: Score, changes: Changes) -> None:
    end_snooze(queue, score.time, changes)
    alert = queue.alert
    if alert.preference != score.preference:
        changes.amend(
            queue, preference=score.preference, may_share=_may_share(alert.kind, alert.confident, score)
        )
    if score.live and not alert.live:
        # It was raised on history, so nobody has heard of it, and it still holds.
        changes.amend(queue, live=True, live_since=score.time)


def _consider(
    state: PolicyState, score: Score, kind: AlertKind, gaps: tuple[Gap, ...], changes: Changes
) -> None:
    """The score is cause for an alert of this kind. Raise it, or record why not."""
    queue = state.queues.get(queue_name(kind, score.polarity if kind == "onset" else None))
    restraint: Restraint | None = None
    if score.paused:
        restraint = "paused"
    elif kind == "onset" and score.episode_polarity and not _is_switch(score):
        restraint = "in_episode"
    elif queue and not _has_new_cause(queue.alert, gaps):
        restraint = _restraint(queue, state.last_score_us)
        if restraint and (cause := _breakthrough(queue.alert, score)):
            _reopen(queue, score, cause, changes)
            return
    if restraint:
        changes.suppressed.append(
            Suppression(score.patient_id, state.last_score_us, kind, restraint, score.onset_risk)
        )
        return
    if queue and queue.alert.status != "resolved":
        changes.move(queue, Step(status="resolved", time=score.time, cause="superseded"))
    changes.open(state, _new_alert(state, score, kind, gaps))


def _has_new_cause(alert: Alert, gaps: tuple[Gap, ...]) -> bool:
    """A device that dies is news to a team that knew the data to be thin, but not the other way round."""
    if alert.raised_by:
        return True
    known = {*alert.causes, *(["thin_data"] if alert.causes != ("run_in",) else [])}
    if {"not_worn", "silent_device", "missed_self_reports"} & known:
        known.add("no_data")
    return not known.issuperset(gaps)


def _restraint(queue: Queue, time_us: int) -> Restraint | None:
    alert = queue.alert
    if alert.status != "resolved":
        return "snoozed" if alert.status == "snoozed" else "already_open"
    if time_us < queue.ruled_until_us:
        return "resolved"
    return "refractory" if time_us - to_us(alert.opened) < REFRACTORY_US[alert.kind] else None


def _breakthrough(alert: Alert, score: Score) -> Reopening | None:
    if alert.kind == "onset":
        before, now = alert.paged_risk or 0, score.onset_risk or 0
        if _is_switch(score) and not alert.is_switch:
            return "switch"
        if now > before and now * (1 - before) >= WORSENING_ODDS_RATIO * before * (1 - now):
            return "worsened"
    was_never_heard = score.live and not alert.live and not any(step.by for step in alert.history)
    return "returned" if was_never_heard else None


def _reopen(queue: Queue, score: Score, cause: Reopening, changes: Changes) -> None:
    is_first_heard = score.live and not queue.alert.live
    step = Step(status="open", time=score.time, cause=cause, onset_risk=score.onset_risk)
    is_switch = queue.alert.is_switch or cause == "switch"
    changes.move(queue, step, live=score.live, is_switch=is_switch, **_sharing(queue.alert.kind, score))
    queue.ruled_until_us = 0
    if is_first_heard:
        changes.amend(queue, live_since=score.time)


def _new_alert(state: PolicyState, score: Score, kind: AlertKind, gaps: tuple[Gap, ...]) -> Alert:
    polarity = score.polarity if kind == "onset" else None
    return Alert(
        alert_id=state.new_alert_id(score.patient_id, queue_name(kind, polarity), to_us(score.time)),
        patient_id=score.patient_id,
        time=score.time,
        kind=kind,
        polarity=polarity,
        onset_risk=score.onset_risk,
        risk_scale=score.risk_scale,
        reasons=_reasons(score, kind, gaps),
        causes=gaps,
        is_switch=kind == "onset" and _is_switch(score),
        history=(Step(status="open", time=score.time),),
        live=score.live,
        **_sharing(kind, score),
    )


def _sharing(kind: AlertKind, score: Score) -> dict[str, Any]:
    confident = kind == "onset" and is_confident(score)
    shared = _may_share(kind, confident, score)
    return {"preference": score.preference, "confident": confident, "may_share": shared}


def _may_share(kind: AlertKind, confident: bool, score: Score) -> bool:
    return kind == "technical" or may_share(score.preference, confident)  # a fault is no prediction


def _reasons(score: Score, kind: AlertKind, gaps: tuple[Gap, ...]) -> tuple[str, ...]:
    if kind == "review":
        return ("the model cannot tell this patient's mood state", *score.reasons)
    if kind == "technical":
        shortfall = score.reasons if score.onset_risk is None else ()
        return (*(_GAP_WORDS[gap] for gap in gaps if gap in _GAP_WORDS), *shortfall)
    return score.reasons or (_NO_SINGLE_CAUSE,)
