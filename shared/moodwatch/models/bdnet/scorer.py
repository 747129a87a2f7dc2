"""Scores weeks with a BD-Net bundle."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from moodwatch.features.week import Week
from moodwatch.models.bdnet.forecast import MemberLogits
from moodwatch.models.bdnet.inputs import FEATURE_SCHEMA, STATES, encode_week, hide, recent_notes, to_batch
from moodwatch.models.bdnet.manifest import BdNetManifest
from moodwatch.models.bdnet.network import Batch, Ensemble
from moodwatch.models.bdnet.text import NoteEmbedder
from moodwatch.models.bundles import Bundle, read_bundle
from moodwatch.models.reasons import explain
from moodwatch.models.scorer import Prediction, Scorer, ScorerInfo
from moodwatch.models.training import best_device


def load_scorer(bundle: Path) -> Scorer:
    """Raises InputError for a bundle that is missing, damaged, or made for other features."""
    return BdNetScorer(read_bundle(bundle, BdNetManifest, FEATURE_SCHEMA))


class BdNetScorer:
    def __init__(self, bundle: Bundle[BdNetManifest]) -> None:
        self._manifest = manifest = bundle.manifest
        self._device = best_device()
        self._ensemble = Ensemble(manifest.preset.architecture, manifest.sizes)
        bundle.load_into(self._ensemble)
        self._ensemble.to(self._device).eval()
        self._embedder = NoteEmbedder(manifest.preset.text_encoder, manifest.text_fingerprint)
        origin = manifest.provenance
        self.info = ScorerInfo(
            name=f"bdnet-{manifest.preset.name}-{bundle.checksum[:12]}",
            risk_scale="probability",
            alert_threshold=manifest.thresholds.alert_probability,
            trained_on_simulated=origin.simulated,
            training_patients=frozenset(origin.training_patients + origin.validation_patients),
        )

    def predict(self, weeks: Sequence[Week]) -> list[Prediction]:
        if not weeks:
            return []
        size = self._manifest.preset.schedule.batch_size
        batches = (self._batch(weeks[first : first + size]) for first in range(0, len(weeks), size))
        forecast = MemberLogits.of(self._ensemble, batches).forecast(self._manifest.scaling)
        return [
            Prediction(
                onset_risk=float(forecast.risk[row]),
                polarity="manic" if forecast.manic[row] else "depressive",
                reasons=explain(week),
                abstained=bool(forecast.entropy_nats[row] > self._manifest.thresholds.abstain_entropy_nats),
                onset_risk_sd=float(forecast.risk_sd[row]),
                state_probabilities=dict(zip(STATES, forecast.states[row].tolist(), strict=True)),
                entropy_nats=float(forecast.entropy_nats[row]),
            )
            for row, week in enumerate(weeks)
        ]

    def check(self) -> None:
        if self._manifest.text_fingerprint:
            self._embedder.embed("Seen today.")

    def _batch(self, weeks: Sequence[Week]) -> Batch:
        architecture = self._manifest.preset.architecture
        windows = np.concatenate([encode_week(week, architecture) for week in weeks])
        hide(windows, slice(None), self._manifest.unseen_inputs)
        embeddings = np.zeros((len(weeks), architecture.max_notes, self._manifest.sizes.note), np.float32)
        for row, week in enumerate(weeks):
            for slot, note in enumerate(recent_notes(week, architecture)):
                embeddings[row, slot] = self._embedder.embed(note.text)
        return to_batch(windows, embeddings, self._device)
