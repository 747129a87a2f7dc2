"""When a patient's scores raise, reopen and end alerts. A pure state machine, fed one score at a time."""

from collections.abc import Sequence
from typing import Any

from moodwatch.alerts.faults import clear_past_faults
from moodwatch.alerts.lead_time import MAX_LEAD_DAYS
from moodwatch.alerts.lifecycle import (
    Changes,
    PolicyState,
    Queue,
    Restraint,
    end_snooze,
    keep_current,
    may_share,
    queue_name,
)
from moodwatch.alerts.outages import weigh_gaps
from moodwatch.events import SELF_HARM, Alert, AlertKind, Breach, Direction, Ending, Reopening, Score, Step
from moodwatch.times import DAY_US, to_us

# An onset alert closes only when the risk falls well below the threshold, so that it cannot flap.
CLOSING_SHARE_OF_THRESHOLD = 0.7
REFRACTORY_US: dict[AlertKind, int] = {"onset": 7 * DAY_US, "review": 14 * DAY_US}
# Odds, because a fixed rise would be out of reach near 1 and enormous near a threshold of 0.05.
WORSENING_ODDS_RATIO = 3.0
_ONE_ILLNESS_US = 3 * DAY_US  # limits on daily measures that are passed this close together page once

_OPPOSITE: dict[Direction | None, Direction] = {"manic": "depressive", "depressive": "manic"}
_NO_SINGLE_CAUSE = "several small changes together; no single measure stands out"


def is_confident(score: Score) -> bool:
    """A model gave a probability without abstaining, clear of the threshold by its own uncertainty."""
    if score.onset_risk is None or score.status != "scored" or score.risk_scale != "probability":
        return False
    return abs(score.onset_risk - score.alert_threshold) >= (score.onset_risk_sd or 0)


def weigh_score(state: PolicyState, score: Score) -> Changes:
    """Move `state` on by one score and return all that follows. A score seen before does nothing."""
    changes, time_us, is_first = Changes(), to_us(score.time), state.last_score_us < 0
    if time_us <= state.last_score_us:
        return changes
    state.last_score_us = time_us
    if state.live != score.live:
        state.live = score.live

    clear_past_faults(state, time_us, changes)
    for queue in state.open_queues():
        if queue.alert.fault:
            end_snooze(queue, score.time, changes)
        elif queue.alert.kind != "technical":
            if ending := _ending(queue, _towards(queue.alert.polarity, score)):
                changes.move(queue, Step(status="resolved", time=score.time, cause=ending))
            else:
                keep_current(queue, score, changes)
    if score.breaches or state.breaches:
        _weigh_breaches(state, score, changes)
    for pole, risk in (
        (score.polarity, score.onset_risk),
        (_OPPOSITE.get(score.polarity), score.opposite_risk),
    ):
        if risk is not None and risk >= score.alert_threshold:
            _consider(state, _towards(pole, score), "onset", changes)
    if score.status == "review":
        _consider(state, score, "review", changes)
    weigh_gaps(state, score, is_first, changes)
    return changes


def _towards(pole: Direction | None, score: Score) -> Score:
    """The score as if it were about this pole alone. A model that gives one risk gives it for both."""
    if pole is None or pole == score.polarity or score.opposite_risk is None:
        return score
    opposite = {"onset_risk": score.opposite_risk, "reasons": score.opposite_reasons or ()}
    return score.model_copy(update={"polarity": pole, **opposite})


def _is_switch(score: Score) -> bool:
    return score.episode_polarity == "depressive" and score.polarity == "manic"


def _queue_name_of(breach: Breach) -> str:
    """An answer about self-harm has an alert to itself, so that nothing else can hide or end it."""
    return queue_name("onset", SELF_HARM if breach.limit == SELF_HARM else breach.polarity)


def _is_held_by_a_limit(pole: Direction | None, score: Score) -> bool:
    return any(one.polarity == pole and one.limit != SELF_HARM for one in score.breaches or ())


def _ending(queue: Queue, score: Score) -> Ending | None:
    alert = queue.alert
    is_old = to_us(score.time) - to_us(alert.opened) > MAX_LEAD_DAYS * DAY_US
    if alert.is_emergency:
        return "stale" if is_old and all(one.limit != SELF_HARM for one in score.breaches or ()) else None
    if score.paused:
        return "paused"
    if to_us(score.time) < queue.ruled_until_us or _is_held_by_a_limit(alert.polarity, score):
        return None
    if score.onset_risk is None:
        # Missing data is no sign of recovery, but an old warning must not hide a new one.
        return "stale" if is_old else None
    if alert.kind == "review":
        return None if score.status == "review" else "passed"
    if score.episode_polarity and not (alert.polarity == "manic" and _is_switch(score)):
        is_switch_over = alert.is_switch and score.episode_polarity == "depressive"
        return "passed" if is_switch_over else "episode_recorded"
    return "passed" if score.onset_risk < CLOSING_SHARE_OF_THRESHOLD * score.alert_threshold else None


def _weigh_breaches(state: PolicyState, score: Score, changes: Changes) -> None:
    """A limit pages when it is passed, and not again while it stays so."""
    told = {(breach.limit, breach.polarity): breach for breach in state.breaches}
    state.breaches = tuple(one for one in score.breaches or () if one.limit == SELF_HARM or not score.paused)
    if len(state.breaches) < len(score.breaches or ()):
        changes.suppress(score, "onset", "paused")
    for name in dict.fromkeys(map(_queue_name_of, state.breaches)):
        queue, own = state.queues.get(name), [one for one in state.breaches if _queue_name_of(one) == name]
        news = [one for one in own if _is_news(one, told.get((one.limit, one.polarity)), queue)]
        if news and queue and _is_told_already(queue.alert, news, score):
            if queue.alert.status != "resolved":
                changes.restate(queue, **_about_limits(own, score))
        elif news:
            _raise_by_limits(state, queue, sorted(own, key=lambda one: one not in news), score, changes)


