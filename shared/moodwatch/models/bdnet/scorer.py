"""Scores weeks with a BD-Net bundle."""

from collections.abc import Iterator, Sequence

import numpy as np
from more_itertools import sliced

from moodwatch.arrays import Float32s
from moodwatch.features import Week
from moodwatch.metrics import STATES
from moodwatch.models.bdnet.forecast import MemberLogits
from moodwatch.models.bdnet.influences import influences
from moodwatch.models.bdnet.inputs import FEATURE_SCHEMA, WINDOWS_AT_ONCE, encode_week, recent_notes
from moodwatch.models.bdnet.manifest import BdNetManifest
from moodwatch.models.bdnet.model import Model
from moodwatch.models.bdnet.text import NoteEmbedder
from moodwatch.models.bundles import Bundle, BundledModel
from moodwatch.models.contract import Prediction, ScorerInfo
from moodwatch.models.reasons import explain


class BdNetScorer(BundledModel[BdNetManifest]):
    manifest_type, inputs = BdNetManifest, FEATURE_SCHEMA
    info: ScorerInfo

    def __init__(self, bundle: Bundle[BdNetManifest]) -> None:
        super().__init__(bundle)
        self._model, manifest = Model.restore(bundle), bundle.manifest
        self._embedder = NoteEmbedder(manifest.preset.text_encoder, manifest.text_fingerprint)
        self.info = ScorerInfo(
            risk_scale="probability", alert_threshold=manifest.thresholds.alert_probability, **vars(self.info)
        )

    def predict(self, weeks: Sequence[Week]) -> list[Prediction]:
        return [made for some in sliced(weeks, WINDOWS_AT_ONCE) for made in self._predict(some)]

    def check(self) -> None:
        self._embedder.check()

    def _predict(self, weeks: Sequence[Week]) -> Iterator[Prediction]:
        model, scaling = self._model, self.manifest.scaling
        windows = np.concatenate([encode_week(week, model.preset.architecture) for week in weeks])
        embeddings = self._embed_notes(weeks)
        batch = model.batch(windows, embeddings)
        signals = model.ensemble.encode_signals(batch)
        forecast = MemberLogits.of([model.ensemble.decide(batch, signals)]).forecast(scaling)
        moved = influences(model, scaling, windows, embeddings, signals, forecast.risk)
        for row, week in enumerate(weeks):
            yield Prediction(
                onset_risk=float(forecast.risk[row]),
                polarity="manic" if forecast.manic[row] else "depressive",
                reasons=explain(week),
                abstained=bool(forecast.entropy_nats[row] > self.manifest.thresholds.abstain_entropy_nats),
                # One network cannot disagree with itself, which is not the same as being sure.
                onset_risk_sd=float(forecast.risk_sd[row]) if len(model.members) > 1 else None,
                state_probabilities=dict(zip(STATES, forecast.states[row].tolist(), strict=True)),
                entropy_nats=float(forecast.entropy_nats[row]),
                influences=moved[row],
            )

    def _embed_notes(self, weeks: Sequence[Week]) -> Float32s:
        architecture = self._model.preset.architecture
        embeddings = np.zeros((len(weeks), architecture.max_notes, self._model.sizes.note), np.float32)
        for row, week in enumerate(weeks):
            for slot, note in enumerate(recent_notes(week, architecture)):
                embeddings[row, slot] = self._embedder.embed(note.text)
        return embeddings
