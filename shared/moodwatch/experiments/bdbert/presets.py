"""The sizes and training settings of BD-BERT."""

from dataclasses import dataclass

from moodwatch.models import Schedule
from moodwatch.models.bdnet import PRESETS as BDNET_PRESETS


@dataclass(frozen=True)
class Preset:
    name: str
    base: str  # a Hugging Face name, or a folder
    max_added_words: int
    pretraining: Schedule  # in batches of chunks
    tuning: Schedule  # in batches of notes
    min_patients_per_word: int = 10  # a rarer word could identify someone


# The paper gives no settings for fine-tuning, so those are the ones usual for BERT.
PRESETS = {
    "compact": Preset(
        "compact",
        BDNET_PRESETS["compact"].text_encoder,
        max_added_words=500,
        pretraining=Schedule(
            epochs=3, patience=2, batch_size=16, learning_rate=1e-4, weight_decay=0.01, warmup_steps=10
        ),
        tuning=Schedule(
            epochs=2, patience=2, batch_size=16, learning_rate=1e-4, weight_decay=0.01, warmup_steps=10
        ),
    ),
    "paper": Preset(
        "paper",
        BDNET_PRESETS["paper"].text_encoder,
        max_added_words=2341,
        pretraining=Schedule(
            epochs=40, patience=5, batch_size=256, learning_rate=2e-5, weight_decay=0.01, warmup_steps=4000
        ),
        tuning=Schedule(
            epochs=4, patience=2, batch_size=16, learning_rate=2e-5, weight_decay=0.01, warmup_steps=100
        ),
    ),
}
