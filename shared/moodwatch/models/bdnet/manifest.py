"""What a BD-Net bundle says about itself, and what a BD-BERT says that it learned from."""

from os import PathLike
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError

from moodwatch.errors import InputError
from moodwatch.metrics import Difference, Estimate
from moodwatch.models.bdnet.inputs import FEATURE_SCHEMA
from moodwatch.models.bdnet.presets import BdNetPreset, InputSizes
from moodwatch.models.bundles import Bundle, Manifest, Part, read_bundle
from moodwatch.models.calibration import Scaling

RECIPE_FILE = "bdbert.json"

Task = Literal["mood_state", "next_severity", "adherence"]


class Losses(Part):
    """On patients who taught the encoder nothing and chose none of its epochs."""

    before: float
    after: float
    examples: int


class EncoderRecipe(Part):
    format_version: Literal[1] = 1
    base: str
    preset: str
    study: str  # the folder's name, without its path
    seed: int
    simulated: bool  # true if any patient is
    patients: list[str]  # whose notes it learned from or chose its epochs on, its base's included
    notes: int
    added_words: int
    head_was_new: bool  # the base had no masked-language head, so one was fitted before `before`
    masked_language: Losses
    tasks: dict[Task, Losses]
    tasks_left_out: dict[Task, str]  # with the reason


def recipe_of(encoder: str) -> EncoderRecipe | None:
    """None for a stock encoder."""
    path = Path(encoder, RECIPE_FILE)
    if not path.is_file():
        return None
    try:
        return EncoderRecipe.model_validate_json(path.read_bytes())
    except ValidationError:
        raise InputError(path, "is damaged, or was written by a later release") from None


def encoder_name(typed: str | PathLike[str]) -> str:
    """A folder is recorded in full, since whatever reads the record starts in another."""
    return str(Path(typed).resolve() if Path(typed).is_dir() else typed)


class Calibration(Part):
    """Fitted on validation patients."""

    state: Scaling
    onset: Scaling


class BdNetThresholds(Part):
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


class BdNetFigures(Part):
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
    preset: BdNetPreset
    sizes: InputSizes
    text_fingerprint: list[float] | None
    text_encoder_base: str | None  # what BD-BERT was made from; None for a stock encoder
    teacher: str | None  # the bundle that this one was distilled from
    unseen_inputs: list[str]  # no training patient had these, so the model is never shown them
    input_reference: dict[str, dict[str, Any]]  # see `features.drift`
    training_onsets: int
    scaling: Calibration
    thresholds: BdNetThresholds
    held_out: BdNetFigures | None

    @property
    def label(self) -> str:
        return f"{self.kind}-{self.preset.name}"


def read_bdnet(folder: Path) -> Bundle[BdNetManifest]:
    """Raises InputError for a bundle that is missing, damaged, or reads what is not measured."""
    return read_bundle(folder, BdNetManifest, FEATURE_SCHEMA)