def _is_news(breach: Breach, before: Breach | None, queue: Queue | None) -> bool:
    if before is None or queue is None or _has_lapsed(queue.alert):
        return True
    is_new_rating = (breach.rated, breach.points) != (before.rated, before.points)
    if breach.limit == SELF_HARM:
        # Each such answer needs somebody's attention, which one that still waits for it will get.
        is_higher = (breach.points or 0) > (before.points or 0)
        return is_new_rating and (is_higher or not queue.alert.awaits_answer)
    return is_new_rating and breach.limit == "rating_rise"


def _has_lapsed(alert: Alert) -> bool:
    """It ended with nobody's word on it, as by a pause, so it covers no limit that is passed now."""
    return alert.status == "resolved" and not (alert.history and alert.history[-1].by)


def _is_told_already(alert: Alert, news: Sequence[Breach], score: Score) -> bool:
    if not alert.limits or _has_lapsed(alert) or any(breach.rated for breach in news):
        return False
    return to_us(score.time) - to_us(alert.opened) <= _ONE_ILLNESS_US


def _about_limits(breaches: Sequence[Breach], score: Score) -> dict[str, Any]:
    """The limits' reasons, and then the model's if it points the same way."""
    own = _towards(breaches[0].polarity, score)
    agrees = own.polarity == breaches[0].polarity and breaches[0].limit != SELF_HARM
    reasons = (*(breach.reason for breach in breaches), *(own.reasons if agrees else ()))
    return {"limits": tuple(breach.limit for breach in breaches), "reasons": reasons}


def _raise_by_limits(
    state: PolicyState, queue: Queue | None, breaches: Sequence[Breach], score: Score, changes: Changes
) -> None:
    pole, about = breaches[0].polarity, _about_limits(breaches, score)
    # No risk goes with it: a low one beside a severe rating would only mislead.
    score = score.model_copy(update={"polarity": pole, "onset_risk": None, "reasons": about["reasons"]})
    if queue and queue.alert.status != "resolved" and not queue.alert.raised_by:
        _reopen(queue, score, "worsened", changes, limits=about["limits"])
    else:
        changes.replace(state, _new_alert(state, score, "onset", limits=about["limits"]))


def _consider(state: PolicyState, score: Score, kind: AlertKind, changes: Changes) -> None:
    """The score is cause for an alert of this kind. Raise it, or record why not."""
    queue = state.queues.get(queue_name(kind, score.polarity if kind == "onset" else None))
    restraint: Restraint | None = None
    if score.paused:
        restraint = "paused"
    elif kind == "onset" and _is_held_by_a_limit(score.polarity, score):
        restraint = "limit_passed"
    elif kind == "onset" and score.episode_polarity and not _is_switch(score):
        restraint = "in_episode"
    elif queue and not queue.alert.raised_by:
        restraint = _restraint(queue, state.last_score_us)
        if restraint and (cause := _breakthrough(queue.alert, score)):
            _reopen(queue, score, cause, changes)
            return
    if restraint:
        changes.suppress(score, kind, restraint)
    else:
        changes.replace(state, _new_alert(state, score, kind))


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
        # Nothing that a model says is worse than a limit that was passed.
        if (
            not alert.limits
            and now > before
            and now * (1 - before) >= WORSENING_ODDS_RATIO * before * (1 - now)
        ):
            return "worsened"
    was_never_heard = score.live and not alert.live and not any(step.by for step in alert.history)
    return "returned" if was_never_heard else None


def _reopen(queue: Queue, score: Score, cause: Reopening, changes: Changes, **fields: Any) -> None:
    alert = queue.alert
    about = {"reasons": _reasons(score, alert.kind), "limits": None, **fields}
    changes.restate(queue, **about)
    step = Step(status="open", time=score.time, cause=cause, onset_risk=score.onset_risk, **about)
    is_switch = alert.is_switch or (alert.kind == "onset" and _is_switch(score))
    changes.move(queue, step, live=score.live, is_switch=is_switch, **_sharing(alert.kind, score))
    queue.ruled_until_us = 0
    if score.live and not alert.live:
        changes.amend(queue, live_since=score.time)


def _new_alert(state: PolicyState, score: Score, kind: AlertKind, **fields: Any) -> Alert:
    polarity, is_switch = (score.polarity, _is_switch(score)) if kind == "onset" else (None, False)
    reasons = _reasons(score, kind)
    return state.new_alert(
        score, kind, polarity, reasons, is_switch=is_switch, **_sharing(kind, score), **fields
    )


def _sharing(kind: AlertKind, score: Score) -> dict[str, Any]:
    confident = kind == "onset" and is_confident(score)
    return {
        "preference": score.preference,
        "confident": confident,
        "may_share": may_share(score.preference, confident),
    }


def _reasons(score: Score, kind: AlertKind) -> tuple[str, ...]:
    if kind == "review":
        return ("the model cannot tell this patient's mood state", *score.reasons)
    return score.reasons or (_NO_SINGLE_CAUSE,)
