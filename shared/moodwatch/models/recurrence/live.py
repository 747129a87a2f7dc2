"""Estimates with a recurrence bundle, for a whole study or for one patient in a running system."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter

from moodwatch.events import Episode
from moodwatch.features.chart import Chart
from moodwatch.models.bundles import Bundle, read_bundle
from moodwatch.models.estimator import Past
from moodwatch.models.recurrence.candidates import untrained
from moodwatch.models.recurrence.courses import MAX_EPISODES, MIN_EPISODES
from moodwatch.models.recurrence.landmarks import Landmark, first_overlap, in_order, to_courses
from moodwatch.models.recurrence.manifest import FEATURE_SCHEMA, RecurrenceManifest
from moodwatch.models.recurrence.outlook import Flag, Outlook
from moodwatch.times import to_us

_OUTLOOK = TypeAdapter(Outlook)


def load_estimator(bundle: Path) -> "RecurrenceEstimator":
    """Raises InputError for a bundle that is missing, damaged, or made for other features."""
    return RecurrenceEstimator(read_bundle(bundle, RecurrenceManifest, FEATURE_SCHEMA))


class RecurrenceEstimator:
    def __init__(self, bundle: Bundle[RecurrenceManifest]) -> None:
        self.manifest = bundle.manifest
        self.name = f"recurrence-{self.manifest.served}-{bundle.checksum[:12]}"
        self.trained_on_simulated = self.manifest.provenance.simulated
        self.model = untrained(self.manifest.served)
        bundle.load_into(self.model)

    def estimate(self, past: Past) -> dict[str, Any] | None:
        [outlook] = self.outlooks([past])
        return None if outlook.status == "no_finished_episode" else _OUTLOOK.dump_python(outlook, mode="json")

    def outlooks(self, pasts: Iterable[Past]) -> list[Outlook]:
        """One for each patient, at the end of their last finished episode."""
        outlooks: list[Outlook] = []
        landmarks: list[Landmark] = []
        waiting: list[tuple[int, bool]] = []
        for past in pasts:
            chart = Chart(past.patient_id, past.records)
            chart.advance(past.time_us)
            episodes = in_order(e for e in chart.all_of(Episode) if to_us(e.start) <= past.time_us)
            ends = [e.end for e in episodes if e.end and to_us(e.end) <= past.time_us]
            overlap = first_overlap(episodes)
            if ends and not overlap:
                landmarks.append(Landmark.at(ends[-1], chart, past.epochs))
                waiting.append((len(outlooks), len(episodes) > len(ends)))
            outlooks.append(
                Outlook(past.patient_id, "overlapping_episodes" if overlap else "no_finished_episode")
            )

        encoder, courses = self.manifest.encoder, to_courses(landmarks)
        graphs = encoder.graphs(courses)
        risks = self.manifest.scaling.risk(self.model.logits(graphs)).tolist()
        lacks_rhythm = np.isfinite(encoder.z_scores(courses)[..., -1]).sum(axis=1) == 0
        for row, ((place, is_ill), landmark) in enumerate(zip(waiting, landmarks, strict=True)):
            flags: dict[Flag, bool] = {
                "few_episodes": landmark.episode_count < MIN_EPISODES,
                "many_episodes": landmark.episode_count > MAX_EPISODES,
                "no_medications": not landmark.has_medications
                and "pharmacological" not in encoder.unseen_relations,
                "no_rhythm": lacks_rhythm[row] and "rhythm" not in encoder.unseen_relations,
                "new_episode": is_ill,
            }
            outlooks[place] = Outlook(
                outlooks[place].patient_id,
                "estimated",
                landmark.episode_count,
                landmark.date,
                risks[row],
                risks[row] >= self.manifest.threshold,
                tuple(flag for flag, is_raised in flags.items() if is_raised),
                graphs.sketch(row, [episode.start for episode in landmark.episodes]),
            )
        return outlooks
