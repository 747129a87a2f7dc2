from .cohort import (
    UNLABELLED as UNLABELLED,
    AdmissionCohort as AdmissionCohort,
    Target as Target,
    days_between as days_between,
    group_of as group_of,
    label_target as label_target,
    labels_of as labels_of,
    onset_target as onset_target,
    read_cohort as read_cohort,
    read_groups as read_groups,
    state_target as state_target,
)
from .manifest import (
    ComorbidityFigures as ComorbidityFigures,
    ComorbidityManifest as ComorbidityManifest,
    Counts as Counts,
    Links as Links,
    Node as Node,
    PatientView as PatientView,
)
from .model import ComorbidityModel as ComorbidityModel, write_predictions as write_predictions
from .network import (
    Fitted as Fitted,
    PsychoGraphNet as PsychoGraphNet,
    Sets as Sets,
    pass_logits as pass_logits,
    plain_logits as plain_logits,
)
from .pieces import Pieces as Pieces, weight_matrix as weight_matrix
from .settings import (
    GIRVAN_NEWMAN_MAX_CODES as GIRVAN_NEWMAN_MAX_CODES,
    PAPER_REVIEW_SIGMA as PAPER_REVIEW_SIGMA,
    PASSES as PASSES,
    PRESETS as PRESETS,
    GatPreset as GatPreset,
    GraphThresholds as GraphThresholds,
    Selection as Selection,
)
