from .compiling import compiled as compiled
from .masks import Reason as Reason, Reasons as Reasons, runs as runs
from .neurokit_hrv import hrv_indices as hrv_indices
from .packing import PackedChunk as PackedChunk, pack_samples as pack_samples
from .tables import (
    SCHEMAS as SCHEMAS,
    TIME as TIME,
    Cleaned as Cleaned,
    Excerpt as Excerpt,
    clean_in_pieces as clean_in_pieces,
)
from .versions import (
    Versions as Versions,
    clean_chunks as clean_chunks,
    epochs_due as epochs_due,
    in_stretches as in_stretches,
    new_versions as new_versions,
    reach_us as reach_us,
)
from .wear import STILLNESS_REACH_US as STILLNESS_REACH_US, mask_long_stillness as mask_long_stillness
