from .candidates import (
    Classifier as Classifier,
    Logistic as Logistic,
    counts_and_means as counts_and_means,
    edge_counts as edge_counts,
    restore_classifier as restore_classifier,
)
from .graphs import (
    EPISODE_MEASURES as EPISODE_MEASURES,
    FEATURE_SCHEMA as FEATURE_SCHEMA,
    HORIZON_DAYS as HORIZON_DAYS,
    MAX_EPISODES as MAX_EPISODES,
    MIN_EPISODES as MIN_EPISODES,
    NO_EPISODE as NO_EPISODE,
    RELATIONS as RELATIONS,
    Courses as Courses,
    Encoder as Encoder,
    Graphs as Graphs,
    LandmarkCases as LandmarkCases,
    Sketch as Sketch,
    pairs_among as pairs_among,
)
from .landmarks import (
    DAY as DAY,
    Landmark as Landmark,
    first_overlap as first_overlap,
    in_order as in_order,
    to_courses as to_courses,
)
from .manifest import (
    FLAG_WORDING as FLAG_WORDING,
    Outlook as Outlook,
    RecurrenceFigures as RecurrenceFigures,
    RecurrenceManifest as RecurrenceManifest,
    Tally as Tally,
)
from .model import RecurrenceModel as RecurrenceModel
from .networks import (
    ARCHITECTURES as ARCHITECTURES,
    Gnn as Gnn,
    GnnArchitecture as GnnArchitecture,
    GnnEnsemble as GnnEnsemble,
    collate as collate,
)
from .settings import (
    CANDIDATES as CANDIDATES,
    FULL_GRID as FULL_GRID,
    PAPER_SETTING as PAPER_SETTING,
    SEEDS as SEEDS,
    SHORT_GRID as SHORT_GRID,
    TITLES as TITLES,
    Candidate as Candidate,
    Effort as Effort,
    Setting as Setting,
)
from .study import (
    PARTS_FOR_PREDICTION as PARTS_FOR_PREDICTION,
    epoch_reader as epoch_reader,
    predict_study as predict_study,
    refuse_overlap as refuse_overlap,
)
