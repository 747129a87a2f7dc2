"""What a BD-Net bundle says about itself."""

from pathlib import Path
from typing import Any, Literal

from moodwatch.metrics import Difference, Estimate
from moodwatch.models.bdnet.inputs import FEATURE_SCHEMA
from moodwatch.models.bdnet.presets import InputSizes, Preset
from moodwatch.models.bundles import Bundle, Manifest, Part, read_bundle
from moodwatch.models.calibration import Scaling


class Calibration(Part):
    """Fitted on validation patients."""

    state: Scaling
    onset: Scaling


class Thresholds(Part):
    abstain_entropy_nats: float  # on the five states
    alert_probability: float  # on the onset risk


class OnsetFigures(Part):
    auroc: Estimate
    auprc: Estimate
    auprc_less_bdnets: Difference
    # At the threshold that was fitted on the validation patients, through the alert policy.
    caught_share: Estimate
    median_lead_days: Estimate
    false_per_year: Estimate
    chance_caught_share: Estimate  # by as many alerts at random times


class StateFigures(Part):
    accuracy: Estimate
    accuracy_less_bdnets: Difference
    # On the days when the state is about to differ from the one on record.
    transition_accuracy: Estimate
    macro_f1: Estimate
    calibration_error: Estimate


class HeldOut(Part):
    """On the test patients, at their natural rate of onsets, for BD-Net and then for each rival."""

    at_risk_days: int
    onsets: int
    prevalence: float
    mean_risk: float
    coverage: float
    covered_accuracy: float | None
    onset: dict[str, OnsetFigures]
    state: dict[str, StateFigures]


class BdNetManifest(Manifest):
    kind: Literal["bdnet"] = "bdnet"
    preset: Preset
    sizes: InputSizes
    text_fingerprint: list[float] | None
    text_encoder_base: str | None  # what BD-BERT was made from; None for a stock encoder
    teacher: str | None  # the bundle that this one was distilled from
    unseen_inputs: list[str]  # no training patient had these, so the model is never shown them
    input_reference: dict[str, dict[str, Any]]  # see `features.drift`
    training_onsets: int
    scaling: Calibration
    thresholds: Thresholds
    held_out: HeldOut | None

    @property
    def label(self) -> str:
        return f"{self.kind}-{self.preset.name}"


def read_bdnet(folder: Path) -> Bundle[BdNetManifest]:
    """Raises InputError for a bundle that is missing, damaged, or reads what is not measured."""
    return read_bundle(folder, BdNetManifest, FEATURE_SCHEMA)
