from .candidates import Model as Model, restore as restore
from .courses import (
    EPISODE_MEASURES as EPISODE_MEASURES,
    HORIZON_DAYS as HORIZON_DAYS,
    MAX_EPISODES as MAX_EPISODES,
    MIN_EPISODES as MIN_EPISODES,
    NO_EPISODE as NO_EPISODE,
    Courses as Courses,
    pairs_among as pairs_among,
)
from .graphs import (
    FEATURE_SCHEMA as FEATURE_SCHEMA,
    RELATIONS as RELATIONS,
    Cases as Cases,
    Encoder as Encoder,
    Graphs as Graphs,
    Sketch as Sketch,
)
from .landmarks import (
    DAY as DAY,
    Landmark as Landmark,
    first_overlap as first_overlap,
    in_order as in_order,
    to_courses as to_courses,
)
from .logistic import Logistic as Logistic, counts_and_means as counts_and_means, edge_counts as edge_counts
from .manifest import HeldOut as HeldOut, RecurrenceManifest as RecurrenceManifest, Tally as Tally
from .model import RecurrenceModel as RecurrenceModel
from .networks import (
    ARCHITECTURES as ARCHITECTURES,
    Architecture as Architecture,
    Ensemble as Ensemble,
    Network as Network,
    collate as collate,
)
from .outlook import FLAG_WORDING as FLAG_WORDING, Outlook as Outlook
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
    EpochSource as EpochSource,
    epoch_reader as epoch_reader,
    predict_study as predict_study,
    refuse_overlap as refuse_overlap,
)
