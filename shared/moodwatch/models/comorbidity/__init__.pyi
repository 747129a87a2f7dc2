from . import targets as targets
from .codes import group_of as group_of, labels_of as labels_of, read_groups as read_groups
from .cohort import Cohort as Cohort, days_between as days_between, read_cohort as read_cohort
from .gat import PsychoGraphNet as PsychoGraphNet, Sets as Sets
from .manifest import (
    ComorbidityManifest as ComorbidityManifest,
    Counts as Counts,
    Links as Links,
    Node as Node,
    Scores as Scores,
)
from .model import ComorbidityModel as ComorbidityModel
from .passes import Fitted as Fitted, pass_logits as pass_logits, plain_logits as plain_logits
from .pieces import Pieces as Pieces, weight_matrix as weight_matrix
from .predictions import write_predictions as write_predictions
from .presets import (
    PAPER_REVIEW_SIGMA as PAPER_REVIEW_SIGMA,
    PASSES as PASSES,
    PRESETS as PRESETS,
    Preset as Preset,
)
from .settings import (
    GIRVAN_NEWMAN_MAX_CODES as GIRVAN_NEWMAN_MAX_CODES,
    Selection as Selection,
    Thresholds as Thresholds,
)
from .targets import UNLABELLED as UNLABELLED, Target as Target
from .view import PatientView as PatientView
