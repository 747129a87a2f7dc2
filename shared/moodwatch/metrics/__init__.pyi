from . import curves as curves, statistics as statistics
from .alerting import (
    NEVER_US as NEVER_US,
    AlertVerdicts as AlertVerdicts,
    Intervention as Intervention,
    ScoredDays as ScoredDays,
    fit_threshold as fit_threshold,
    judge_alerts as judge_alerts,
    onset_alerts as onset_alerts,
    random_alerts as random_alerts,
)
from .bootstrap import (
    RESAMPLES as RESAMPLES,
    Bootstrap as Bootstrap,
    Difference as Difference,
    Estimate as Estimate,
    Metric as Metric,
)
from .budget import (
    FEW_ALERTS_TO_JUDGE as FEW_ALERTS_TO_JUDGE,
    Proposal as Proposal,
    propose_threshold as propose_threshold,
)
from .cohort import ScoredCohort as ScoredCohort, label_source as label_source
from .contrasts import (
    compare_with_baselines as compare_with_baselines,
    delong_p as delong_p,
    holm as holm,
    mcnemar_p as mcnemar_p,
    subgroup_figures as subgroup_figures,
)
from .curves import Curve as Curve, Reliability as Reliability
from .limits import limit_figures as limit_figures
from .onsets import (
    daily_figures as daily_figures,
    daily_risks as daily_risks,
    onset_figures as onset_figures,
    scored_years as scored_years,
    threshold_sweep as threshold_sweep,
    yearly_rate as yearly_rate,
)
from .outcomes import (
    EUTHYMIC as EUTHYMIC,
    INDETERMINATE as INDETERMINATE,
    POLES as POLES,
    SCORE_STATUSES as SCORE_STATUSES,
    STATES as STATES,
    UNKNOWN as UNKNOWN,
    PatientOutcome as PatientOutcome,
    Risks as Risks,
    course_of_episodes as course_of_episodes,
    outcome_of as outcome_of,
)
from .states import StateForecasts as StateForecasts, state_figures as state_figures
from .statistics import CALIBRATION_BINS as CALIBRATION_BINS
