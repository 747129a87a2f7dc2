"""When a patient's scores raise, reopen and end alerts. A pure state machine, fed one score at a time."""

from collections.abc import Iterable, Sequence
from typing import Any

from more_itertools import map_reduce

from moodwatch.alerts.faults import clear_past_faults
from moodwatch.alerts.lead_time import MAX_LEAD_DAYS
from moodwatch.alerts.lifecycle import (
    Changes,
    PolicyState,
    Queue,
    Restraint,
    Told,
    end_snooze,
    keep_current,
    may_share,
    queue_name,
    queue_of_breach,
)
from moodwatch.alerts.limits import has_eased, is_much_worse, poles_of
from moodwatch.alerts.outages import weigh_gaps
from moodwatch.events import SELF_HARM, Alert, AlertKind, Breach, Direction, Ending, Reopening, Score, Step
from moodwatch.times import DAY_US, to_us

# An onset alert closes only when the risk falls well below the threshold, so that it cannot flap.
CLOSING_SHARE_OF_THRESHOLD = 0.7
REFRACTORY_US: dict[AlertKind, int] = {"onset": 7 * DAY_US, "review": 14 * DAY_US}
# Odds, because a fixed rise would be out of reach near 1 and enormous near a threshold of 0.05.
WORSENING_ODDS_RATIO = 3.0
# Limits that are passed this close together page once: on daily measures, and on ratings.
_ONE_ILLNESS_US, _ONE_VISIT_US = 3 * DAY_US, DAY_US // 4

_TOLD_FOR_US = 21 * DAY_US  # after a limit was last passed, if its alert is still open

_OPPOSITE: dict[Direction | None, Direction] = {"manic": "depressive", "depressive": "manic"}
_CORRECTED = "the answer has since been corrected, or its limit changed"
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
    if score.breaches or state.told:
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


def _is_held_by_a_limit(pole: Direction | None, score: Score) -> bool:
    return any(one.polarity == pole and one.limit != SELF_HARM for one in score.breaches or ())


def _has_self_harm(score: Score) -> bool:
    return any(one.limit == SELF_HARM for one in score.breaches or ())


def _is_against_the_episode(score: Score) -> bool:
    """A warning of the other pole is news even while an episode is on record."""
    is_past_mania = score.episode_polarity in ("hypomanic", "manic") and score.polarity == "depressive"
    return is_past_mania or _is_switch(score)


def _ending(queue: Queue, score: Score) -> Ending | None:
    alert = queue.alert
    is_old = to_us(score.time) - to_us(alert.opened) > MAX_LEAD_DAYS * DAY_US
    if alert.is_emergency:
        return "stale" if is_old and not _has_self_harm(score) else None
    if score.paused:
        return "paused"
    if to_us(score.time) < queue.ruled_until_us or _is_held_by_a_limit(alert.polarity, score):
        return None
    if score.onset_risk is None:
        # Missing data is no sign of recovery, but an old warning must not hide a new one.
        return "passed" if alert.limits and not score.silent else "stale" if is_old else None
    if alert.kind == "review":
        return None if score.status == "review" else "passed"
    if score.episode_polarity and not (alert.polarity == score.polarity and _is_against_the_episode(score)):
        is_over = (alert.is_switch or alert.limits) and alert.polarity not in poles_of(score.episode_polarity)
        return "passed" if is_over else "episode_recorded"
    return "passed" if score.onset_risk < CLOSING_SHARE_OF_THRESHOLD * score.alert_threshold else None


def _weigh_breaches(state: PolicyState, score: Score, changes: Changes) -> None:
    """A limit pages when it is passed, and again only if it is passed by much more."""
    before = {told.breach.subject: told for told in state.told}
    state.told = [told for told in state.told if _is_remembered(told, state, score)]
    for name, own in map_reduce(score.breaches or (), queue_of_breach).items():
        queue = state.queues.get(name)
        known = {one.subject: before[one.subject].breach for one in own if queue and one.subject in before}
        news = [one for one in own if one.subject not in known]
        worse = [one for one in own if one.subject in known and is_much_worse(one, known[one.subject])]
        own.sort(key=lambda one: (one not in news + worse, one.limit == SELF_HARM and -(one.points or 0)))
        if score.paused and own[0].limit != SELF_HARM:
            changes.suppress(score, "onset", "paused")
            own = [one for one in own if one not in news]
        elif queue and news and not worse and _can_join(queue.alert, news, known.values(), score):
            changes.restate(queue, **_about_limits(own, score))
        elif news or worse:
            _raise_by_limits(state, queue, own, score, changes)
            known = {}
        for one in own:
            told = known.get(one.subject, one)
            state.told.append(Told(breach=one if has_eased(one, told) else told, seen_us=to_us(score.time)))
    _note_correction(state, [told.breach for told in before.values()], score, changes)


