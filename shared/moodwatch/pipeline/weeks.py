"""What has fallen due for a patient: weeks to score, and the onsets and actions that travel with scores."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property, partial
from itertools import filterfalse
from operator import attrgetter
from typing import get_args
from zoneinfo import ZoneInfo

import numpy as np
from more_itertools import split_when
from pydantic import BaseModel
from sqlalchemy import Connection

from moodwatch.alerts import find_breaches, rating_breaches
from moodwatch.arrays import Int64s
from moodwatch.epochs import Epochs
from moodwatch.events import (
    Action,
    ActionDue,
    Assessment,
    Breach,
    DailySummary,
    Departure,
    Enrollment,
    Episode,
    Known,
    LimitChange,
    Limits,
    OnsetConfirmed,
    Profile,
    Record,
    SelfReport,
    ZoneChange,
    limits_in_force,
    usable_from_us,
)
from moodwatch.features import WEEK_DAYS, Chart, History, NeededInputs, Week, WeekBuilder, latest_episodes
from moodwatch.pipeline.rules import Rules, Schedule
from moodwatch.store import Row
from moodwatch.store.data import KeptDays, Wakeup, read_epochs, read_records
from moodwatch.times import DAY_US, EPOCH_US, HOUR_US, from_us, local_time_us, to_us

_MATERIAL_EPOCHS = 2 * HOUR_US // EPOCH_US
_MATERIAL_SELF_REPORTS = 2
_ONE_REQUEST_US = 1000
_LASTING_TYPES = [kind.model_fields["type"].default for kind in get_args(Record) if kind is not SelfReport]


class Arrivals:
    """A history in order of arrival, so that each recheck looks only at what came since the last score."""

    def __init__(self, history: History) -> None:
        self._history = history

    def week_has_changed(self, scored_us: int, now_us: int, zone: ZoneInfo) -> bool:
        """Whether the score at `scored_us` lacked much that belongs to the current week and is known now."""

        def was_missed(time_us: int) -> bool:
            return now_us - WEEK_DAYS * DAY_US < time_us <= scored_us

        def since_score(known_at_us: Int64s) -> slice:
            return slice(*np.searchsorted(known_at_us, [scored_us, now_us], "right"))

        known_at_us, start_us = self._epochs
        arrived_us = np.unique(start_us[since_score(known_at_us)])
        if sum(map(was_missed, (arrived_us + EPOCH_US).tolist())) >= _MATERIAL_EPOCHS:
            return True

        known_at_us, records = self._records
        arrived = records[since_score(known_at_us)]
        reports_us = (to_us(record.time) for record in arrived if isinstance(record, SelfReport))
        days = (record.date for record in arrived if isinstance(record, DailySummary))
        return sum(map(was_missed, reports_us)) >= _MATERIAL_SELF_REPORTS or any(
            was_missed(local_time_us(day + timedelta(1), zone)) for day in days
        )

    @cached_property
    def _epochs(self) -> tuple[Int64s, Int64s]:
        """When each version became known, and its start."""
        order = np.argsort(self._history.epochs_known_at_us)
        return self._history.epochs_known_at_us[order], self._history.epochs.start_us[order]

    @cached_property
    def _records(self) -> tuple[Int64s, list[Record]]:
        """Each from when it was first known, since a record sent twice is no news."""
        first_us: dict[Record, int] = {}
        for known in sorted(self._history.records, key=attrgetter("known_at_us")):
            if isinstance(known.event, SelfReport | DailySummary):
                first_us.setdefault(known.event, known.known_at_us)
        return np.array(list(first_us.values()), np.int64), list(first_us)


def confirm_onsets(patient_id: str, records: Sequence[Known[Record]]) -> list[OnsetConfirmed]:
    """One for each episode, as it stands after all of the records."""
    withdrawn = [k.event for k in records if isinstance(k.event, Episode) and k.event.withdrawn]
    episodes = {
        episode.episode_id: episode for episode in (*withdrawn, *latest_episodes(patient_id, records))
    }
    return [
        OnsetConfirmed(
            patient_id=patient_id,
            episode_id=episode.episode_id,
            onset=episode.start,
            polarity=episode.polarity,
            withdrawn=episode.withdrawn,
        )
        for episode in episodes.values()
    ]


def due_actions(
    patient_id: str, records: Sequence[Known[Record]], wakeups: Sequence[Wakeup]
) -> Iterator[ActionDue | Departure]:
    """Pauses and discharges, and the actions in a history. Live actions go straight to the policy."""
    if not (times_us := [wakeup.due_us for wakeup in wakeups if wakeup.cause == "action"]):
        return
    chart = Chart(patient_id, (known for known in records if isinstance(known.event, Enrollment)))
    # An action in a history must end no alert that it did not end live.
    acted_us = {known.known_at_us for known in records if isinstance(known.event, Action)}
    acted_us -= {usable_from_us(known) for known in records if isinstance(known.event, Enrollment)}
    for time_us in filterfalse(acted_us.__contains__, times_us):
        chart.advance(time_us)
        for enrollment in chart.all_of(Enrollment):
            if enrollment.status != "active":
                yield Departure(patient_id=patient_id, time=from_us(time_us), status=enrollment.status)
    due_us = set(times_us)
    taken = [
        (k.known_at_us, k.event) for k in records if isinstance(k.event, Action) and k.known_at_us in due_us
    ]
    for known_at_us, action in sorted(taken, key=lambda pair: (pair[0], pair[1].time)):
        yield ActionDue(patient_id=patient_id, time=from_us(known_at_us), action=action)


class ScoringState(BaseModel):
    next_scheduled_us: int | None = None
    last_score_us: int = 0
    has_failed: bool = False  # at the last attempt


@dataclass(frozen=True)
class DueWeek:
    week: Week
    live: bool
    paused: bool
    breaches: tuple[Breach, ...]


def lasting_records(db: Connection, patient_id: str, through_us: int) -> list[Known[Record]]:
    """All but the self-reports, which are many, and of which a week needs only the recent ones."""
    return read_records(db, patient_id, through_us, _LASTING_TYPES)


def due_weeks(
    db: Connection,
    patient_id: str,
    records: Sequence[Known[Record]],
    wakeups: Sequence[Wakeup],
    state: ScoringState,
    through_us: int,
    rules: Rules,
    now_us: int,
    site_limits: Sequence[Known[Record]],
    measured_days: list[Row],
) -> Iterator[DueWeek]:
    """`records` are the patient's `lasting_records`.

    It writes nothing, but moves `state` on, and adds to `measured_days` the days that are worth keeping.
    """
    standing = [known for known in records if isinstance(known.event, Profile | ZoneChange | Enrollment)]
    scheduled_us = set(
        _scheduled_times_us(state, Chart(patient_id, standing), wakeups, through_us, rules.schedule)
    )
    if state.next_scheduled_us is None:
        return
    rechecks_us = {w.due_us for w in wakeups if w.cause == "late_data" and w.due_us > state.last_score_us}
    limits_at = partial(_limits_at, site_limits, [k for k in records if isinstance(k.event, LimitChange)])
    rated_us = [w.due_us for w in wakeups if w.cause == "rating" and w.due_us > state.last_score_us]
    ratings = [Known(k.event, k.known_at_us) for k in records if isinstance(k.event, Assessment)]
    ahead_at = partial(_dated_ahead, [k for k in ratings if k.known_at_us < to_us(k.event.time)])
    clinical = (known for known in records if isinstance(known.event, Assessment | Episode))
    breached_us = _times_of_breaches_us(Chart(patient_id, clinical), rated_us, limits_at, ahead_at)
    certain_us = scheduled_us.union(breached_us)
    times_us, live_from_us = certain_us | rechecks_us, max(scheduled_us, default=0)
    if state.has_failed:  # a past week that always fails must not keep today's from being scored
        times_us = {time_us for time_us in times_us if time_us >= live_from_us}
    if not (statuses := _statuses(Chart(patient_id, standing), times_us)):
        return

    first_us, last_us = min(statuses), max(statuses)
    needed = NeededInputs(patient_id, records, list(statuses))
    kept = KeptDays(db, patient_id, needed, first_us)
    history = _history(db, patient_id, records, needed, kept.usable, last_us)
    builder, arrivals = WeekBuilder(history, kept.usable), Arrivals(history)
    # After an outage every missed score is made up, but only those since the latest scheduled one page.
    is_current = rules.mode == "live" and state.next_scheduled_us > now_us
    for time_us, (status, zone) in statuses.items():
        if time_us in certain_us or arrivals.week_has_changed(state.last_score_us, time_us, zone):
            state.last_score_us = time_us
            is_live = is_current and time_us >= live_from_us
            week = builder.week_at(time_us)
            breaches = find_breaches(week, limits_at(time_us), ahead_at(time_us))
            yield DueWeek(week, is_live, status == "paused", breaches)
    measured_days += kept.rows(builder.finished_days(last_us), last_us)


def _limits_at(site: Sequence[Known[Record]], own: Sequence[Known[Record]], time_us: int) -> Limits:
    def made(records: Sequence[Known[Record]]) -> list[LimitChange]:
        return [k.event for k in records if isinstance(k.event, LimitChange) and usable_from_us(k) <= time_us]

    return limits_in_force(made(site), made(own))


def _dated_ahead(early: Sequence[Known[Assessment]], time_us: int) -> list[Assessment]:
    """Of ratings that came before their own time, as from a wrong time zone, those that still wait for it."""
    latest = {known.event.time: known.event for known in early if known.known_at_us <= time_us}
    return [latest[time] for time in sorted(latest) if time_us < to_us(time) <= time_us + DAY_US]


def _times_of_breaches_us(
    chart: Chart,
    rated_us: Sequence[int],
    limits_at: Callable[[int], Limits],
    ahead_at: Callable[[int], list[Assessment]],
) -> Iterator[int]:
    """Of these rising times, those at which a rating passed a limit or was taken back. Neither can wait."""

    def breaches_at(time_us: int) -> set[Breach]:
        chart.advance(time_us)
        ratings, spans = chart.oldest_first(Assessment) + ahead_at(time_us), chart.episode_spans(time_us)
        return set(rating_breaches(ratings, spans, limits_at(time_us), time_us, chart.profile.zone))

    # The versions in one request are known microseconds apart, and only the last of them stands.
    for together_us in split_when(rated_us, lambda one_us, next_us: next_us - one_us > _ONE_REQUEST_US):
        if breaches_at(together_us[0] - 1) != breaches_at(together_us[-1]):
            yield together_us[-1]


def _history(
    db: Connection,
    patient_id: str,
    records: Sequence[Known[Record]],
    needed: NeededInputs,
    kept: Collection[int],
    last_us: int,
) -> History:
    """Only what the weeks read, so that a score costs no more as the years go by."""
    spans_us = needed.epoch_spans_us(kept)
    epochs, known_at_us = zip(*(read_epochs(db, patient_id, *span_us) for span_us in spans_us), strict=True)
    # No self-report is known long before its own time.
    reports = read_records(db, patient_id, last_us, ["self_report"], known_from_us=needed.from_us)
    return History(patient_id, [*records, *reports], Epochs.joined(epochs), np.concatenate(known_at_us))


def _statuses(chart: Chart, times_us: Iterable[int]) -> dict[int, tuple[str, ZoneInfo]]:
    """The status and the zone at each time in order, but for those at which the patient was discharged."""
    statuses = {}
    for time_us in sorted(times_us):
        chart.advance(time_us)
        if chart.status != "discharged":
            statuses[time_us] = chart.status, chart.profile.zone
    return statuses


def _scheduled_times_us(
    state: ScoringState, chart: Chart, wakeups: Sequence[Wakeup], through_us: int, schedule: Schedule
) -> Iterator[int]:
    first_input_us = min((wakeup.due_us for wakeup in wakeups if wakeup.cause == "score"), default=None)
    if state.next_scheduled_us is None and first_input_us is not None:
        chart.advance(first_input_us)
        state.next_scheduled_us = schedule.first_from_us(first_input_us, chart.profile.zone)
    while state.next_scheduled_us is not None and state.next_scheduled_us <= through_us:
        yield state.next_scheduled_us
        chart.advance(state.next_scheduled_us)
        state.next_scheduled_us = schedule.next_after_us(state.next_scheduled_us, chart.profile.zone)
