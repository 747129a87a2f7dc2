"""What the alert policy must hear of besides scores. It travels with them, and so keeps its order."""

from collections.abc import Iterator, Sequence

from moodwatch.events import Action, ActionDue, Departure, Enrollment, Episode, Known, OnsetConfirmed, Record
from moodwatch.features import Chart, latest_episodes
from moodwatch.store.data import Wakeup
from moodwatch.times import from_us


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
    for time_us in times_us:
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