def _is_remembered(told: Told, state: PolicyState, score: Score) -> bool:
    """Though it is no longer passed. A daily measure that comes and goes under an open alert is no news."""
    breach, queue = told.breach, state.queues.get(queue_of_breach(told.breach))
    if breach.rated or any(one.subject == breach.subject for one in score.breaches or ()):
        return False
    is_open = queue is not None and queue.alert.status != "resolved"
    return is_open and to_us(score.time) - told.seen_us < _TOLD_FOR_US


def _can_join(alert: Alert, news: Sequence[Breach], known: Iterable[Breach], score: Score) -> bool:
    """Whether whoever answers an alert that is waiting will see to these too, so that they need no page."""
    if not alert.limits or not alert.awaits_answer:
        return False
    if alert.is_emergency:
        highest = max((one.points or 0 for one in known), default=0)
        return all((one.points or 0) <= highest for one in news)
    within_us = _ONE_VISIT_US if any(one.rated for one in news) else _ONE_ILLNESS_US
    return to_us(score.time) - to_us(alert.opened) <= within_us


def _note_correction(state: PolicyState, before: Iterable[Breach], score: Score, changes: Changes) -> None:
    """Only a person ends an alert about self-harm, so they must learn that its answer was taken back."""
    queue = state.queues.get(queue_name("onset", SELF_HARM))
    if not queue or queue.alert.status == "resolved" or _has_self_harm(score):
        return
    if any(one.limit == SELF_HARM and one.rated and (score.time - one.rated).days < 7 for one in before):
        changes.restate(queue, reasons=(_CORRECTED, *queue.alert.reasons))


def _about_limits(breaches: Sequence[Breach], score: Score) -> dict[str, Any]:
    """The limits' reasons, and then the model's if it points the same way."""
    own = _towards(breaches[0].polarity, score)
    agrees = own.polarity == breaches[0].polarity and breaches[0].limit != SELF_HARM
    reasons = (*(breach.reason for breach in breaches), *(own.reasons if agrees else ()))
    return {"limits": tuple(dict.fromkeys(breach.limit for breach in breaches)), "reasons": reasons}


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
    queue = state.queues[queue_of_breach(breaches[0])]
    if queue.alert.is_emergency:  # it is the patient's own answer, and no prediction
        changes.amend(queue, may_share=True)


def _consider(state: PolicyState, score: Score, kind: AlertKind, changes: Changes) -> None:
    """The score is cause for an alert of this kind. Raise it, or record why not."""
    queue = state.queues.get(queue_name(kind, score.polarity if kind == "onset" else None))
    restraint: Restraint | None = None
    if score.paused:
        restraint = "paused"
    elif kind == "onset" and score.episode_polarity and not _is_against_the_episode(score):
        restraint = "in_episode"
    elif queue and not queue.alert.raised_by:
        restraint = _restraint(queue, state.last_score_us)
        cause = _breakthrough(queue.alert, score)
        if queue.alert.limits:
            restraint, cause = _beside_a_limit(queue, score, restraint, cause)
        if restraint and cause:
            _reopen(queue, score, cause, changes)
            return
    if restraint:
        changes.suppress(score, kind, restraint)
    else:
        changes.replace(state, _new_alert(state, score, kind))


def _beside_a_limit(
    queue: Queue, score: Score, restraint: Restraint | None, cause: Reopening | None
) -> tuple[Restraint | None, Reopening | None]:
    """What the model says in a limit's first week is of the same illness. More than that is news."""
    alert, risk = queue.alert, score.onset_risk or 0
    if alert.status != "resolved" and to_us(score.time) - to_us(alert.opened) <= REFRACTORY_US["onset"]:
        queue.risk_beside_limit = max(queue.risk_beside_limit or 0, risk)
        return "limit_passed", cause
    if queue.risk_beside_limit is None:
        return restraint, cause or ("worsened" if alert.status != "resolved" else None)
    if _is_much_higher(queue.risk_beside_limit, risk):
        return restraint, cause or "worsened"
    return "limit_passed" if _is_held_by_a_limit(score.polarity, score) else restraint, cause


def _is_much_higher(before: float, now: float) -> bool:
    return now > before and now * (1 - before) >= WORSENING_ODDS_RATIO * before * (1 - now)


def _restraint(queue: Queue, time_us: int) -> Restraint | None:
    alert = queue.alert
    if alert.status != "resolved":
        return "snoozed" if alert.status == "snoozed" else "already_open"
    if time_us < queue.ruled_until_us:
        return "resolved"
    return "refractory" if time_us - to_us(alert.opened) < REFRACTORY_US[alert.kind] else None


def _breakthrough(alert: Alert, score: Score) -> Reopening | None:
    if alert.kind == "onset":
        if _is_switch(score) and not alert.is_switch:
            return "switch"
        if not alert.limits and _is_much_higher(alert.paged_risk or 0, score.onset_risk or 0):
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
