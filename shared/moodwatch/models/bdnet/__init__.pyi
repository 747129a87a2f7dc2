from .forecast import (
    Forecast as Forecast,
    MemberLogits as MemberLogits,
    TrainedBdNet as TrainedBdNet,
    to_batch as to_batch,
)
from .inputs import (
    EPISODE_FEATURES as EPISODE_FEATURES,
    EPISODE_OUTCOMES as EPISODE_OUTCOMES,
    EPISODE_TIMING as EPISODE_TIMING,
    FEATURE_SCHEMA as FEATURE_SCHEMA,
    INPUTS_IN as INPUTS_IN,
    MEASURE_NAMES as MEASURE_NAMES,
    RATING_UNIT_POINTS as RATING_UNIT_POINTS,
    WINDOWS_AT_ONCE as WINDOWS_AT_ONCE,
    Windows as Windows,
    encode_week as encode_week,
    hide as hide,
    input_sizes as input_sizes,
    inputs_present as inputs_present,
    recent_notes as recent_notes,
    window_type as window_type,
)
from .manifest import (
    RECIPE_FILE as RECIPE_FILE,
    BdNetFigures as BdNetFigures,
    BdNetManifest as BdNetManifest,
    BdNetThresholds as BdNetThresholds,
    Calibration as Calibration,
    EncoderRecipe as EncoderRecipe,
    Losses as Losses,
    OnsetFigures as OnsetFigures,
    StateFigures as StateFigures,
    Task as Task,
    encoder_name as encoder_name,
    read_bdnet as read_bdnet,
    recipe_of as recipe_of,
)
from .network import STATE_COUNT as STATE_COUNT, BdNet as BdNet, Logits as Logits, Members as Members
from .presets import (
    ATTENTION_HEADS as ATTENTION_HEADS,
    PAPER_ABSTAIN_ENTROPY_NATS as PAPER_ABSTAIN_ENTROPY_NATS,
    PAPER_ALERT_PROBABILITY as PAPER_ALERT_PROBABILITY,
    PRESETS as PRESETS,
    BdNetArchitecture as BdNetArchitecture,
    BdNetPreset as BdNetPreset,
    Branch as Branch,
    student_of as student_of,
)
from .scorer import BdNetScorer as BdNetScorer
from .text import (
    NoteEmbedder as NoteEmbedder,
    load_pretrained as load_pretrained,
    split_into_chunks as split_into_chunks,
    sum_over_tokens as sum_over_tokens,
    to_embedding as to_embedding,
)
