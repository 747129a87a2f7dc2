"""Estimates with a recurrence bundle, for a whole study or for one patient in a running system."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from pydantic import TypeAdapter

from moodwatch.events import Episode
from moodwatch.models.bundles import Bundle, BundledModel
from moodwatch.models.contract import Past
from moodwatch.models.recurrence.candidates import restore_classifier
from moodwatch.models.recurrence.graphs import FEATURE_SCHEMA, MAX_EPISODES, MIN_EPISODES
from moodwatch.models.recurrence.landmarks import Landmark, first_overlap, in_order, to_courses
from moodwatch.models.recurrence.manifest import Flag, Outlook, RecurrenceManifest
from moodwatch.times import from_us

_OUTLOOK = TypeAdapter(Outlook)


class _Ready(NamedTuple):
    patient_id: str
    landmark: Landmark
    is_ill: bool  # another episode has begun


class RecurrenceModel(BundledModel[RecurrenceManifest]):
    manifest_type, inputs = RecurrenceManifest, FEATURE_SCHEMA

    def __init__(self, bundle: Bundle[RecurrenceManifest]) -> None:
        super().__init__(bundle)
        self.model = restore_classifier(self.manifest.served, bundle.weights, self.manifest.feature_schema)

    def predict(self, pasts: Sequence[Past]) -> list[dict[str, Any] | None]:
        return [
            None if outlook.status == "no_finished_episode" else _OUTLOOK.dump_python(outlook, mode="json")
            for outlook in self.outlooks(pasts)
        ]

    def outlooks(self, pasts: Iterable[Past]) -> list[Outlook]:
        """One for each patient, at the end of their last finished episode."""
        standings = [_standing(past) for past in pasts]
        estimated = self._estimate([own for own in standings if isinstance(own, _Ready)])
        return [next(estimated) if isinstance(own, _Ready) else own for own in standings]

    def _estimate(self, patients: Sequence[_Ready]) -> Iterator[Outlook]:
        encoder, courses = self.manifest.encoder, to_courses([own.landmark for own in patients])
        graphs = encoder.graphs(courses)
        logits = self.model.logits(graphs.only(self.manifest.feature_schema))
        risks = self.manifest.scaling.risk(logits).tolist()
        rhythms_known = np.isfinite(encoder.z_scores(courses)[..., -1]).sum(axis=1)
        uses_drugs, uses_rhythm = (
            name not in encoder.unseen_relations for name in ("pharmacological", "rhythm")
        )
        for row, (patient_id, landmark, is_ill) in enumerate(patients):
            flags: dict[Flag, bool] = {
                "few_episodes": landmark.episode_count < MIN_EPISODES,
                "many_episodes": landmark.episode_count > MAX_EPISODES,
                "no_medications": uses_drugs and not landmark.has_medications,
                "no_rhythm": uses_rhythm and not rhythms_known[row],
                "new_episode": is_ill,
            }
            yield Outlook(
                patient_id,
                "estimated",
                episodes=landmark.episode_count,
                landmark=landmark.date,
                risk=risks[row],
                above_threshold=risks[row] >= self.manifest.threshold,
                flags=tuple(flag for flag, is_raised in flags.items() if is_raised),
                graph=graphs.sketch(row, landmark.starts),
            )


def _standing(past: Past) -> _Ready | Outlook:
    """What the model needs, or else the outlook that says why there can be no estimate."""
    chart, now = past.chart(), from_us(past.time_us)
    episodes = in_order(episode for episode in chart.all_of(Episode) if episode.start <= now)
    ends = [episode.end for episode in episodes if episode.end and episode.end <= now]
    if first_overlap(episodes):
        return Outlook(past.patient_id, "overlapping_episodes")
    if not ends:
        return Outlook(past.patient_id, "no_finished_episode")
    return _Ready(past.patient_id, Landmark.at(ends[-1], chart, past.epochs), len(episodes) > len(ends))
