"""What followed each landmark. A patient who was not followed for twelve months is censored, not well."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, time

import numpy as np
from scipy.stats import CensoredData, ecdf

from moodwatch.arrays import Bools, Float64s
from moodwatch.events import DailySummary, Episode, Medication, Profile, Record
from moodwatch.features import Chart, latest_episodes, study_epochs
from moodwatch.io import Study
from moodwatch.models.recurrence import (
    DAY,
    HORIZON_DAYS,
    MAX_EPISODES,
    MIN_EPISODES,
    Landmark,
    epoch_reader,
    first_overlap,
    in_order,
    refuse_overlap,
)
from moodwatch.times import from_us


@dataclass(frozen=True)
class FollowUp:
    patient_id: str
    landmark: Landmark
    days: float  # to the next onset, or else to the end of follow-up
    ended_in_onset: bool

    @property
    def recurred(self) -> bool:
        return self.ended_in_onset and self.days <= HORIZON_DAYS


def follow_up(study: Study, patient_id: str, followed_until: datetime | None = None) -> Iterator[FollowUp]:
    """A landmark for each episode from the 4th to the 10th, as it stood when its end became known."""
    records = study.records(patient_id, Episode, Medication)
    final = in_order(latest_episodes(patient_id, records))
    refuse_overlap(study, patient_id, final)
    if len(final) < MIN_EPISODES:
        return
    versions, known_at_us = study_epochs(study, patient_id)
    chart, waiting = Chart(patient_id, records), {episode.episode_id for episode in final}
    for known in records:
        episode = known.event
        if not isinstance(episode, Episode) or episode.end is None or episode.episode_id not in waiting:
            continue
        waiting.remove(episode.episode_id)
        chart.advance(known.known_at_us)
        so_far = [e for e in in_order(chart.all_of(Episode)) if e.start <= episode.start]
        onset = next((e.start for e in final if e.start > episode.start), None)
        # A patient who went straight into another episode never recovered, and so could not relapse.
        is_switch = onset is not None and onset - episode.end <= DAY
        if is_switch or first_overlap(so_far) or not MIN_EPISODES <= len(so_far) <= MAX_EPISODES:
            continue
        landmark = Landmark.at(episode.end, chart, epoch_reader(versions, known_at_us, known.known_at_us))
        until = (
            onset or followed_until or _last_seen(study, patient_id, int(versions.start_us.max(initial=0)))
        )
        yield FollowUp(patient_id, landmark, max((until - episode.end) / DAY, 0), onset is not None)


def censoring_weights(days: Float64s, ended_in_onset: Bools) -> Float64s:
    """0 where the outcome is unknown, and else the inverse of the chance of being followed so long.

    Dropping the censored without these weights would overstate the risk, since an early onset is always seen.
    """
    is_known = ended_in_onset | (days >= HORIZON_DAYS)
    if is_known.all():
        return np.ones(len(days))
    days = np.minimum(days, HORIZON_DAYS)
    still_followed = ecdf(CensoredData.right_censored(days, is_known)).sf
    chance = still_followed.evaluate(np.nextafter(days, -np.inf))
    return np.asarray(np.divide(1, chance, where=is_known, out=np.zeros(len(days))))


def _last_seen(study: Study, patient_id: str, last_epoch_us: int) -> datetime:
    dates = (_date_of(known.event, study.profile(patient_id)) for known in study.records(patient_id))
    return max([from_us(last_epoch_us), *filter(None, dates)])


def _date_of(record: Record, profile: Profile) -> datetime | None:
    """A drug's end does not count, since it may only be planned."""
    if isinstance(record, DailySummary):
        return datetime.combine(record.date, time.min, profile.zone)
    return getattr(record, "time", None)
