"""The sizes and training settings of BD-Net."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from moodwatch.models.schedule import TrainingSchedule

Branch = Literal["signals", "notes", "episodes", "diary"]
BRANCHES: tuple[Branch, ...] = ("signals", "notes", "episodes", "diary")
SignalEncoder = Literal["tcan", "lstm", "tcn", "transformer"]
ATTENTION_HEADS = 4
_STUDENT_EPOCHS_PER_STEP = 12

# The paper's fixed thresholds. They were chosen for its own cohort, with an onset in one week of three.
PAPER_ABSTAIN_ENTROPY_NATS = 0.45
PAPER_ALERT_PROBABILITY = 0.55


@dataclass(frozen=True)
class BdNetArchitecture:
    """All that shapes the network's output, beside its weights. A bundle keeps it in its manifest."""

    members: int
    epochs_per_step: int  # five-minute epochs in each step of the signal encoder
    tcan_width: int
    signal_width: int
    text_width: int
    graph_width: int
    diary_width: int
    fusion_width: int
    max_notes: int
    max_episodes: int
    onset_weeks: int  # how many of the latest episodes carry the signals of the week before their onset
    dropout: float = 0.3
    attention_heads: int = ATTENTION_HEADS
    tcan_kernel: int = 3
    tcan_dilations: tuple[int, ...] = (1, 2, 4, 8, 16, 32)
    graph_layers: int = 3
    # At full size, a note's hundreds of dimensions would let the network know patients by their notes.
    note_scale: float = 0.2
    # Onsets are too few to teach a free head. So their log odds start from the patient's history, rise
    # with the symptoms that the rating head expects, and take only a share of what the onset head adds.
    log_odds_per_symptom: float = 1.5
    onset_head_share: float = 0.3
    branches: tuple[Branch, ...] = BRANCHES
    # Else days are measured against the mean and spread of eight weeks, as a bundle of format 1 learned them.
    robust_baseline: bool = True
    # The rest are changed only for baselines and ablations.
    signal_encoder: SignalEncoder = "tcan"
    missingness_gate: bool = True
    note_attention: bool = True


@dataclass(frozen=True)
class InputSizes:
    """How many features each input has."""

    signals: int
    clock: int
    days: int
    measures: int
    rhythm: int
    ratings: int
    note: int
    episode: int
    history: int


@dataclass(frozen=True)
class BdNetPreset:
    name: str
    architecture: BdNetArchitecture
    schedule: TrainingSchedule
    text_encoder: str  # a Hugging Face name, or a folder
    negative_share: float = 0.15  # of the training days that no onset follows, this share is kept
    coverage: float = 0.95  # the share of validation days on which the model does not abstain
    false_alerts_per_year: float = 2.0
    paper_thresholds: bool = False

    def with_architecture(self, **changes: Any) -> Self:
        return replace(self, architecture=replace(self.architecture, **changes))


PRESETS = {
    preset.name: preset
    for preset in (
        BdNetPreset(
            "compact",
            BdNetArchitecture(
                members=3,
                epochs_per_step=48,
                tcan_width=16,
                signal_width=16,
                text_width=16,
                graph_width=16,
                diary_width=64,
                fusion_width=32,
                max_notes=8,
                max_episodes=12,
                onset_weeks=1,
            ),
            TrainingSchedule(epochs=8, patience=8, batch_size=128, learning_rate=2e-3, weight_decay=0.5),
            "sentence-transformers/all-MiniLM-L6-v2",
        ),
        BdNetPreset(
            "paper",
            BdNetArchitecture(
                members=10,
                epochs_per_step=1,
                tcan_width=128,
                signal_width=512,
                text_width=512,
                graph_width=256,
                diary_width=256,
                fusion_width=256,
                max_notes=64,
                max_episodes=32,
                onset_weeks=2,
            ),
            TrainingSchedule(epochs=120, patience=20, batch_size=32, learning_rate=3e-4, weight_decay=1e-2),
            "emilyalsentzer/Bio_ClinicalBERT",
        ),
    )
}


def student_of(teacher: BdNetPreset) -> BdNetPreset:
    """One small network that reads the teacher's inputs, and trains on a CPU."""
    compact = PRESETS["compact"]
    inputs = teacher.architecture
    architecture = replace(
        compact.architecture,
        members=1,
        epochs_per_step=max(inputs.epochs_per_step, _STUDENT_EPOCHS_PER_STEP),
        branches=inputs.branches,
    )
    return replace(
        teacher,
        name=f"{teacher.name}-student",
        architecture=architecture,
        # A teacher's probabilities say more than labels do and are not noisy, so it can learn more of them.
        schedule=replace(compact.schedule, weight_decay=0.05),
        negative_share=0.5,
    )
